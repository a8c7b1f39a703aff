package s3test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
)

// Gate is a proxy before a Server that counts requests and can fail them.
type Gate struct {
	Requests atomic.Int64

	server   *Server
	endpoint string
	fault    atomic.Pointer[Fault]
}

// Fault answers a request in the server's place, or passes it on.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Hang never answers.
func Hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body) // Only then is the client's leaving noticed.
	<-r.Context().Done()
}

// Status answers as a proxy does that has lost its server.
func Status(code int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, "no server", code) }
}

// NewGate returns a gate that is open, and lasts as long as the server.
func (s *Server) NewGate() *Gate {
	g := &Gate{server: s}
	target, _ := url.Parse(s.Endpoint)
	proxy := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host // It is signed.
	}}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.Requests.Add(1)
		if fault := g.fault.Load(); fault != nil && *fault != nil {
			(*fault)(w, r, proxy)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	g.endpoint = front.URL
	return g
}

// URL is Server.URL through the gate.
func (g *Gate) URL(prefix string) string {
	return strings.Replace(g.server.URL(prefix), g.server.Endpoint, g.endpoint, 1)
}

// Set applies a fault to all later requests; nil ends it.
func (g *Gate) Set(fault Fault) { g.fault.Store(&fault) }
