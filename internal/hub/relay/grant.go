package relay

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/pion/turn/v3"
)

// allocationGrace is how long an allocation may outlive its credentials, so
// that a match does not end with its connection to the lobby.
const allocationGrace = 12 * time.Hour

// Grant is what one member needs to use the relay.
type Grant struct {
	URLs               []string
	Username, Password string
	Expires            time.Time
}

// Grant issues credentials, and stores nothing. The limits count against user.
// host is the name by which that member reached the hub, with or without a
// port; PublicIPs take its place if set.
func (s *Server) Grant(user, host string) Grant {
	expires := time.Now().Add(s.config.CredentialLife).Truncate(time.Second)
	grant := Grant{Username: strconv.FormatInt(expires.Unix(), 10) + ":" + user, Expires: expires}
	grant.Password = s.password(grant.Username)
	for _, name := range s.names(host) {
		address := net.JoinHostPort(name, strconv.Itoa(s.Port()))
		grant.URLs = append(grant.URLs, "stun:"+address, "turn:"+address+"?transport=udp")
	}
	return grant
}

func (s *Server) names(host string) []string {
	var names []string
	for _, ip := range s.config.PublicIPs {
		names = append(names, ip.Unmap().String())
	}
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if names == nil {
		names = []string{cmp.Or(strings.Trim(host, "[]"), s.outside.String())}
	}
	return names
}

func (s *Server) password(username string) string {
	mac := hmac.New(sha256.New, s.secret[:])
	mac.Write([]byte(username))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}

func (s *Server) key(username string) []byte {
	return turn.GenerateAuthKey(username, realm, s.password(username))
}

// authenticate gives pion/turn the key to check a request with. A listener has
// already dropped the requests of expired credentials.
func (s *Server) authenticate(username, _ string, _ net.Addr) ([]byte, bool) {
	return s.key(username), true
}

// parseUsername returns the zero time for a name that no Grant has.
func parseUsername(username string) (user string, expires time.Time) {
	stamp, user, _ := strings.Cut(username, ":")
	seconds, err := strconv.ParseUint(stamp, 10, 40)
	if err != nil {
		return "", time.Time{}
	}
	return user, time.Unix(int64(seconds), 0)
}
