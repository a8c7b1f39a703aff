package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/zap"
)

// A link is a WebSocket on the hub's own port, so that no other need be opened. Inside
// it runs TLS 1.3, in which both ends prove a key that is made from the shared secret.
const (
	linkPath = "/api/v1/hubs/"
	// Route is the pattern for ServeHTTP.
	Route = "GET " + linkPath + "{id}"

	connectTimeout = 3 * time.Second
	redialAfter    = 250 * time.Millisecond
	// A hub that has died is off the roll before warnAfter.
	warnAfter = 5 * time.Second
)

func linkTLS(secret []byte) (*tls.Config, error) {
	seed := sha256.Sum256(append([]byte("wsxd hub link 1 "), secret...))
	key := ed25519.NewKeyFromSeed(seed[:])
	public := key.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// The key itself is checked, in place of an authority's word for it.
		InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("it is not a hub of this database")
			}
			return nil
		},
	}, err
}

// ServeHTTP takes a link from a newer hub, and returns when that ends.
func (c *Cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	wanted := c.tls != nil && r.PathValue("id") == c.id && c.ctx.Err() == nil
	if wanted {
		c.running.Add(1)
		defer c.running.Done()
	}
	c.mu.Unlock()
	if !wanted {
		http.NotFound(w, r)
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	ctx, end := c.bind(socket)
	defer end()
	conn := tls.Server(websocket.NetConn(ctx, socket, websocket.MessageBinary), c.tls)
	if handshake(ctx, conn) != nil {
		return
	}
	// The handshake covers this name, unlike the path, so nobody between can link other hubs than were meant.
	if from, to, _ := strings.Cut(conn.ConnectionState().ServerName, "."); to == c.id {
		c.runLink(ctx, end, from, conn)
	}
}

// bind returns a context whose end closes the socket.
func (c *Cluster) bind(socket *websocket.Conn) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancel(c.ctx)
	context.AfterFunc(ctx, func() { _ = socket.CloseNow() })
	return ctx, end
}

func handshake(ctx context.Context, conn *tls.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return conn.HandshakeContext(ctx)
}

// dialOlderHubs needs mu.
func (c *Cluster) dialOlderHubs() {
	for _, hub := range c.hubs {
		if hub.id < c.id && hub.seenAlive && !c.dialing[hub.id] && c.ctx.Err() == nil {
			c.dialing[hub.id] = true
			c.running.Go(func() { c.keepLinked(hub) })
		}
	}
}

func (c *Cluster) keepLinked(hub listed) {
	for warnAt := time.Now().Add(warnAfter); c.stillWanted(hub.id); {
		switch err := c.dialAny(hub); {
		case err == nil || c.stopping(hub.id):
			warnAt = time.Now().Add(warnAfter)
		case time.Now().After(warnAt) && c.ctx.Err() == nil:
			c.config.Log.Warn("cannot reach another hub, so testers who come here cannot join its lobbies; see its --listen and --cluster-address", zap.Error(err))
			warnAt = time.Now().Add(time.Minute)
		}
		select {
		case <-c.ctx.Done():
		case <-time.After(redialAfter):
		}
	}
}

func (c *Cluster) stillWanted(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.find(id); !known || c.ctx.Err() != nil {
		delete(c.dialing, id)
	}
	return c.dialing[id]
}

// stopping hubs close their ports before they leave the roll.
func (c *Cluster) stopping(id string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	hub, _ := c.find(id)
	return hub.Draining
}

// dialAny returns nil once a link has come and gone.
func (c *Cluster) dialAny(hub listed) error {
	failed := errors.New("hub " + hub.id)
	for _, url := range hub.URLs {
		err := c.dial(hub.id, url)
		if err == nil {
			return nil
		}
		failed = fmt.Errorf("%w; at %s: %w", failed, url, err)
	}
	return failed
}

func (c *Cluster) dial(id, url string) error {
	connecting, cancel := context.WithTimeout(c.ctx, connectTimeout)
	defer cancel()
	client := &http.Client{
		// A hub's certificate is for its public name. The TLS inside is what proves it.
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	socket, _, err := websocket.Dial(connecting, url+linkPath+id, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
	if err != nil {
		return err
	}
	ctx, end := c.bind(socket)
	defer end()
	config := c.tls.Clone()
	config.ServerName = c.id + "." + id
	conn := tls.Client(websocket.NetConn(ctx, socket, websocket.MessageBinary), config)
	if err := handshake(ctx, conn); err != nil {
		return err
	}
	c.runLink(ctx, end, id, conn)
	return nil
}
