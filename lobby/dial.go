package lobby

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
)

const (
	maxRefusalText = 300
	// A fresh attempt gets through a healed network sooner than TCP's own back-off.
	connectTimeout = 4 * time.Second
)

// refusal is a server's no, as opposed to its absence.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func (c *Client) refused(text string) error {
	if c.cfg.Token != "" {
		text = strings.ReplaceAll(text, c.cfg.Token, "(token)")
	}
	return refusal{fmt.Errorf("%s refused us: %s", c.server.Address(), cutText(strings.Join(strings.Fields(text), " "), maxRefusalText))}
}

func (c *Client) dial() (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(c.leaving, entryTimeout)
	defer cancel()
	transport := &http.Transport{
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: c.cfg.RootCAs},
		MaxResponseHeaderBytes: maxMessage,
	}
	defer transport.CloseIdleConnections()
	if c.server.TLS {
		transport.Proxy = http.ProxyFromEnvironment // it sees neither the token nor the lobby
	}
	options := &websocket.DialOptions{
		HTTPHeader: http.Header{},
		HTTPClient: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if c.cfg.Token != "" {
		options.HTTPHeader.Set("Authorization", "Bearer "+c.cfg.Token)
	}
	conn, response, err := websocket.Dial(ctx, c.server.baseURL()+Path, options) //nolint:bodyclose // Dial closes it
	switch {
	case err == nil:
		conn.SetReadLimit(maxMessage)
		return conn, nil
	case response != nil:
		return nil, c.explainResponse(response)
	default:
		return nil, fmt.Errorf("cannot reach the lobby at %s: %w", c.server.Address(), rootCause(err))
	}
}

func (c *Client) explainResponse(response *http.Response) error {
	var body []byte
	if response.Body != nil {
		body, _ = io.ReadAll(response.Body) // Dial kept at most 1 KB of it
	}
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized && c.cfg.Token == "":
		return c.refused("it wants a token; give --hub-token, which goes only to the address in --upload, or else in --join")
	case code == http.StatusUnauthorized:
		return c.refused(strings.TrimSpace(string(body)) + "; check --hub-token")
	case code/100 == 3:
		return c.refused("it redirects elsewhere, which wsxd never follows; give the final address")
	case code == http.StatusBadRequest && !c.server.TLS && strings.Contains(string(body), "HTTPS"):
		return c.refused("it speaks TLS; give its address as https://" + c.server.Host)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") && (code == http.StatusServiceUnavailable || code == http.StatusTooManyRequests):
		return c.refused(string(body))
	case code/100 == 5:
		return fmt.Errorf("cannot reach the lobby at %s: its proxy answers HTTP %d", c.server.Address(), code)
	default:
		return c.refused(fmt.Sprintf("no lobby is served there (HTTP %d); check the address, and that a proxy passes WebSockets on", code))
	}
}

// rootCause drops the layers that repeat the address, and the local port that
// would make each failure look like a new one.
func rootCause(err error) error {
	var lookup *net.DNSError
	var certificate *tls.CertificateVerificationError
	var network net.Error
	switch {
	case errors.As(err, &lookup):
		return errors.New(lookup.Err)
	case errors.As(err, &certificate):
		return certificate
	case errors.As(err, &network) && network.Timeout():
		return errors.New("no answer in time")
	case errors.Is(err, io.EOF), errors.Is(err, net.ErrClosed), errors.Is(err, context.Canceled):
		return errors.New("the connection was closed")
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
