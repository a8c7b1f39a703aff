package hub

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/relay"
)

func TestOffersNameTheRelayAndNotTheProxy(t *testing.T) {
	for want, config := range map[string]Config{
		"127.0.0.1":     {BehindProxy: true, Relay: relay.Config{Listen: "127.0.0.1:0"}},
		"relay.example": {BehindProxy: true, Relay: relay.Config{Host: "Relay.Example"}},
		"front.example": {},
	} {
		h := startHub(t, config)
		var got []string
		request := (&http.Request{Host: "front.example"}).WithContext(context.WithValue(t.Context(), peerKey{}, "127.0.0.1:1"))
		for _, server := range h.iceServers(request, "1") {
			got = append(got, server.URL)
		}
		at := want + ":" + strconv.Itoa(h.relay.Port())
		if strings.Join(got, " ") != "stun:"+at+" turn:"+at+"?transport=udp turn:"+at+"?transport=tcp" {
			t.Errorf("got %q, want %s", got, at)
		}
	}
}
