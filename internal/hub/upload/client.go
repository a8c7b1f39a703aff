// Package upload sends bundles and match lines to a hub.
package upload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	// stallAfter ends a request that makes no progress; a slow one may take as long as it needs.
	stallAfter = time.Minute
	// askFirstAbove is the size from which a hub is asked whether it wants the body.
	askFirstAbove = 1 << 20
	maxRetryAfter = 24 * time.Hour
)

// ParseHub reads a hub's address, and refuses plain HTTP beyond loopback unless
// that is allowed. Without a scheme it means HTTP where that is accepted, else HTTPS.
func ParseHub(address string, allowInsecure bool) (*url.URL, error) {
	address = strings.TrimSpace(address)
	bare := !strings.Contains(address, "://")
	if bare {
		address = "http://" + address
	}
	hub, err := url.Parse(address)
	if err != nil || hub.Hostname() == "" || hub.Scheme != "http" && hub.Scheme != "https" {
		return nil, errors.New("a hub's address looks like https://hub.example.com or 127.0.0.1:9400")
	}
	if hub.User != nil || hub.RawQuery != "" || hub.Fragment != "" {
		return nil, errors.New("a hub's address has no user, query or fragment; the token goes in --hub-token")
	}
	hub.Host = strings.ToLower(hub.Host)
	hub.Path, hub.RawPath = strings.TrimSuffix(strings.TrimRight(hub.Path, "/"), "/api/v1/bundles"), ""
	if hub.Scheme == "http" && !allowInsecure && !IsLoopback(hub.Hostname()) {
		if !bare {
			return nil, fmt.Errorf("%s would get the token without TLS; use https://, or --allow-insecure-hub on a network you trust", hub)
		}
		hub.Scheme = "https"
	}
	return hub, nil
}

// IsLoopback reports whether a host, without its port, is this machine whatever DNS says.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.Unmap().IsLoopback()
}

// Client calls one hub with one token.
type Client struct {
	Hub   *url.URL
	token string
	http  *http.Client
}

