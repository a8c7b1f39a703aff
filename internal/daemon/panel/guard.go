package panel

import (
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard keeps other web sites out. The browser does most of that, as we send
// no CORS header; what remains is a site that points its own DNS name at us.
// It must then send that name as Host, so we answer only to names that an
// outsider cannot own.
type guard struct {
	names        []string
	loopbackOnly bool
}

func newGuard(givenName string, loopbackOnly bool) guard {
	g := guard{names: []string{"localhost"}, loopbackOnly: loopbackOnly}
	if givenName != "" {
		g.names = append(g.names, strings.ToLower(givenName))
	}
	if computer, err := os.Hostname(); err == nil && !loopbackOnly {
		g.names = append(g.names, strings.ToLower(computer), strings.ToLower(computer)+".local")
	}
	return g
}

func (g guard) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		switch origin := r.Header.Get("Origin"); {
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "other web sites may not read this daemon", http.StatusForbidden)
		case !g.knows(r.Host) && !g.isMonitor(r):
			http.Error(w, "this daemon does not answer to that host name; use its IP address, or give the name in --http", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (g guard) knows(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	_, err = netip.ParseAddr(host)
	return err == nil || slices.Contains(g.names, strings.TrimSuffix(strings.ToLower(host), "."))
}

// isMonitor lets a scraper on the network use any DNS name for us. A page's
// script can change its User-Agent in some browsers, but it cannot remove
// Accept-Language, which every browser sends and no scraper does.
func (g guard) isMonitor(r *http.Request) bool {
	fromBrowser := len(r.Header.Values("Accept-Language")) > 0 || len(r.Header.Values("Sec-Fetch-Site")) > 0 ||
		strings.HasPrefix(r.UserAgent(), "Mozilla/")
	return !g.loopbackOnly && !fromBrowser && (r.URL.Path == "/metrics" || r.URL.Path == "/healthz")
}
