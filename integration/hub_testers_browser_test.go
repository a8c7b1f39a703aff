package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/hub"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func (b *browserTab) signIn(address, token, landing string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", `{"width":390,"height":800,"deviceScaleFactor":1,"mobile":false}`)
	b.until("Admin token", fmt.Sprintf("location = %q", address))
	b.until(landing, fmt.Sprintf("token.value = %q; token.form.submit()", token))
}

// addTester returns the path of the file that the page saves.
func (b *browserTab) addTester(name string) string {
	b.t.Helper()
	dir := b.t.TempDir()
	b.call("Page.setDownloadBehavior", `{"behavior":"allow","downloadPath":%q}`, dir)
	b.until("Config for "+name, fmt.Sprintf(`document.querySelector("[name=name]").value = %q; document.querySelector("#add-tester button").click()`, name))
	b.run(`document.querySelector("#files button").click()`)
	path := filepath.Join(dir, "wsxd.toml")
	waitFor(b.t, "the saved file", func() bool { info, err := os.Stat(path); return err == nil && info.Size() > 0 })
	return path
}

// dropFromDisk drops files and folders as a file manager does.
func (b *browserTab) dropFromDisk(path string) {
	for _, step := range []string{"dragEnter", "dragOver", "drop"} {
		b.call("Input.dispatchDragEvent", `{"type":%q,"x":200,"y":150,"data":{"items":[],"files":[%q],"dragOperationsMask":1}}`, step, path)
	}
}

// watchedProxy serves a hub under a prefix, and keeps all that is sent to it over HTTP.
func watchedProxy(t *testing.T, h *bundleHub) (address string, sent *output) {
	target, _ := url.Parse(h.url)
	sent = new(output)
	behind := http.StripPrefix("/wsxd", httputil.NewSingleHostReverseProxy(target))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(sent, r.URL, r.Header)
		r.Body = io.NopCloser(io.TeeReader(r.Body, sent))
		behind.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL + "/wsxd", sent
}

func TestTwoTestersPlayWithThePagesFiles(t *testing.T) {
	testenv.Long(t)
	for name, flags := range map[string][]string{"relayed": nil, "direct": {"--relay-listen", "off"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startBundleHub(t, flags...)
			address, sent := watchedProxy(t, h)
			tab := openBrowserTab(t)
			tab.signIn(address+"/testers", bundleHubAdmin, "No testers yet")
			if name == "direct" {
				tab.run(`secret.value = 'typed "quoted" \\ $& ö by-the-admin'`)
			}
			secret := tab.run("secret.value")
			tab.until("A tester needs a name", `document.querySelector("[name=name]").value = " "; document.querySelector("#add-tester button").click()`)
			first := tab.session
			target := tab.call("Target.createTarget", `{"url":%q,"background":true}`, address+"/testers").TargetID
			second := tab.call("Target.attachToTarget", `{"flatten":true,"targetId":%q}`, target).SessionID
			tab.session = second
			tab.until("Secret", "")
			tab.session = first
			files := []string{tab.addTester("qa-1")}
			tab.session = second
			waitFor(t, "the same secret in the other tab", func() bool { return tab.run("secret.value") == secret })
			tab.session = first
			tab.until("token 1", `document.body.replaceChildren(); location.reload()`)
			files = append(files, tab.addTester("qa-2"))

			var testers []*sidecar
			for _, file := range files {
				content, _ := os.ReadFile(file)
				mustContain(t, string(content), fmt.Sprintf("secret = %q", secret), address)
				testers = append(testers, startSidecar(t, "--config", file))
			}
			waitLinked(testers...)
			if link := testers[0].status().Peers[0].Link; link.Relayed != (name == "relayed") {
				t.Errorf("the link is %+v", link)
			}
			played := uint64(0)
			play := func(bug, build string) {
				played++
				match := []string{"--players", "2", "--speed", "0", "--ticks", "200", "--match", fmt.Sprint("match-", played), "--build", build}
				games := []*process{testers[0].startSampleGame(match...), testers[1].startSampleGame(append(match, "--player", "1", "--bug", bug)...)}
				for i, s := range testers {
					games[i].mustExit(0)
					s.waitStatus("its upload", func(now *status.Status) bool { return now.Uploads.Uploaded == played })
				}
			}
			play("stale-value", "1.9")
			if name == "relayed" {
				tab.triage(address, play)
			}
			tab.until("2 of 2 bundles", fmt.Sprintf("location = %q", address+"/incidents/"+h.incidents()[0].ID))
			if seen := sent.String(); !strings.Contains(seen, "name=qa-2") || strings.Contains(seen, secret[len(secret)-12:]) {
				t.Error("the secret went to the hub, or the forms were not seen")
			}

			const revoke = `confirm = () => true; document.querySelector("#tokens button").click()`
			tab.until("token 2", fmt.Sprintf("location = %q", address+"/testers"))
			tab.call("Network.clearBrowserCookies", "{}")
			tab.until("nothing was changed", revoke)
			tab.until("token 2", fmt.Sprintf("token.value = %q; token.form.submit()", bundleHubAdmin))
			tab.until("Revoked", revoke)
			if rows := tab.run(`document.querySelectorAll("#tokens tbody tr").length`); rows != "2" || len(tab.complaints) > 0 {
				t.Errorf("there are %s tokens; Chromium complains of %q", rows, tab.complaints)
			}
		})
	}
}

