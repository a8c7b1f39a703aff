package integration

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// browserTab drives one page of Chromium over its DevTools protocol.
type browserTab struct {
	t       *testing.T
	conn    *websocket.Conn
	session string
	calls   int
	// complaints are uncaught exceptions and breaches of the page's policy.
	complaints []string
}

func openBrowserTab(t *testing.T) *browserTab {
	profile, err := os.MkdirTemp("", "wsxd-chromium")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(profile) })
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-port=0", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	browser, address := startProcess(t, exec.Command(testenv.Program(t, "chromium"), args...)), regexp.MustCompile(`ws://\S+\n`)
	waitFor(t, "Chromium", func() bool { return address.MatchString(browser.stderr.String()) })
	conn, _, err := websocket.Dial(t.Context(), strings.TrimSpace(address.FindString(browser.stderr.String())), nil) //nolint:bodyclose // Dial keeps the body
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = conn.CloseNow()
		browser.interrupt()
	})
	conn.SetReadLimit(16 << 20)
	tab := &browserTab{t: t, conn: conn}
	target := tab.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	tab.session = tab.call("Target.attachToTarget", `{"flatten":true,"targetId":%q}`, target).SessionID
	tab.call("Log.enable", "{}")
	tab.call("Runtime.enable", "{}")
	return tab
}

type devToolsResult struct {
	TargetID, SessionID string
	Result              struct{ Value any }
}

func (b *browserTab) call(method, params string, args ...any) devToolsResult {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	b.calls++
	err := b.conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`, b.calls, b.session, method, fmt.Sprintf(params, args...)))
	for err == nil {
		var message struct {
			ID     int
			Method string
			Params json.RawMessage
			Result devToolsResult
		}
		if err = wsjson.Read(ctx, b.conn, &message); message.ID == b.calls {
			return message.Result
		}
		if message.Method == "Runtime.exceptionThrown" || strings.Contains(string(message.Params), "Content Security Policy") {
			b.complaints = append(b.complaints, string(message.Params))
		}
	}
	b.t.Fatal(err)
	return devToolsResult{}
}

func (b *browserTab) run(script string) string {
	b.t.Helper()
	quoted, _ := json.Marshal(script)
	return fmt.Sprint(b.call("Runtime.evaluate", `{"expression":%s}`, quoted).Result.Value)
}

// until runs a script, and waits for a page that shows the text. If the page
// shows it before and after the script, that proves nothing, and it waits for the next page.
func (b *browserTab) until(text, script string) {
	b.t.Helper()
	step := b.calls
	if script != "" {
		quoted, _ := json.Marshal(text)
		shown := fmt.Sprintf("document.body?.innerText.includes(%s)", quoted)
		b.run(fmt.Sprintf("document.showed = %s;\n%s;\nif (document.showed && %[1]s) document.leftAt = %[3]d", shown, script, step))
	}
	// One look takes both, since the page may be about to give way to the next.
	var seen string
	waitFor(b.t, "a page with "+text, func() bool {
		seen = b.run(fmt.Sprintf(`document.readyState == "complete" && document.leftAt !== %d && (document.documentElement.scrollWidth > innerWidth) + document.body.innerText`, step))
		return strings.Contains(seen, text)
	})
	if !strings.HasPrefix(seen, "false") {
		b.t.Errorf("the page with %q is wider than the window", text)
	}
}

func TestHubPagesInChromium(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	tab, h := openBrowserTab(t), startBundleHub(t)
	click := func(selector string) string { return fmt.Sprintf("document.querySelector(%q).click()", selector) }
	tab.call("Emulation.setDeviceMetricsOverride", `{"width":420,"height":800,"deviceScaleFactor":1,"mobile":false}`)
	tab.until("Sign in", fmt.Sprintf("location = %q", h.url))
	tab.until("No desyncs yet", fmt.Sprintf("token.value = %q; token.form.submit()", bundleHubAdmin))

	drop := "{ const dataTransfer = new DataTransfer();"
	for _, zip := range append(hubtest.Desync{Field: "<i>gold</i>", Build: "2.0"}.Bundles(t), []byte("junk")) {
		drop += fmt.Sprintf(`dataTransfer.items.add(new File([Uint8Array.from(atob(%q), c => c.charCodeAt(0))], "a.zip"));`, base64.StdEncoding.EncodeToString(zip))
	}
	tab.until("This is not a zip", drop+`document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true})) }`)
	mustContain(t, tab.run("uploads.innerText"), "Stored")
	tab.until("<i>gold</i>", "")
	for _, answer := range []string{"{}", `{sha256: "00"}`} {
		tab.until("not the hub's receipt", `uploads.querySelector("ul").replaceChildren(); fetch = async () => Response.json(`+answer+`); upload([new File(["zip"], "b.zip")])`)
	}
	tab.until("<i>gold</i>", click("#uploads a"))
	tab.until("locale = sv_SE", `{ const menu = document.querySelector("[name=build]"); menu.value = "2.0"; menu.form.requestSubmit() }`)
	mustContain(t, tab.run("location.search"), "build=2.0")
	tab.until("What the suspects have in common", click(".title"))
	tab.until("It reopens by itself", click("[name=state]"))
	tab.until("3 of 3 bundles", click(".actions a"))
	tab.until("State at tick 40", "")
	if got := tab.run(`getComputedStyle(document.querySelector(".camps")).display`); got != "grid" || len(tab.complaints) > 0 {
		t.Errorf("the layout is %s; Chromium complains of %q", got, tab.complaints)
	}
	tab.until("Admin token", click(".top button"))
}