// NewClient checks the address and the token. It sends nothing.
func NewClient(address, token string, allowInsecure bool) (*Client, error) {
	hub, err := ParseHub(address, allowInsecure)
	if err != nil {
		return nil, err
	}
	if token = strings.TrimSpace(token); token == "" {
		return nil, errors.New("the hub needs a token: give --hub-token or WSXD_HUB_TOKEN")
	}
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the hub's token holds a line break or another control character")
	}
	transport := &http.Transport{ExpectContinueTimeout: 3 * time.Second, IdleConnTimeout: 30 * time.Second}
	if hub.Scheme == "https" { // Without TLS a proxy would read the token and the bundles.
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &Client{Hub: hub, token: token, http: &http.Client{
		Transport: transport,
		// The token is for this hub alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Receipt is a hub's word that it has stored a bundle.
type Receipt struct {
	// ID is the SHA-256 of the zip, in hex.
	ID        string `json:"sha256"`
	Duplicate bool   `json:"duplicate"`
	Incident  string `json:"incident"`
}

// HubError is an answer other than success.
type HubError struct {
	Status     int
	Message    string
	RetryAfter time.Duration
	// foreign is set if the answer is not in the hub's form.
	foreign bool
}

func (e *HubError) Error() string {
	who, advice := "the hub", ""
	if e.foreign {
		who = "the hub's address, or a proxy there,"
		if slices.Contains([]int{http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed}, e.Status) {
			advice = checkAddress
		}
	}
	return fmt.Sprintf("%s answered %d: %s%s", who, e.Status, cmp.Or(e.Message, http.StatusText(e.Status)), advice)
}

// Refused reports whether sending the same file again is pointless.
func Refused(err error) bool {
	var local *os.PathError
	return errors.As(err, &local) ||
		hasStatus(err, http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity)
}

// TokenRejected reports whether the hub will take nothing with this token.
func TokenRejected(err error) bool {
	return hasStatus(err, http.StatusUnauthorized, http.StatusForbidden)
}

func hasStatus(err error, codes ...int) bool {
	answer, ok := errors.AsType[*HubError](err)
	return ok && slices.Contains(codes, answer.Status)
}

// Send uploads one file. sent, if set, hears of each piece before it leaves, and may delay it.
func (c *Client) Send(ctx context.Context, path string, sent func(bytes int)) (Receipt, error) {
	file, err := os.Open(path)
	if err != nil {
		return Receipt{}, err
	}
	defer file.Close()
	digest := sha256.New()
	size, err := io.Copy(digest, file)
	if err != nil {
		return Receipt{}, err
	}
	var receipt Receipt
	err = c.call(ctx, http.MethodPost, "api/v1/bundles", payload{io.NewSectionReader(file, 0, size), size, "application/zip", sent}, &receipt)
	if err == nil && receipt.ID == "" {
		err = c.notAHub()
	} else if err == nil && receipt.ID != hex.EncodeToString(digest.Sum(nil)) {
		err = errors.New("the hub stored other bytes than were sent")
	}
	return receipt, err
}

const checkAddress = "; check the address, and the prefix if it is behind a proxy"

// notAHub is the error for a success that lacks what a hub would have said.
func (c *Client) notAHub() error {
	return fmt.Errorf("%s answered, but not as a hub does%s", c.Hub, checkAddress)
}

// Call sends request, unless it is nil, as JSON and decodes the answer into reply.
// The answer must be an object that has one of reply's keys.
func (c *Client) Call(ctx context.Context, method, route string, request, reply any) error {
	var content []byte
	if request != nil {
		var err error
		if content, err = json.Marshal(request); err != nil {
			return err
		}
	}
	return c.call(ctx, method, route, payload{strings.NewReader(string(content)), int64(len(content)), "application/json", nil}, reply)
}

type payload struct {
	source io.Reader
	size   int64
	kind   string
	sent   func(int)
}

func (p payload) Read(buffer []byte) (int, error) {
	n, err := p.source.Read(buffer[:min(len(buffer), 16<<10)])
	p.sent(n)
	return n, err
}

func (c *Client) call(ctx context.Context, method, route string, body payload, reply any) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallAfter, func() { cancel(errors.New("no progress for a minute")) })
	defer stall.Stop()
	listener := body.sent
	body.sent = func(n int) {
		if listener != nil {
			listener(n)
		}
		stall.Reset(stallAfter)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.Hub.String()+"/"+route, http.NoBody)
	if err != nil {
		return err
	}
	if body.size > 0 {
		request.Body, request.ContentLength = io.NopCloser(body), body.size
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", body.kind)
	if body.size > askFirstAbove {
		request.Header.Set("Expect", "100-continue")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the hub at %s: %w", c.Hub, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	return c.readAnswer(response, reply)
}

func (c *Client) readAnswer(response *http.Response, reply any) error {
	content, err := io.ReadAll(io.LimitReader(response.Body, 8<<20))
	isPage := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	if response.StatusCode/100 != 2 {
		var body struct {
			Error string `json:"error"`
		}
		if json.Unmarshal(content, &body) != nil && !isPage {
			body.Error = strings.TrimSpace(string(content))
		}
		foreign := body.Error == "" || !json.Valid(content)
		if response.StatusCode/100 == 3 {
			body.Error = "a redirect, which is not followed with a token; configure the hub's final address"
		}
		// A server might quote the token. A very short one would match ordinary words.
		message := body.Error
		if len(c.token) >= 8 {
			message = strings.ReplaceAll(message, c.token, "%SECRET%")
		}
		return &HubError{
			Status:     response.StatusCode,
			Message:    strings.ToValidUTF8(message[:min(len(message), 500)], ""),
			RetryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now()),
			foreign:    foreign,
		}
	}
	if isPage {
		return fmt.Errorf("%s answered with a web page; it is not a hub, or a network's sign-in page is in the way", c.Hub)
	}
	if err == nil && (!sharesKey(content, reply) || json.Unmarshal(content, reply) != nil) {
		return c.notAHub()
	}
	return err
}

// sharesKey tells the hub's answer from the {} or {"ok":true} of another server, which would decode as well.
func sharesKey(answer []byte, reply any) bool {
	var got, wanted map[string]json.RawMessage
	shape, err := json.Marshal(reply)
	if errors.Join(err, json.Unmarshal(shape, &wanted), json.Unmarshal(answer, &got)) != nil {
		return false
	}
	for key := range got {
		for known := range wanted {
			if strings.EqualFold(key, known) {
				return true
			}
		}
	}
	return false
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(0, at.Sub(now)), maxRetryAfter)
	}
	return 0
}
