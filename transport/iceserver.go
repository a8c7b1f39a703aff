package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// ICEServer is a STUN or TURN server.
type ICEServer struct {
	// URL is like "stun:example.org:3478" or "turn:example.org?transport=tcp", without credentials.
	URL string
	// Username and Password are needed for TURN.
	Username, Password string
}

const iceServerForms = "write stun:HOST[:PORT] or turn:USER:PASSWORD@HOST[:PORT][?transport=tcp], or turns: for TLS"

// ParseICEServer reads stun:HOST[:PORT] or turn:USER:PASSWORD@HOST[:PORT], with
// ?transport=tcp for TURN over TCP and turns: for TLS. The password starts
// after the last colon before the last "@", and both parts may be
// percent-encoded. An error never repeats the text, which may hold a password.
func ParseICEServer(text string) (ICEServer, error) {
	scheme, rest, _ := strings.Cut(tidy(text), ":")
	rest = strings.TrimPrefix(rest, "//")
	var server ICEServer
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		// Time-limited user names hold a colon of their own.
		if colon := strings.LastIndex(rest[:at], ":"); colon >= 0 {
			server.Username, server.Password = unescape(rest[:colon]), unescape(rest[colon+1:at])
		}
		rest = rest[at+1:]
	}
	server.URL = scheme + ":" + rest
	target, err := server.target()
	if err != nil {
		return ICEServer{}, err
	}
	server.URL = target.String()
	return server, nil
}

// unescape leaves text with a bare "%" as it is.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// tidy removes what editors and shells leave around a value.
func tidy(text string) string {
	return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
}

// serverTarget is a parsed ICEServer.URL.
type serverTarget struct {
	turn, tcp, tls bool
	host           string
	port           uint16
}

func (s ICEServer) target() (serverTarget, error) {
	target, err := parseTarget(strings.ToLower(s.URL))
	if err == nil && target.turn && (s.Username == "" || s.Password == "") {
		err = errors.New("TURN needs a user name and a password")
	}
	if err != nil {
		return serverTarget{}, fmt.Errorf("bad ICE server: %w; %s", err, iceServerForms)
	}
	return target, nil
}

func parseTarget(text string) (serverTarget, error) {
	scheme, rest, _ := strings.Cut(text, ":")
	address, query, _ := strings.Cut(rest, "?")
	target := serverTarget{port: 3478}
	switch scheme {
	case "stun":
	case "turn":
		target.turn = true
	case "turns":
		target = serverTarget{turn: true, tcp: true, tls: true, port: 5349}
	default:
		return target, errors.New("it does not start with a known scheme")
	}
	switch {
	case query == "", query == "transport=udp" && !target.tls:
	case query == "transport=tcp" && target.turn:
		target.tcp = true
	default:
		return target, fmt.Errorf("%s: does not take what follows the \"?\"", scheme)
	}
	address = strings.TrimSuffix(strings.TrimPrefix(address, "//"), "/")
	target.host = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]")
	if host, port, err := net.SplitHostPort(address); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return target, errors.New("the port is not a number from 1 to 65535")
		}
		target.host, target.port = host, uint16(number)
	}
	if !validHost(target.host) {
		return target, errors.New("the host is not a name or an address")
	}
	return target, nil
}

func validHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return usableAddress(ip)
	}
	return host != "" && len(host) <= 253 && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

func (t serverTarget) String() string {
	address := net.JoinHostPort(t.host, strconv.Itoa(int(t.port)))
	switch {
	case t.tls:
		return "turns:" + address
	case t.tcp:
		return "turn:" + address + "?transport=tcp"
	case t.turn:
		return "turn:" + address
	}
	return "stun:" + address
}
