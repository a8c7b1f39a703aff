package hub

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
	"os"
	"testing"
)

func TestLinksWithoutAPublicURL(t *testing.T) {
	machine, _ := os.Hostname()
	certified := func(leaf x509.Certificate) *tls.Config {
		return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &tls.Certificate{Leaf: &leaf}, nil }}
	}
	for _, c := range []struct {
		listening    string
		secure       *tls.Config
		proxy, guess bool
		want         string
	}{
		{listening: "[::1]:80", want: "http://[::1]:80"},
		{listening: "127.0.0.1:80", proxy: true, guess: true, want: "http://127.0.0.1:80"},
		{listening: "[::]:80", guess: true, want: "http://" + machine + ":80"},
		{listening: "0.0.0.0:80", secure: certified(x509.Certificate{DNSNames: []string{"*.example", "hub.example"}}), guess: true, want: "https://hub.example:80"},
		{listening: "127.0.0.1:80", secure: certified(x509.Certificate{DNSNames: []string{"hub.example"}, IPAddresses: []net.IP{{127, 0, 0, 1}}}), guess: true, want: "https://127.0.0.1:80"},
	} {
		if link, guess := likelyURL(netip.MustParseAddrPort(c.listening), c.secure, c.proxy); link.String() != c.want || guess != c.guess {
			t.Errorf("%+v: got %s, and guess is %t", c, link, guess)
		}
	}
}
