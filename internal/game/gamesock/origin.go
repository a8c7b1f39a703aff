package gamesock

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// Browsers send these for a page without a server.
const (
	nullOrigin = "null"
	fileOrigin = "file://"
)

var defaultPorts = map[string]uint64{"http": 80, "https": 443}

// origins are in the form that a browser sends.
type origins []string

func parseOrigins(texts []string) (allowed origins, err error) {
	for _, text := range texts {
		// A list from the environment may be set apart by spaces, or end in a comma.
		for word := range strings.FieldsSeq(strings.TrimPrefix(text, "\ufeff")) {
			origin, _, err := parseOrigin(word)
			if err != nil {
				return nil, fmt.Errorf("--allow-origin %.100q: %w", word, err)
			}
			allowed = append(allowed, origin)
		}
	}
	return allowed, nil
}

// parseOrigin also takes a page's whole address.
func parseOrigin(text string) (origin string, loopback bool, err error) {
	if strings.EqualFold(text, nullOrigin) {
		return nullOrigin, false, nil
	}
	page, err := url.Parse(text)
	switch {
	case err == nil && page.Scheme == "file":
		return fileOrigin, false, nil
	case strings.Contains(text, "*"):
		return "", false, errors.New("there are no wildcards; name each origin")
	case err != nil || page.Scheme == "" || page.Hostname() == "" || page.User != nil:
		return "", false, errors.New("write the page's scheme and host, as in https://game.example or http://192.168.1.5:8080")
	case page.Scheme == "ws" || page.Scheme == "wss":
		return "", false, errors.New("name where the page comes from, as in https://game.example, and not the socket")
	}
	host, err := originHost(page.Hostname())
	if err != nil {
		return "", false, err
	}
	standard, onWeb := defaultPorts[page.Scheme]
	if page.Port() != "" {
		port, err := strconv.ParseUint(page.Port(), 10, 16)
		if err != nil {
			return "", false, errors.New("a port is at most 65535")
		}
		if port != standard {
			host += fmt.Sprint(":", port)
		}
	}
	return page.Scheme + "://" + host, onWeb && isLoopbackName(page.Hostname()), nil
}

// hostNames allows the underscores that browsers do.
var hostNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

func originHost(name string) (string, error) {
	if ip, err := netip.ParseAddr(name); err == nil && ip.Is6() && ip.Zone() == "" {
		return "[" + ip.String() + "]", nil
	}
	host, err := hostNames.ToASCII(name)
	if err != nil || !utf8.ValidString(name) || host == "" || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return "", errors.New("that is not a host's name; set several origins apart with commas")
	}
	return host, nil
}

func (o origins) check(header string) error {
	origin, loopback, err := parseOrigin(header)
	switch {
	case err != nil:
		return fmt.Errorf("a page's origin %.100q cannot be read; serve the page from localhost", header)
	case loopback || slices.Contains(o, origin):
		return nil
	case origin == nullOrigin:
		return errors.New("a page has the origin null, as a file or any site's sandboxed frame does; serve it from localhost, or give wsxd --allow-origin null")
	}
	return fmt.Errorf("a page from %.100s may not connect; if it is yours, give wsxd --allow-origin %.100[1]s", origin)
}
