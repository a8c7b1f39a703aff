package transport

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/wsxd/wsxd/transport/internal/turn"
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
	parsed, err := server.parse()
	if err != nil {
		return ICEServer{}, err
	}
	server.URL = parsed.String()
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

func (s ICEServer) parse() (turn.Server, error) {
	address, err := turn.ParseURL(s.URL)
	if err == nil && address.TURN && (s.Username == "" || s.Password == "") {
		err = errors.New("TURN needs a user name and a password")
	}
	if err != nil {
		return turn.Server{}, fmt.Errorf("bad ICE server: %w; %s", err, iceServerForms)
	}
	return turn.Server{URL: address, Username: s.Username, Password: s.Password}, nil
}
