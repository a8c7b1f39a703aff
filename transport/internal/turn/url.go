package turn

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/udp"
)

// URL says where a server is, and how to speak to it.
type URL struct {
	TURN, TCP, TLS bool
	Host           string
	Port           uint16
}

// ParseURL reads a URL without credentials. An error never repeats the text.
func ParseURL(text string) (URL, error) {
	scheme, rest, _ := strings.Cut(strings.ToLower(text), ":")
	address, query, _ := strings.Cut(rest, "?")
	u := URL{Port: 3478}
	switch scheme {
	case "stun":
	case "turn":
		u.TURN = true
	case "turns":
		u = URL{TURN: true, TCP: true, TLS: true, Port: 5349}
	default:
		return u, errors.New("it does not start with a known scheme")
	}
	switch {
	case query == "", query == "transport=udp" && !u.TLS:
	case query == "transport=tcp" && u.TURN:
		u.TCP = true
	default:
		return u, fmt.Errorf("%s: does not take what follows the \"?\"", scheme)
	}
	address = strings.TrimSuffix(strings.TrimPrefix(address, "//"), "/")
	u.Host = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]")
	if host, port, err := net.SplitHostPort(address); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return u, errors.New("the port is not a number from 1 to 65535")
		}
		u.Host, u.Port = host, uint16(number)
	}
	if !udp.ValidHost(u.Host) {
		return u, errors.New("the host is not a name or an address")
	}
	return u, nil
}

func (u URL) String() string {
	address := net.JoinHostPort(u.Host, strconv.Itoa(int(u.Port)))
	switch {
	case u.TLS:
		return "turns:" + address
	case u.TCP:
		return "turn:" + address + "?transport=tcp"
	case u.TURN:
		return "turn:" + address
	}
	return "stun:" + address
}
