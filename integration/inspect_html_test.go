package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/internal/timeline"
)

func TestTimelinePageInChromium(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	state := func(gold int) []byte {
		var units strings.Builder
		for id := range 3000 {
			fmt.Fprintf(&units, `{"id":%d,"note":"a \"],{ b"},`, id)
		}
		return fmt.Appendf(nil, `{"units":[%s{"id":3000,"seed":9007199254740993,"</script><i>":%d}],"wide":1844674407370955000%[2]d}`, units.String(), gold)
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
	mustContain(t, tab.run("document.body.innerText"), "seed: 9007199254740993", "Tick 40: 2 differing fields", "45 · Side A: the game's own check failed", "</script><i>: 6", "Side B: 7")
	if got := tab.run(`[document.querySelectorAll("i").length, document.querySelectorAll("path").length, document.querySelectorAll(".tree details").length < 100].join()`); got != "0,2,true" {
		t.Errorf("elements from the bundle, curves, and whether the tree is lazy: %s", got)
	}
	heights := `{ const menu = document.querySelector("[aria-label=Field]"), first = menu.selectedIndex; menu.value = "wide"; menu.onchange();
		const ends = [...document.querySelectorAll("path")].map(p => Math.round(p.getPointAtLength(1e9).y)); menu.selectedIndex = first; ends.join() }`
	if got := tab.run(heights); got != "95,20" {
		t.Errorf("two 64-bit neighbours are plotted at the heights %s", got)
	}
	tab.until("State at tick 39: Side A", `[...document.querySelectorAll("button")].find(b => b.textContent == "Back").click()`)
	mustContain(t, tab.run("document.body.innerText"), "Tick 39: Not compared", "Side B: not kept", "Side A: 5")
	if len(tab.complaints) > 0 {
		t.Error(tab.complaints)
	}
}

func TestTheTreeFollowsTheTickInChromium(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	// Units come and go and values change their length, so that the patches seek both ways.
	side := func(id uint64, strays int) bundle.Side {
		var past timeline.List
		for tick := 1; tick <= 20; tick++ {
			var units strings.Builder
			for n := range 300 {
				fmt.Fprintf(&units, `{"id":%d,"name":"Åsa %d"},`, (n+tick*70)%300, (n+tick*70)%300*7919)
			}
			past = append(past, model.Moment{
				Tick: uint32(tick), Watch: fmt.Appendf(nil, `{"fuse":%d}`, tick),
				Detail: fmt.Appendf(nil, `{"units":[%s{}],"deep":{"gold":%d}}`, units.String(), tick*tick*tick+strays*max(0, tick-9)),
			})
		}
		return bundle.Side{ID: id, Hashes: &bundle.Hashes{Engine: id}, Detail: past[19].Detail, History: &timeline.History{Kept: past}}
	}
	dir := t.TempDir()
	theirs := side(1002, 1)
	theirs.History.Search = &model.Search{First: new(uint32(10)), LastEqual: new(uint32(9)), Proven: true}
	zip, _, err := bundle.Write(dir, bundle.Evidence{Tick: 20, Exact: true, Local: side(1001, 0), Members: []bundle.Member{{Differs: true, Side: theirs}}})
	if err != nil {
		t.Fatal(err)
	}
	page := filepath.Join(dir, "desync.html")
	runWsxd(t, 0, "inspect", zip, "--html", page)
	tab := openBrowserTab(t)
	tab.call("Page.navigate", `{"url":%q}`, "file://"+filepath.ToSlash(page))
	tab.until("State at tick 20", "")
	for _, tick := range []int{13, 14, 11} {
		tab.until(fmt.Sprint("State at tick ", tick), fmt.Sprintf(`{ const s = document.querySelector("input"); s.value = %d; s.oninput() }`, tick-1))
		gold := tick * tick * tick
		mustContain(t, tab.run(`document.querySelector(".tree").innerText`), fmt.Sprint("gold: ", gold), fmt.Sprint("Side B: ", gold+tick-9), fmt.Sprint("fuse: ", tick), "Åsa")
	}
	tab.until("State at tick 11: Side B", `{ const s = document.querySelector("[aria-label=Side]"); s.selectedIndex = 1; s.onchange() }`)
	mustContain(t, tab.run(`document.querySelector(".tree").innerText`), "gold: 1333", "Side A: 1331")
	if len(tab.complaints) > 0 {
		t.Error(tab.complaints)
	}
}

func TestARecordingAddsTheLaterCheckToThePage(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dir := t.TempDir()
	runWsxd(t, 0, "demo", "--dir", dir)
	zips, _ := filepath.Glob(filepath.Join(dir, "bundles", "*.zip"))
	recordings, _ := filepath.Glob(filepath.Join(dir, "recordings", "*.wsr"))
	page := filepath.Join(dir, "desync.html")
	runWsxd(t, 0, append([]string{"inspect", "--html", page, zips[0]}, recordings...)...)
	text, _ := os.ReadFile(page)
	mustContain(t, string(text), "Suspect: first failed at tick 150, 30 ticks after", "Majority: never failed in its recording")
	runWsxd(t, 2, "inspect", "--html", page, recordings[0])
	runWsxd(t, 2, "inspect", "--html", page, "../bundle/testdata/format1.zip", recordings[0])
}

func TestTheLivePageLinksToEveryTimelineAlsoAfterARestart(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s, tab := startDev(t), openBrowserTab(t)
	match := []string{"--speed", "4", "--ticks", "1000000"}
	s.startSampleGame(match...)
	s.startSampleGame(append(match, "--player", "1", "--bug", "stale-value")...)
	s.waitStatus("both bundles", func(now *status.Status) bool { return now.Totals.Bundles == 2 })
	tab.call("Emulation.setDeviceMetricsOverride", `{"width":390,"height":800,"deviceScaleFactor":1,"mobile":false}`)
	const open = `document.querySelector(%q).click()`
	for _, link := range []string{"#finding a", "#earlier a"} {
		tab.until("Step through it", fmt.Sprintf("location = %q", "http://"+s.address.HTTP))
		mustContain(t, tab.run("document.body.innerText"), "As game-1 sees it: ", "As game-2 sees it: ")
		if tab.run(fmt.Sprintf(`document.querySelector(%q).getBoundingClientRect().right < innerWidth`, link)) != "true" {
			t.Errorf("%s is out of sight", link)
		}
		tab.until("State at tick 120", fmt.Sprintf(open, link))
	}
	s.interrupt()

	again := startDev(t, "--dir", s.dir)
	tab.until("-t120.zip", fmt.Sprintf("location = %q", "http://"+again.address.HTTP))
	tab.until("State at tick 120", fmt.Sprintf(open, "#stored a"))
	if len(tab.complaints) > 0 {
		t.Error(tab.complaints)
	}
}
