package panel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
)

const (
	fetchTimeout   = 5 * time.Second
	maxStatusBytes = 16 << 20
)

// Fetch reads a daemon's status. The address is host:port or a URL.
func Fetch(ctx context.Context, address string) (*status.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return fetch(ctx, address, "/status")
}

// AwaitLast returns the status that a daemon gives as it stops.
func AwaitLast(ctx context.Context, address string) (*status.Status, error) {
	return fetch(ctx, address, "/status/last")
}

func fetch(ctx context.Context, address, route string) (*status.Status, error) {
	body, err := await(ctx, address, route)
	if err != nil {
		return nil, err
	}
	var s status.Status
	if json.Unmarshal(body, &s) != nil || s.Verdict == "" {
		return nil, fmt.Errorf("what answers at %s is not a wsxd daemon", address)
	}
	return &s, nil
}

// Get reads one route of a daemon, through no proxy and across no redirect.
func Get(ctx context.Context, address, route string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return await(ctx, address, route)
}

func await(ctx context.Context, address, route string) ([]byte, error) {
	target, err := routeURL(address, route)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no daemon answers at %s: %w", address, cause(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxStatusBytes))
	switch {
	case response.StatusCode == http.StatusForbidden:
		return nil, fmt.Errorf("%s refuses: %.200s", address, strings.TrimSpace(string(body)))
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("what answers at %s is not a wsxd daemon (HTTP %d)", address, response.StatusCode)
	}
	return body, err
}

func routeURL(address, route string) (string, error) {
	text := strings.TrimSpace(address)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	target, err := url.Parse(text)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return "", fmt.Errorf("%q is no daemon's address; give host:port, such as %s", address, DefaultAddress)
	}
	if target.Hostname() == "" {
		target.Host = "127.0.0.1" + target.Host
	}
	target.Path = strings.TrimSuffix(strings.TrimRight(target.Path, "/"), "/status") + route
	return target.String(), nil
}

func cause(err error) error {
	var dial *net.OpError
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("no answer in time")
	case errors.As(err, &dial):
		return dial.Err
	}
	return err
}
