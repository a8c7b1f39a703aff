package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestTimelinePageInChromium(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	state := func(gold int) []byte {
		var units strings.Builder
		for id := range 3000 {
			fmt.Fprintf(&units, `{"id":%d,"note":"a \"],{ b"},`, id)
		}
		return fmt.Appendf(nil, `{"units":[%s{"id":3000,"seed":9007199254740993,"</script><i>":%d}]}`, units.String(), gold)
	}
	dir := t.TempDir()
	zip, _, err := bundle.Write(dir, bundle.Evidence{
		Tick: 40, Exact: true, LastAgreedTick: new(uint32(39)), Agreed: state(5), Game: "<i>game",
		Checks:  []bundle.Check{{Tick: 45}},
		Local:   bundle.Side{ID: 1001, Hashes: &bundle.Hashes{Engine: 1}, Detail: state(6)},
		Members: []bundle.Member{{Differs: true, Side: bundle.Side{ID: 1002, Hashes: &bundle.Hashes{Engine: 2}, Detail: state(7)}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	page := filepath.Join(dir, "desync.html")
	runWsxd(t, 2, "inspect", zip, "--html", zip)
	runWsxd(t, 0, "inspect", zip, "--html", page)
	if text, _ := os.ReadFile(page); strings.Contains(string(text), dir) {
		t.Error("the page names the folder of its bundle")
	}

	tab := openBrowserTab(t)
	tab.call("Emulation.setDeviceMetricsOverride", `{"width":390,"height":800,"deviceScaleFactor":1,"mobile":false}`)
	tab.call("Page.navigate", `{"url":%q}`, "file://"+filepath.ToSlash(page))
	tab.until("id: 3000", "")
	mustContain(t, tab.run("document.body.innerText"), "seed: 9007199254740993", "Tick 40: 1 differing field", "45 · One side: the game's own check failed", "</script><i>: 6", "The other side: 7")
	if got := tab.run(`[document.querySelectorAll("i").length, document.querySelectorAll("path").length, document.querySelectorAll(".tree details").length < 100].join()`); got != "0,2,true" {
		t.Errorf("elements from the bundle, curves, and whether the tree is lazy: %s", got)
	}
	tab.until("One side: 5", `[...document.querySelectorAll("button")].find(b => b.textContent == "Back").click()`)
	mustContain(t, tab.run("document.body.innerText"), "Tick 39: Not compared", "The other side: not kept")
	if len(tab.complaints) > 0 {
		t.Error(tab.complaints)
	}
}
