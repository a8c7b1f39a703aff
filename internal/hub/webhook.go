package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/hub/webhook"
)

// publicURL returns nil if there is none.
func publicURL(address string) (public *url.URL, err error) {
	if address == "" {
		return nil, nil
	}
	// With plain HTTP allowed, a bare name would be taken for that.
	if public, err = upload.ParseHub(address, false); err != nil {
		public, err = upload.ParseHub(address, true)
	}
	if err != nil {
		return nil, fmt.Errorf("--public-url: %w", err)
	}
	return public, nil
}

// newSender checks the webhook's settings, and returns nil if there is none. Its links never
// come from a request, whose Host header is the tester's to choose.
func newSender(config Config, public *url.URL) (*webhook.Sender, error) {
	if config.Webhook == "" {
		return nil, nil
	}
	target, err := webhook.ParseTarget(config.Webhook)
	if err != nil {
		return nil, fmt.Errorf("--webhook: %w", err)
	}
	host, _, _ := net.SplitHostPort(config.Listen)
	ip, _ := netip.ParseAddr(host)
	if public == nil && (host == "" || ip.IsUnspecified() || config.BehindProxy || config.TLSCert != "") {
		return nil, errors.New("--webhook needs --public-url for its links: the address at which you open this hub, such as https://hub.example.com")
	}
	return &webhook.Sender{Target: target, Hub: public}, nil
}

func (h *Hub) startSender(ctx context.Context, sender *webhook.Sender) {
	in := promauto.With(h.metrics.registry)
	posts := in.NewCounterVec(prometheus.CounterOpts{Name: "wsxd_hub_webhook_posts_total", Help: "Posts to the webhook, by how they ended."}, []string{"result"})
	for _, result := range []string{webhook.Sent, webhook.Failed, webhook.Refused} {
		posts.WithLabelValues(result)
	}
	in.NewCounterFunc(prometheus.CounterOpts{Name: "wsxd_hub_webhook_dropped_total", Help: "Events dropped for their age or a full queue."},
		func() float64 { return float64(h.store.DroppedEvents()) })
	if sender.Hub == nil {
		sender.Hub, _ = url.Parse(h.URL())
	}
	sender.Queue, sender.Log, sender.Tried = h.store, h.log, func(result string) { posts.WithLabelValues(result).Inc() }
	h.background.Go(func() { sender.Run(ctx) })
}
