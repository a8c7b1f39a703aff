// Package panel is the daemon's HTTP side (/metrics, /status, /healthz and the
// live page), and the same peers panel for a terminal.
package panel

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/wsxd/wsxd/internal/daemon/metrics"
	"github.com/wsxd/wsxd/internal/daemon/status"
)

// DefaultAddress is where the first daemon on a machine listens.
const DefaultAddress = "127.0.0.1:9405"

const (
	portsToTry     = 100
	maxConnections = 64
	// maxAwaiting leaves a browser, which opens six connections to a host, some for its polls.
	maxAwaiting = 4
	// lastWordPatience bounds how long a slow reader of the last report delays the exit.
	lastWordPatience = time.Second
)

//go:embed page
var pageFiles embed.FS

// Server is a running panel.
type Server struct {
	web     *http.Server
	address string
	// closing releases the requests for the last report, each of which has a place in awaiting.
	closing, awaiting chan struct{}
	stopped           chan struct{}
}

// Serve listens and serves in the background. An empty address means
// DefaultAddress or the next free port; any other never moves. snapshot is
// called from many goroutines and must not return nil.
func Serve(address, bundleDir string, snapshot func() *status.Status) (*Server, error) {
	address = strings.TrimSpace(address)
	listener, err := listen(address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve the status and metrics: %w; give another --http address, or --http off", err)
	}
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	dialable := bound.Addr().Unmap()
	if dialable.IsUnspecified() {
		dialable = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	givenName, _, _ := net.SplitHostPort(address)
	s := &Server{
		web: &http.Server{
			ReadTimeout:    10 * time.Second,
			WriteTimeout:   10 * time.Second,
			IdleTimeout:    70 * time.Second,
			MaxHeaderBytes: 32 << 10,
			ErrorLog:       log.New(io.Discard, "", 0),
		},
		address: netip.AddrPortFrom(dialable, bound.Port()).String(),
		closing: make(chan struct{}), awaiting: make(chan struct{}, maxAwaiting), stopped: make(chan struct{}),
	}
	s.web.Handler = newGuard(givenName, bound.Addr().IsLoopback()).wrap(s.routes(bundleDir, snapshot))
	go func() {
		defer close(s.stopped)
		_ = s.web.Serve(netutil.LimitListener(listener, maxConnections)) // returns on Close
	}()
	return s, nil
}

func listen(address string) (net.Listener, error) {
	if address != "" {
		return net.Listen("tcp", address)
	}
	return listenFrom(DefaultAddress)
}

func listenFrom(address string) (net.Listener, error) {
	first := netip.MustParseAddrPort(address)
	for port := int(first.Port()); port < int(first.Port())+portsToTry; port++ {
		if listener, err := net.Listen("tcp", net.JoinHostPort(first.Addr().String(), strconv.Itoa(port))); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", net.JoinHostPort(first.Addr().String(), "0"))
}

// Address is a host:port at which this machine reaches the server.
func (s *Server) Address() string { return s.address }

// Close sends one more snapshot to those who await the last, frees the port and ends all connections.
func (s *Server) Close() {
	close(s.closing)
	ctx, cancel := context.WithTimeout(context.Background(), lastWordPatience)
	defer cancel()
	_ = s.web.Shutdown(ctx) // what is left is closed next
	s.web.Close()
	<-s.stopped
}

// atClose holds a request until Close. A daemon often exits within a second
// of its last verdict, which a reader that polls would never see.
func (s *Server) atClose(answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case s.awaiting <- struct{}{}:
			defer func() { <-s.awaiting }()
		default:
			http.Error(w, "too many are waiting for the last report", http.StatusServiceUnavailable)
			return
		}
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{}) // they fail only when the reader has gone
		select {
		case <-s.closing:
			answer(w, r)
		case <-r.Context().Done():
		}
	}
}

func (s *Server) routes(bundleDir string, snapshot func() *status.Status) http.Handler {
	page, _ := fs.Sub(pageFiles, "page") // the name is a constant
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /metrics", metrics.Handler(snapshot))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	serveStatus := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(snapshot()) // fails only when the reader has gone
	}
	mux.HandleFunc("GET /status", serveStatus)
	mux.HandleFunc("GET /status/last", s.atClose(serveStatus))
	bundles := shelf{bundleDir, make(chan struct{}, 1)}
	mux.HandleFunc("GET /bundles", onlyLocal(bundles.list))
	mux.HandleFunc("GET /bundles/{name}", onlyLocal(bundles.show))
	// Windows takes these types from the registry, where they may be wrong.
	for name, kind := range map[string]string{"panel.js": "text/javascript", "panel.css": "text/css"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", kind+"; charset=utf-8")
			http.ServeFileFS(w, r, page, name)
		})
	}
	return mux
}
