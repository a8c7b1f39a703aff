package hub

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/cluster"
	"github.com/wsxd/wsxd/internal/hub/store"
)

const (
	stallAfter       = time.Minute
	longestTransfer  = 2 * time.Hour
	burstSeconds     = 20
	maxUploadsAtOnce = 128 // of one tester from one address
)

// uploadRates has a limiter for each account that has uploaded since the start, to any hub.
type uploadRates struct {
	mu        sync.Mutex
	byAccount map[string]*rate.Limiter
}

func (u *uploadRates) of(account string, perSecond float64) *rate.Limiter {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byAccount == nil {
		u.byAccount = map[string]*rate.Limiter{}
	}
	if u.byAccount[account] == nil {
		u.byAccount[account] = rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond*burstSeconds)))
	}
	return u.byAccount[account]
}

func (h *Hub) addBundle(w http.ResponseWriter, r *http.Request) error {
	tester, err := h.sender(r)
	if err != nil {
		return err
	}
	receipt, err := h.admitAndStore(w, r, tester)
	if h.noteUpload(tester, receipt, err); err != nil {
		return err
	}
	return reply(w, storedStatus(receipt.Duplicate), receipt)
}

func storedStatus(duplicate bool) int {
	if duplicate {
		return http.StatusOK
	}
	return http.StatusCreated
}

func (h *Hub) noteUpload(tester store.Tester, receipt store.Receipt, err error) {
	var refused *refusal
	switch {
	case err == nil && receipt.Duplicate:
		h.metrics.uploads.WithLabelValues("duplicate").Inc()
	case err == nil:
		h.metrics.uploads.WithLabelValues("stored").Inc()
		h.log.Info("bundle stored", zap.String("tester", tester.Name), zap.String("incident", receipt.Incident))
		select {
		case h.prune <- struct{}{}:
		default:
		}
	case errors.As(err, &refused) && refused.status == http.StatusTooManyRequests:
		h.metrics.uploads.WithLabelValues("limited").Inc()
	case refused != nil || errors.Is(err, bundle.ErrInvalid) || errors.Is(err, bundle.ErrTooLarge):
		h.metrics.uploads.WithLabelValues("refused").Inc()
	default:
		h.metrics.uploads.WithLabelValues("failed").Inc()
	}
}

func (h *Hub) admitAndStore(w http.ResponseWriter, r *http.Request, tester store.Tester) (store.Receipt, error) {
	if r.ContentLength > bundle.MaxSize {
		return store.Receipt{}, store.ErrTooLarge
	}
	limits, ofTester := h.config.Limits, cluster.Key{Kind: cluster.Uploads, Of: account(tester)}
	ofClient := cluster.Key{Kind: cluster.Uploads, Of: account(tester) + " " + h.clientOf(r).String()}
	defer h.cluster.Add(ofTester, -1)
	if limit := limits.uploadsAtOnce(); h.cluster.Add(ofTester, 1) > limit {
		return store.Receipt{}, tooMany(time.Second, "the limit is %d uploads at once for each tester", limit)
	}
	defer h.cluster.Add(ofClient, -1)
	if h.cluster.Add(ofClient, 1) > maxUploadsAtOnce {
		return store.Receipt{}, tooMany(time.Second, "the limit is %d uploads at once from one address", maxUploadsAtOnce)
	}
	if limits.TesterRate > 0 && tester.ID != store.Admin.ID {
		limiter := h.uploadRates.of(account(tester), limits.TesterRate)
		if !limiter.Allow() {
			wait := time.Duration((1 - limiter.Tokens()) / limits.TesterRate * float64(time.Second))
			return store.Receipt{}, tooMany(max(wait, time.Second), "the limit is %g uploads a second for each tester", limits.TesterRate)
		}
		h.cluster.Tell(cluster.Key{Kind: cluster.UploadBegun, Of: account(tester)}, 1)
	}
	body := &meteredBody{source: r.Body, control: http.NewResponseController(w)}
	if limits.TesterQuota > 0 && tester.ID != store.Admin.ID {
		used, err := h.store.Usage(r.Context(), tester, time.Now())
		if err != nil {
			return store.Receipt{}, err
		}
		body.quota, body.used = limits.TesterQuota, used
		body.arrive = func(bytes int64) int64 {
			return h.cluster.Add(cluster.Key{Kind: cluster.Arriving, Of: account(tester)}, bytes)
		}
		defer func() { body.arrive(-body.read) }()
		if err := body.check(0, r.ContentLength); err != nil {
			return store.Receipt{}, err
		}
	}
	return h.store.Add(r.Context(), tester, body, time.Now())
}

func tooMany(wait time.Duration, format string, args ...any) error {
	return &refusal{status: http.StatusTooManyRequests, message: fmt.Sprintf(format, args...), retryAfter: wait}
}

// meteredBody holds an upload to its tester's quota, counting those that run
// beside it, and keeps the connection open for as long as bytes arrive.
type meteredBody struct {
	source  io.Reader
	control *http.ResponseController
	// arrive counts bytes, and returns all that the tester's running uploads have brought. It is nil without a quota.
	arrive      func(bytes int64) int64
	quota, used int64
	read        int64
}

func (b *meteredBody) Read(buffer []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(stallAfter))
	n, err := b.source.Read(buffer)
	b.read += int64(n)
	over := b.check(int64(n), 0)
	if err != nil && !errors.Is(err, io.EOF) {
		// Not a verdict on the bundle: the client should send it again.
		return n, &refusal{status: http.StatusRequestTimeout, message: "the upload broke off"}
	}
	if over != nil {
		return 0, over
	}
	return n, err
}

func (b *meteredBody) check(arrived, coming int64) error {
	if b.arrive == nil || b.used+b.arrive(arrived)+coming <= b.quota {
		return nil
	}
	quota := humanize.IBytes(uint64(b.quota))
	if b.read+coming > b.quota {
		return &refusal{status: http.StatusRequestEntityTooLarge, message: "the bundle is larger than a tester's whole quota of " + quota + " a day"}
	}
	return tooMany(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)), "this tester's quota of %s a day is used up", quota)
}
