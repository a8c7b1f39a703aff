package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

// The first byte of a connection tells TLS, TURN and HTTP apart.
const (
	startsTLS     = 0x16
	startsRequest = 0x00 // of STUN or TURN
)

// peeked is a connection whose first byte is known, and still to be read.
type peeked struct {
	net.Conn
	first byte
	taken bool
}

func peek(conn net.Conn) (*peeked, error) {
	var first [1]byte
	_, err := io.ReadFull(conn, first[:])
	return &peeked{Conn: conn, first: first[0]}, err
}

func (p *peeked) Read(buffer []byte) (int, error) {
	if p.taken || len(buffer) == 0 {
		return p.Conn.Read(buffer)
	}
	buffer[0], p.taken = p.first, true
	return 1, nil
}

// secured tells net/http that a peeked connection is TLS.
type secured struct {
	*peeked
	tls *tls.Conn
}

func (s secured) ConnectionState() tls.ConnectionState { return s.tls.ConnectionState() }

// open starts a connection's entryTime, and takes off TLS if the client speaks it.
func (s *Server) open(raw net.Conn) (*peeked, error) {
	_ = raw.SetDeadline(time.Now().Add(entryTime))
	conn, err := peek(raw)
	if err != nil || conn.first != startsTLS || s.config.TLS == nil {
		return conn, err
	}
	return peek(tls.Server(conn, s.config.TLS))
}

// Share serves TURN on a web server's port, which a firewall that lets a player
// reach the hub must leave open. It returns the listener for all other
// connections, with Config.TLS already applied.
func (s *Server) Share(listener net.Listener) net.Listener {
	shared := &sharedPort{Listener: listener, server: s, others: make(chan accepted)}
	shared.ctx, shared.end = context.WithCancel(context.Background())
	go shared.run()
	return shared
}

type sharedPort struct {
	net.Listener
	server *Server
	others chan accepted
	ctx    context.Context
	end    context.CancelFunc
}

type accepted struct {
	conn net.Conn
	err  error
}

func (p *sharedPort) run() {
	for p.ctx.Err() == nil {
		if conn, err := p.Listener.Accept(); err != nil {
			p.pass(accepted{err: err}) // the web server decides whether to go on
		} else {
			go p.sort(conn)
		}
	}
}

func (p *sharedPort) sort(raw net.Conn) {
	keep := context.AfterFunc(p.ctx, func() { _ = raw.Close() })
	conn, err := p.server.open(raw)
	keep()
	var other net.Conn = conn
	switch secure, isTLS := conn.Conn.(*tls.Conn); {
	case err != nil:
	case conn.first == startsRequest:
		p.server.serveStream(conn)
		return
	case isTLS:
		other = secured{conn, secure}
	case p.server.config.TLS != nil:
		_, _ = raw.Read(make([]byte, 4<<10)) // closing on unread bytes would reset the connection
		_, _ = io.WriteString(raw, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
		err = errors.ErrUnsupported
	}
	if err != nil || raw.SetDeadline(time.Time{}) != nil || !p.pass(accepted{conn: other}) {
		_ = raw.Close()
	}
}

func (p *sharedPort) pass(next accepted) bool {
	select {
	case p.others <- next:
		return true
	case <-p.ctx.Done():
		return false
	}
}

func (p *sharedPort) Accept() (net.Conn, error) {
	select {
	case next := <-p.others:
		return next.conn, next.err
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *sharedPort) Close() error {
	p.end()
	return p.Listener.Close()
}
