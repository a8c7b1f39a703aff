package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// webGame takes the daemon's URL and the tick at which it goes wrong. It shows what it is told.
const webGame = `<body><script>
function play(url, wrongFrom) {
	const socket = new WebSocket(url), send = (line) => socket.send(JSON.stringify(line));
	socket.onmessage = ({ data }) => document.body.append(data);
	socket.onopen = () => {
		send({ type: "hello", protocol: 1, game: "web", token: new URL(url).searchParams.get("token") });
		send({ type: "begin", match: "m" });
		for (let tick = 1; tick <= 100; tick++) send({ type: "tick", tick, detail: { gold: tick < wrongFrom ? 7 : 8 } });
	};
}
</script>ready`

func TestDevComparesGamesInChromium(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	tab, s := openBrowserTab(t), startDev(t, "--web-socket", "127.0.0.1:0")
	printed := regexp.MustCompile(`(ws://\S+)\n`)
	waitFor(t, "the URL", func() bool { return printed.MatchString(s.stdout.String()) })
	url := printed.FindStringSubmatch(s.stdout.String())[1]
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, webGame) }))
	defer site.Close()

	tab.until("ready", fmt.Sprintf("location = %q", site.URL))
	tab.until(`"tick":50,"exact":true`, fmt.Sprintf("play(%q, 1000); play(%[1]q, 50)", url))
	s.waitStatus("both bundles", func(now *status.Status) bool { return now.Totals.Bundles == 2 })
	tab.until("gold 7 -> 8", fmt.Sprintf("location = %q", regexp.MustCompile(`http://\S+`).FindString(s.stdout.String())))
	if len(tab.complaints) > 0 {
		t.Error(tab.complaints)
	}
}
