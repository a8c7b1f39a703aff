package lobby

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestMembersKeysOwnerAndSignals(t *testing.T) {
	host := hostOn(t, "127.0.0.1:0", Invite{})
	ann := join(t, "ann", Invite{Host: host.Invite().Host})
	ann.sees(t, "host")
	bob := join(t, "bob", host.Invite())
	view := bob.sees(t, "host", "ann")
	if got := view.Members[1]; view.Owner != host.id || view.Lobby != DefaultName || view.Hub ||
		got.ID != ann.id || got.ID != memberID(got.PublicKey) || got.Keys["mlg.ws"] != "1" {
		t.Fatalf("got %+v", view)
	}
	want := []string{strings.Repeat("x", MaxSignal)}
	for i := range 300 {
		want = append(want, fmt.Sprint(i))
	}
	for _, signal := range want {
		bob.Signal(ann.id, []byte(signal))
	}
	if got := ann.heard(t, "299"); !slices.Equal(got, want) {
		t.Fatalf("got %d signals, or another order", len(got))
	}
}

func TestAGoodbyeIsToldFromALostServer(t *testing.T) {
	hub, invite := serveHub(t, ServerConfig{})
	ann := join(t, "ann", invite)
	ann.sees(t)
	bob := join(t, "bob", invite)
	bob.sees(t, "ann")
	cat := join(t, "cat", invite)
	cat.sees(t, "ann", "bob")
	ann.sees(t, "bob", "cat")

	ann.Close()
	if view := cat.sees(t, "bob"); !slices.Equal(view.Left, []uint64{ann.id}) || view.Owner != bob.id {
		t.Fatalf("after a goodbye: %+v", view)
	}
	hub.Close()
	view := cat.await(t, "the loss", func(v View) bool { return !v.Connected })
	if view.Err == nil || slices.Contains(view.Left, bob.id) || len(view.Members) != 1 {
		t.Fatalf("after losing the server: %+v", view)
	}
}

func TestJoinersOutliveTheHostAndFindItsSuccessor(t *testing.T) {
	first := hostOn(t, "127.0.0.1:0", Invite{Secret: NewSecret()})
	ann := join(t, "ann", first.Invite())
	ann.sees(t, "host")
	first.sees(t, "ann")
	first.Close()
	if view := ann.await(t, "the loss", func(v View) bool { return !v.Connected }); !slices.Contains(view.Left, first.id) {
		t.Fatalf("the host's goodbye was lost: %+v", view)
	}
	second := hostOn(t, first.ListenAddress(), first.Invite())
	if view := ann.sees(t, "host"); view.Owner != second.id {
		t.Fatalf("got %+v", view)
	}
}

func TestAMemberCanComeBack(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	ann := join(t, "ann", invite)
	cfg := Config{Identity: NewIdentity(), Name: "bob", Invite: invite}
	bob := start(t, cfg, Join)
	ann.sees(t, "bob")
	bob.Close()
	ann.sees(t)
	start(t, cfg, Join)
	if view := ann.sees(t, "bob"); len(view.Left) != 0 {
		t.Fatalf("still counted as gone: %+v", view)
	}
}

func TestTypedSecretsMatchHoweverTheyWerePasted(t *testing.T) {
	host := hostOn(t, "127.0.0.1:0", Invite{Lobby: "caf\u00e9", Secret: "cr\u00e8me"})
	join(t, "ann", Invite{Host: host.Invite().Host, Lobby: "cafe\u0301 ", Secret: "\ufeffcre\u0300me\r\n"}).sees(t, "host")
}

func TestAHubNeedsALobbysName(t *testing.T) {
	_, invite := serveHub(t, ServerConfig{})
	if err := join(t, "ann", Invite{Host: invite.Host}).fails(t); !errors.Is(err, ErrUnnamed) {
		t.Fatal(err)
	}
}

func TestLobbiesOnAHubAreApart(t *testing.T) {
	hub, invite := serveHub(t, ServerConfig{})
	other := invite
	other.Lobby = "saturday"
	ann, eve := join(t, "ann", invite), join(t, "eve", other)
	eve.sees(t)
	join(t, "bob", invite)
	ann.sees(t, "bob")
	if lobbies, members := hub.Counts(); lobbies != 2 || members != 3 {
		t.Fatalf("%d lobbies, %d members", lobbies, members)
	}
}

func TestIPv6(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		testenv.Missing(t, "no IPv6 loopback: %v", err)
	}
	probe.Close()
	host := hostOn(t, "[::1]:0", Invite{})
	invite, err := ParseInvite(host.Invite().Reveal())
	if err != nil || !invite.Loopback() {
		t.Fatal(invite, err)
	}
	join(t, "ann", invite).sees(t, "host")
}

func TestTLSProxyWithAPrefix(t *testing.T) {
	_, direct := serveHub(t, ServerConfig{Authorize: onlyToken("t0ken")})
	routes := http.NewServeMux()
	routes.Handle("/games/wsxd"+Path, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: direct.Host}))
	proxy := httptest.NewTLSServer(routes)
	t.Cleanup(proxy.Close)

	cfg := Config{Name: "ann", Invite: inviteTo(t, proxy.URL+"/games/wsxd/"), Token: "t0ken"}
	if err := start(t, cfg, Join).fails(t); !strings.Contains(err.Error(), "certificate") {
		t.Fatalf("an unknown authority gave: %v", err)
	}
	cfg.RootCAs = proxy.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	start(t, cfg, Join)
	cfg.Name = "bob"
	start(t, cfg, Join).sees(t, "ann")
}

func TestErrorsNameTheCause(t *testing.T) {
	stranger := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(stranger.Close)
	host := hostOn(t, "127.0.0.1:0", Invite{Lobby: "friday"})
	gone := httptest.NewServer(nil)
	gone.Close()
	for want, invite := range map[string]Invite{
		"no lobby is served there (HTTP 404)": inviteTo(t, stranger.URL),
		"a lobby of another name":             {Host: host.Invite().Host},
		"cannot reach the lobby":              inviteTo(t, gone.URL),
	} {
		if err := join(t, "ann", invite).fails(t); !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