func TestANewHubsFirstStepsWork(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "the studio's hub")
	server := startWsxd(t, "hub", "--listen", "127.0.0.1:0", "--dir", dir)
	waitFor(t, "the hub", func() bool { return strings.HasSuffix(server.stdout.String(), "\n") })
	token, _ := hub.ReadAdminToken(dir)
	tab := openBrowserTab(t)
	tab.signIn(strings.Fields(server.stdout.String())[3], token, "No desyncs yet")

	shell := exec.Command(testenv.Program(t, "sh"), "-c", `wsxd() { "$0" "$@"; }; `+tab.run(`document.querySelector("pre").innerText`), wsxdBinary(t))
	shell.Dir = t.TempDir()
	startProcess(t, shell).mustExit(0)
	config, _ := os.ReadFile(filepath.Join(shell.Dir, "wsxd.toml"))
	mustContain(t, string(config), "lobby = 'playtest'", "hub-token = 'wsxd_")

	folder := t.TempDir()
	tab.dropFromDisk(writeHubFile(t, folder, "photo.zip.png", []byte("\x89PNG\r\n\x1a\n")))
	tab.until("This is a picture", "")
	tab.dropFromDisk(folder)
	tab.until("This folder has no zip", "")
	writeHubFile(t, folder, "deeper/A.ZIP", hubtest.Desync{Field: "gold"}.Bundles(t)[0])
	tab.dropFromDisk(folder)
	tab.until("gold", "")
	mustContain(t, tab.run("uploads.innerText"), "A.ZIP", "Stored")
}

func TestAFileWithoutALobbyIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	h := startBundleHub(t)
	s := startSidecar(t, "--config", h.testerConfig("qa"))
	s.startSampleGame("--speed", "0", "--ticks", "50")
	s.waitStatus("the cause", func(now *status.Status) bool { return strings.Contains(now.Summary, "no lobby is named") })
}

func TestOneOfATestersTokensIsRevoked(t *testing.T) {
	t.Parallel()
	h := startBundleHub(t)
	for _, name := range []string{"qa", "qa", "other"} {
		h.token(name)
	}
	h.manage(2, "revoke", "qa", "--id", "3")
	mustContain(t, h.manage(0, "revoke", "qa", "--id", "2"), "Token 2 of qa")
	if list := h.manage(0, "testers", "--json"); strings.Count(list, `"revoked"`) != 1 {
		t.Error(list)
	}
}
