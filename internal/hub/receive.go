package hub

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/store"
)

const (
	stallAfter       = time.Minute
	longestTransfer  = 2 * time.Hour
	burstSeconds     = 20
	maxUploadsAtOnce = 128 // of one tester
)

// allowance is what one tester is using right now.
type allowance struct {
	rate     *rate.Limiter
	uploads  atomic.Int64
	arriving atomic.Int64 // bytes
}

// allowances has an entry for each token that has uploaded since the start.
type allowances struct {
	mu       sync.Mutex
	byTester map[int64]*allowance
}

func (a *allowances) of(tester store.Tester, perSecond float64) *allowance {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byTester == nil {
		a.byTester = map[int64]*allowance{}
	}
	if a.byTester[tester.ID] == nil {
		limiter := rate.NewLimiter(rate.Inf, 0)
		if perSecond > 0 && tester.ID != store.Admin.ID {
			limiter = rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond*burstSeconds)))
		}
		a.byTester[tester.ID] = &allowance{rate: limiter}
	}
	return a.byTester[tester.ID]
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
	limits := h.config.Limits
	use := h.allowances.of(tester, limits.TesterRate)
	defer use.uploads.Add(-1)
	if use.uploads.Add(1) > maxUploadsAtOnce {
		return store.Receipt{}, tooMany(time.Second, "the limit is %d uploads at once for each tester", maxUploadsAtOnce)
	}
	if !use.rate.Allow() {
		wait := time.Duration((1 - use.rate.Tokens()) / limits.TesterRate * float64(time.Second))
		return store.Receipt{}, tooMany(max(wait, time.Second), "the limit is %g uploads a second for each tester", limits.TesterRate)
	}
	body := &meteredBody{source: r.Body, control: http.NewResponseController(w), use: use}
	defer func() { use.arriving.Add(-body.read) }()
	if limits.TesterQuota > 0 && tester.ID != store.Admin.ID {
		used, err := h.store.Usage(r.Context(), tester, time.Now())
		if err != nil {
			return store.Receipt{}, err
		}
		body.quota, body.used = limits.TesterQuota, used
		if err := body.check(r.ContentLength); err != nil {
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
	source      io.Reader
	control     *http.ResponseController
	use         *allowance
	quota, used int64
	read        int64
}

func (b *meteredBody) Read(buffer []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(stallAfter))
	n, err := b.source.Read(buffer)
	b.read += int64(n)
	b.use.arriving.Add(int64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		// Not a verdict on the bundle: the client should send it again.
		return n, &refusal{status: http.StatusRequestTimeout, message: "the upload broke off"}
	}
	if over := b.check(0); over != nil {
		return 0, over
	}
	return n, err
}

func (b *meteredBody) check(coming int64) error {
	if b.quota == 0 || b.used+b.use.arriving.Load()+coming <= b.quota {
		return nil
	}
	quota := humanize.IBytes(uint64(b.quota))
	if b.read+coming > b.quota {
		return &refusal{status: http.StatusRequestEntityTooLarge, message: "the bundle is larger than a tester's whole quota of " + quota + " a day"}
	}
	return tooMany(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)), "this tester's quota of %s a day is used up", quota)
}
