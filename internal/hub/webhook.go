package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/hub/webhook"
	"github.com/wsxd/wsxd/internal/udp"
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
	return &webhook.Sender{Target: target, Hub: public}, nil
}

// likelyURL stands in for --public-url. It is a guess unless the hub is opened at the very address that it listens on.
func likelyURL(listening netip.AddrPort, secure *tls.Config, behindProxy bool) (link *url.URL, guess bool) {
	scheme, host, everywhere := "http", listening.Addr().String(), listening.Addr().IsUnspecified()
	if everywhere {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	if secure != nil {
		scheme = "https"
		certificate, _ := secure.GetCertificate(nil) // ours, which never fails
		if names := certificate.Leaf.DNSNames; certificate.Leaf.VerifyHostname(host) != nil {
			if i := slices.IndexFunc(names, udp.ValidHost); i >= 0 { // so no wildcard
				host = names[i]
			}
		}
	}
	return &url.URL{Scheme: scheme, Host: net.JoinHostPort(host, strconv.Itoa(int(listening.Port())))}, everywhere || secure != nil || behindProxy
}

func (h *Hub) startSender(ctx context.Context, sender *webhook.Sender, secure *tls.Config) {
	in := promauto.With(h.metrics.registry)
	posts := in.NewCounterVec(prometheus.CounterOpts{Name: "wsxd_hub_webhook_posts_total", Help: "Posts to the webhook, by how they ended."}, []string{"result"})
	for _, result := range []string{webhook.Sent, webhook.Failed, webhook.Refused} {
		posts.WithLabelValues(result)
	}
	in.NewCounterFunc(prometheus.CounterOpts{Name: "wsxd_hub_webhook_dropped_total", Help: "Events dropped for their age or a full queue."},
		func() float64 { return float64(h.store.DroppedEvents()) })
	if sender.Hub == nil {
		var guess bool
		if sender.Hub, guess = likelyURL(h.address, secure, h.config.BehindProxy); guess {
			h.log.Warn("the webhook's links are a guess; give --public-url, the address at which you open this hub", zap.Stringer("links", sender.Hub))
		}
	}
	sender.Queue, sender.Log, sender.Tried = h.store, h.log, func(result string) { posts.WithLabelValues(result).Inc() }
	h.background.Go(func() { sender.Run(ctx) })
}
