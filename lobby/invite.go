package lobby

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxLobbyName = 128

// Invite says where a lobby is and how to enter it.
type Invite struct {
	// Host is the server's host:port.
	Host string
	TLS  bool
	// Prefix is the path under which a proxy serves it: "" or "/a/b".
	Prefix string
	// Lobby and Secret are empty when not given.
	Lobby  string
	Secret string
}

// errNotAnInvite quotes nothing: whatever was pasted may hold a secret.
func errNotAnInvite(cause string) error {
	return fmt.Errorf("the lobby's address %s; give host:port, a URL such as https://hub.example.org, or an invite that starts with wsxd://", cause)
}

// ParseInvite reads host:port, an http, https, ws or wss URL, or an invite:
// wsxd://[secret@]host:port[/prefix]/lobby, with wsxds:// for TLS.
func ParseInvite(text string) (Invite, error) {
	text = strings.Trim(cleanText(text), "\"'<>`")
	if text == "" {
		return Invite{}, errNotAnInvite("is empty")
	}
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme, rest = "bare", text
	}
	// All before the last @ is the secret, even where whoever typed it escaped nothing.
	var invite Invite
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if !strings.HasPrefix(strings.ToLower(scheme), "wsxd") {
			return Invite{}, errNotAnInvite("has a part before @, which only an invite may have")
		}
		invite.Secret, rest = unescape(rest[:at]), rest[at+1:]
	}
	if host, _, _ := strings.Cut(rest, "/"); strings.Count(host, ":") > 1 && !strings.HasPrefix(host, "[") {
		return Invite{}, errNotAnInvite("needs brackets around an IPv6 address, as in [::1]:7777")
	}
	parsed, err := url.Parse(scheme + "://" + rest)
	if err != nil {
		return Invite{}, errNotAnInvite("cannot be read")
	}
	var defaultPort string
	switch parsed.Scheme {
	case "bare", "wsxd":
	case "http", "ws":
		defaultPort = "80"
	case "https", "wss", "wsxds":
		invite.TLS, defaultPort = true, "443"
	default:
		return Invite{}, errNotAnInvite("has an unknown scheme")
	}
	if parsed.RawQuery != "" || parsed.Fragment != "" {
		return Invite{}, errNotAnInvite("has a part after ? or #")
	}
	if invite.Host, err = hostAndPort(parsed, defaultPort); err != nil {
		return Invite{}, err
	}
	path := strings.TrimRight(parsed.EscapedPath(), "/")
	if !strings.HasPrefix(parsed.Scheme, "wsxd") {
		path = strings.TrimSuffix(path, Path)
	} else if cut := strings.LastIndexByte(path, '/'); cut >= 0 {
		path, invite.Lobby = path[:cut], cleanText(unescape(path[cut+1:]))
	}
	invite.Prefix = strings.TrimRight(path, "/")
	return invite, checkLobbyName(invite.Lobby)
}

// unescape takes text with a stray % as it stands.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func hostAndPort(parsed *url.URL, defaultPort string) (string, error) {
	host := parsed.Hostname()
	address, err := netip.ParseAddr(host)
	switch {
	case err == nil:
		host = address.String()
	case host == "":
		host = "127.0.0.1"
	case strings.ContainsFunc(host, notInHostName):
		return "", errNotAnInvite("has no valid host name")
	default:
		host = strings.ToLower(host)
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return "", errNotAnInvite("needs a port from 1 to 65535")
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

func notInHostName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r)
}

func checkLobbyName(name string) error {
	if len(name) > maxLobbyName {
		return fmt.Errorf("the lobby's name has %d bytes; the limit is %d", len(name), maxLobbyName)
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("the lobby's name must be UTF-8 text without control characters")
	}
	return nil
}

// String is the invite without its secret, safe for a log.
func (i Invite) String() string {
	i.Secret = ""
	return i.Reveal()
}

// Reveal is the whole invite, secret included. It needs no quotes in a shell,
// unless the host is an IPv6 address.
func (i Invite) Reveal() string {
	if i.Lobby == "" && i.Secret == "" {
		return i.Address()
	}
	text := "wsxd://"
	if i.TLS {
		text = "wsxds://"
	}
	if i.Secret != "" {
		text += escape(i.Secret) + "@"
	}
	return text + i.escapedHost() + i.Prefix + "/" + escape(cmp.Or(i.Lobby, DefaultName))
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// escapedHost protects the % before an IPv6 zone.
func (i Invite) escapedHost() string {
	return strings.TrimPrefix((&url.URL{Host: i.Host}).String(), "//")
}

// Address names the server alone: host:port, or a URL if it has TLS or a prefix.
func (i Invite) Address() string {
	if !i.TLS && i.Prefix == "" {
		return i.escapedHost()
	}
	return i.baseURL()
}

func (i Invite) baseURL() string {
	if i.TLS {
		return "https://" + i.escapedHost() + i.Prefix
	}
	return "http://" + i.escapedHost() + i.Prefix
}

// Loopback reports whether the server's address is one that only this machine can reach.
func (i Invite) Loopback() bool {
	host, _, _ := net.SplitHostPort(i.Host)
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// SameServer reports whether both name one server, in the same way.
func (i Invite) SameServer(other Invite) bool {
	return strings.EqualFold(i.Host, other.Host) && i.TLS == other.TLS && i.Prefix == other.Prefix
}
