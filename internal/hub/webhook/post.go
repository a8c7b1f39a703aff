package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"
)

// postTimeout is well within store.EventLease.
const postTimeout = 10 * time.Second

// Target is where events go. Its address is a secret, so no error of this
// package holds a part of it, nor of an answer, which may quote it.
type Target struct {
	address string
	client  *http.Client
}

// ParseTarget checks an address. It sends nothing.
func ParseTarget(address string) (*Target, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || strings.Contains(strings.TrimSpace(address), " ") {
		return nil, errors.New("a webhook's URL begins with https:// or http:// and a host, and has no spaces")
	}
	transport := &http.Transport{DisableKeepAlives: true}
	if parsed.Scheme == "https" { // Without TLS a proxy would read the address.
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &Target{parsed.String(), &http.Client{
		Transport: transport, Timeout: postTimeout,
		// Following one would turn the POST into a GET, which succeeds and tells nobody.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// answer is how a receiver turned a message down.
type answer int

func (a answer) Error() string {
	text := fmt.Sprintf("it answered %d %s", int(a), http.StatusText(int(a)))
	if a < http.StatusInternalServerError && a != http.StatusTooManyRequests && !a.final() {
		text += "; check --webhook"
	}
	return text
}

// final reports whether the message is at fault. A wrong address can be mended while events wait.
func (a answer) final() bool {
	return a == http.StatusBadRequest || a == http.StatusRequestEntityTooLarge || a == http.StatusUnprocessableEntity
}

// post returns the answer's header, if there was an answer.
func (t *Target) post(ctx context.Context, m message) (http.Header, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.address, bytes.NewReader(body))
	if err != nil {
		return nil, nameless(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := t.client.Do(request)
	if err != nil {
		return nil, nameless(err)
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return response.Header, answer(response.StatusCode)
	}
	return response.Header, nil
}

// nameless keeps only the kind of a failure: the text names the address, and some services have the secret in the host.
func nameless(err error) error {
	var errno syscall.Errno
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("its host name was not found")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its certificate is not trusted")
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return errors.New("it did not answer in time")
	case errors.As(err, &errno):
		return errno
	}
	return errors.New("it gave no answer in HTTP")
}
