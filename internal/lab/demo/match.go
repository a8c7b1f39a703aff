package demo

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/lab/launcher"
	"github.com/wsxd/wsxd/internal/lab/samplegame"
)

const (
	// longestMatch is far beyond the few seconds that a match takes.
	longestMatch = 90 * time.Second
	stopGrace    = 5 * time.Second

	english, swedish = "LC_ALL=en_US.UTF-8", "LC_ALL=sv_SE.UTF-8"
)

// match is one match among daemons that each launch a sample game.
type match struct {
	config  Config
	id      string
	bug     samplegame.Bug
	speed   int
	players []*player
	culprit int
	// hub, if set, is the URL that serves the lobby and takes the bundles.
	hub string
}

func (m *match) say(format string, args ...any) {
	fmt.Fprintf(m.config.Progress, format+"\n", args...)
}

func (m *match) play(ctx context.Context) (*Result, error) {
	started := time.Now()
	scratch, err := os.MkdirTemp("", "wsxd-demo-run-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	ctx, cancel := context.WithTimeoutCause(ctx, longestMatch, fmt.Errorf("the match took more than %v", longestMatch))
	defer cancel()
	defer m.stop()

	m.say("Starting %d daemons, each around a sample game, on this machine.", len(m.players))
	if err := m.gather(ctx, scratch); err != nil {
		return nil, err
	}
	m.say("They are linked over ICE and QUIC. Playing %d ticks; on %s, from tick %d,\n%s.",
		lastTick, m.players[m.culprit].Name, samplegame.DefaultBugTick, m.bug.Mistake())
	for i, p := range m.players {
		var delay time.Duration
		if i == m.culprit && m.bug == samplegame.BadLoad {
			delay = samplegame.DefaultBugTick * tickTime / time.Duration(m.speed)
		}
		defer time.AfterFunc(delay, p.Release).Stop()
	}

	finals := make([]*status.Status, len(m.players))
	for i, p := range m.players {
		if finals[i], err = p.finalStatus(ctx); err != nil {
			return nil, err
		}
	}
	result, err := m.judge(finals)
	if err == nil {
		result.Seconds = time.Since(started).Round(10 * time.Millisecond).Seconds()
	}
	return result, err
}

// gather starts the players, whose games hold still until every link is up.
func (m *match) gather(ctx context.Context, scratch string) error {
	lobby := []string{"--host", launcher.AnyPort}
	if m.hub != "" {
		lobby = []string{"--join", m.hub, "--lobby", m.id, "--upload", m.hub}
	}
	for i, p := range m.players {
		p.gameArgs = append(p.gameArgs, "--speed", fmt.Sprint(m.speed))
		if i == m.culprit {
			p.gameArgs = append(p.gameArgs, "--bug", string(m.bug))
		}
		if m.bug == samplegame.Locale && i == m.culprit {
			p.env = append(p.env, swedish)
		} else if m.bug == samplegame.Locale {
			p.env = append(p.env, english)
		}
		if err := p.start(ctx, m.config.Binary, scratch, lobby); err != nil {
			return err
		}
		if i == 0 && m.hub == "" {
			lobby = []string{"--join", p.Status.Lobby.Address}
		}
	}
	ready := func(now *status.Status) bool { return now.Game != nil && launcher.Links(now) == len(m.players)-1 }
	for _, p := range m.players {
		if err := p.Await(ctx, ready); err != nil {
			return err
		}
	}
	return nil
}

func (m *match) stop() {
	var stopping sync.WaitGroup
	for _, p := range m.players {
		stopping.Go(func() { p.Stop(stopGrace) })
	}
	stopping.Wait()
}
