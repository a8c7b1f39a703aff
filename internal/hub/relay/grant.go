package relay

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"net"
	"net/netip"
	"slices"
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
// host is a name by which that member reaches this machine, with or without a
// port, or empty. Config.Host and PublicIPs take its place if set.
func (s *Server) Grant(user, host string) Grant {
	expires := time.Now().Add(s.config.CredentialLife).Truncate(time.Second)
	grant := Grant{Username: strconv.FormatInt(expires.Unix(), 10) + ":" + user, Expires: expires}
	grant.Password = s.password(grant.Username)
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = cmp.Or(s.config.Host, strings.Trim(host, "[]"))
	names := s.names(host)
	for _, name := range names {
		grant.URLs = append(grant.URLs, "stun:"+hostPort(name, s.port), "turn:"+hostPort(name, s.port)+"?transport=udp")
	}
	if s.streamPort != 0 {
		grant.URLs = append(grant.URLs, s.streamURLs(host, names)...)
	}
	return grant
}

func hostPort(name string, port uint16) string {
	return net.JoinHostPort(name, strconv.Itoa(int(port)))
}

func (s *Server) names(host string) (names []string) {
	ips := s.config.PublicIPs
	switch {
	case s.config.Host != "", len(ips) == 0 && host != "":
		return []string{host}
	case len(ips) == 0:
		ips = []netip.Addr{s.outside}
		if at := slices.IndexFunc(s.bound, func(ip netip.Addr) bool { return ip.Is6() && isPublic(ip) }); at >= 0 && s.outside.Is4() {
			ips = append(ips, s.bound[at])
		}
	}
	for _, ip := range ips {
		names = append(names, ip.Unmap().String())
	}
	return names
}

// streamURLs offers TLS if the certificate covers a name, and otherwise TCP.
// Both would cost a client that takes every offer a third allocation.
func (s *Server) streamURLs(host string, names []string) (urls []string) {
	if s.config.TLS != nil {
		certificate, err := s.config.TLS.GetCertificate(&tls.ClientHelloInfo{})
		for _, name := range append([]string{host}, names...) {
			if err == nil && certificate.Leaf != nil && certificate.Leaf.VerifyHostname(name) == nil {
				return []string{"turns:" + hostPort(name, s.streamPort)}
			}
		}
	}
	for _, name := range names {
		urls = append(urls, "turn:"+hostPort(name, s.streamPort)+"?transport=tcp")
	}
	return urls
}

// NamedBy reports whether the name by which a member reached the hub leads to the
// relay too. via is the hub's end of the connection, and proxy, if valid, the other.
func (s *Server) NamedBy(via, proxy netip.Addr) bool {
	if !proxy.IsValid() {
		return slices.Contains(s.bound, via) || !isPublic(s.outside)
	}
	// Behind a NAT, the name of a proxy on this machine is the best that we know.
	return !isPublic(s.outside) && !s.outside.IsLoopback() && (proxy.IsLoopback() || slices.Contains(s.own, proxy))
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
