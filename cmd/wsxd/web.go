package main

import "github.com/wsxd/wsxd/internal/game/gamesock"

// webFlags belong to every command that serves a game.
type webFlags struct {
	WebSocket   string   `group:"Games in a browser" placeholder:"ADDR" help:"Also serve the game's socket as a WebSocket at 127.0.0.1:PORT. A launched game gets its URL in WSXD_WEB_SOCKET_URL."`
	AllowOrigin []string `group:"Games in a browser" placeholder:"ORIGIN" help:"Let pages from there connect, as in https://game.example, besides those from loopback; repeatable."`
}

func (f webFlags) web() gamesock.Web {
	return gamesock.Web{Address: f.WebSocket, Origins: f.AllowOrigin}
}

// webInvite bypasses the log, since the URL holds the token.
func webInvite(url string, fixedToken bool) []string {
	lines := []string{"Pages connect to " + url, "  Give that URL to the page's client as its address. On a bare WebSocket, put its token in hello."}
	if !fixedToken {
		lines = append(lines, "  To keep the URL across restarts, set WSXD_SOCKET_TOKEN or --socket-token.")
	}
	return lines
}
