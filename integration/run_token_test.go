package integration

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTheHubTokenGoesOnlyToTheConfiguredHub(t *testing.T) {
	t.Parallel()
	const token = "token-of-the-tester"
	for _, c := range []struct {
		name string
		// join is put before the server's host:port; without it the game names the server.
		join      string
		upload    bool
		wantToken bool
	}{
		{name: "the joined URL", join: "http://", wantToken: true},
		{name: "a peer's invite", join: "wsxd://"},
		{name: "not the upload hub", join: "http://", upload: true},
		{name: "the game's choice", upload: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			heard := make(chan string, 1)
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				select {
				case heard <- r.Header.Get("Authorization"):
				default:
				}
			}))
			defer server.Close()
			hub := httptest.NewServer(http.NotFoundHandler())
			defer hub.Close()
			address, args := server.Listener.Addr().String(), []string{"--hub-token", token, "--lobby", "room"}
			if c.upload {
				args = append(args, "--upload", hub.URL)
			}
			if c.join != "" {
				startSidecar(t, append(args, "--join", c.join+address)...)
			} else {
				startSidecar(t, args...).connect().send(`{"type":"join","lobby":"room","server":%q}`, address)
			}
			waitFor(t, "a request", func() bool { return len(heard) > 0 })
			if got := <-heard; (got == "Bearer "+token) != c.wantToken {
				t.Errorf("Authorization: %q", got)
			}
		})
	}
}
