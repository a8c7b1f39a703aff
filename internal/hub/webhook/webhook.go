// Package webhook posts the store's events to a chat, or to any receiver of JSON.
package webhook

import (
	"context"
	"errors"
	"net/url"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/hub/upload"
)

const (
	pollEvery = 500 * time.Millisecond
	// pace is the one message a second that Slack allows.
	pace = time.Second
	// stopGrace lets a post end when the hub stops, so that it is not sent again.
	stopGrace = 3 * time.Second
)

// How a try ends.
const (
	Sent    = "sent"
	Failed  = "failed" // and will be made again
	Refused = "refused"
)

// Queue is what a sender needs of the store.
type Queue interface {
	TakeEvent(ctx context.Context, now time.Time) (store.Event, error)
	ReturnEvent(ctx context.Context, event store.Event, done bool, next time.Time) error
}

// Sender takes its turns with those of other hubs on the same queue.
type Sender struct {
	Queue  Queue
	Target *Target
	// Hub is where the studio opens the pages.
	Hub *url.URL
	Log *zap.Logger
	// Tried hears how each try ended.
	Tried func(result string)

	backoff upload.Backoff
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	var outage upload.Backoff
	for wait := time.Duration(0); sleep(ctx, wait); {
		event, err := s.Queue.TakeEvent(ctx, time.Now())
		if err == nil {
			s.send(sending, event)
		} else if !errors.Is(err, store.ErrNotFound) && ctx.Err() == nil {
			s.Log.Warn("cannot read the webhook's queue", zap.Error(err))
			wait = outage.After(err)
			continue
		}
		wait, outage = pollEvery, upload.Backoff{}
	}
}

func (s *Sender) send(ctx context.Context, event store.Event) {
	header, err := s.Target.post(ctx, newMessage(event, s.Hub))
	result, wait := Sent, pace
	if status, answered := errors.AsType[answer](err); answered && status.final() {
		result = Refused
		s.Log.Warn("the webhook refused an event, which is dropped", zap.String("bug", event.Bug), zap.Error(err))
	} else if err != nil {
		result, wait = Failed, min(s.backoff.AfterAnswer(header), store.MaxEventPause)
		s.Log.Warn("cannot post to the webhook", zap.Error(err), zap.Stringer("next try in", wait.Round(time.Second)))
	}
	if result != Failed {
		s.backoff = upload.Backoff{}
	}
	// Unless the queue learns of this, the event is sent again when its lease ends.
	for next := time.Now().Add(wait); ; {
		if err = s.Queue.ReturnEvent(ctx, event, result != Failed, next); err == nil || !sleep(ctx, pace) {
			break
		}
	}
	s.Tried(result)
}

// sleep reports whether ctx outlasted the wait.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err() == nil
}
