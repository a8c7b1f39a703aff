package outbox

import (
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
)

func hubAt(address, token string) Hub {
	parsed, _ := url.Parse(address)
	return HubAt(parsed, token)
}

func evidenceOf(game, source string) bundle.Evidence {
	return bundle.Evidence{Game: game, Source: source, At: time.Unix(1_800_000_000, 0)}
}

func newBox(t *testing.T) Box { return Box(filepath.Join(t.TempDir(), "bundles")) }

func write(t *testing.T, box Box, to Hub) string {
	path, _, err := box.Write(evidenceOf("chess", bundle.SourcePeer), to)
	if err != nil {
		t.Error(err)
	}
	return filepath.Base(path)
}

func TestABundleBelongsToItsHubAlone(t *testing.T) {
	box, ours := newBox(t), hubAt("https://a.example/wsxd", "one")
	bound, private := write(t, box, ours), write(t, box, Hub{})
	for hub, want := range map[Hub]bool{
		ours: true, hubAt("https://a.example/wsxd", "renewed"): true, hubAt("https://a.example/corrected", "one"): true,
		hubAt("https://a.example/neighbour", "two"): false, hubAt("https://b.example/wsxd", "one"): false, {}: false,
	} {
		if box.Belongs(bound, hub, "chess") != want || box.Belongs(private, hub, "chess") {
			t.Errorf("wrong for %+v", hub)
		}
	}
	// 0.1.0 sends whatever has no such file.
	if _, err := os.Stat(box.mark(private, sentSuffix)); err != nil || box.Sent(private) {
		t.Errorf("%v, sent: %v", err, box.Sent(private))
	}
}

func TestAnUnboundBundleGoesOnlyWithItsGame(t *testing.T) {
	box, hub := newBox(t), hubAt("https://a.example", "one")
	for _, c := range []struct {
		of, source, playing string
		want                bool
	}{
		{"chess", bundle.SourcePeer, "chess", true}, {"chess", bundle.SourcePeer, "go", false},
		{"chess", bundle.SourceReplay, "chess", false}, {"", bundle.SourcePeer, "", false},
	} {
		path, _, err := bundle.Write(string(box), evidenceOf(c.of, c.source))
		if err != nil || box.Belongs(filepath.Base(path), hub, c.playing) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestABundleWhoseBindingFoundNoRoomGoesNowhere(t *testing.T) {
	box := newBox(t)
	name := write(t, box, Hub{})
	os.Remove(box.mark(name, forSuffix))
	if box.Belongs(name, hubAt("https://a.example", "one"), "chess") {
		t.Error("it passes for one of 0.1.0")
	}
}

func TestWritersOfOneNameKeepTheirOwnHubs(t *testing.T) {
	box := newBox(t)
	var writers sync.WaitGroup
	for _, host := range []string{"a", "b", "c", "d"} {
		writers.Go(func() {
			if hub := hubAt("https://"+host, host); !box.Belongs(write(t, box, hub), hub, "") {
				t.Errorf("%s lost its bundle", host)
			}
		})
	}
	writers.Wait()
	if entries, _ := os.ReadDir(string(box)); len(entries) != 4 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestMarksOutliveTheirBundleOnlyWhileItMayBeComing(t *testing.T) {
	box := newBox(t)
	name := write(t, box, Hub{})
	os.Remove(filepath.Join(string(box), name))
	for _, want := range []int{2, 0} {
		box.Tidy()
		marks, _ := filepath.Glob(box.mark("*", ""))
		if len(marks) != want {
			t.Errorf("want %d marks, got %v", want, marks)
		}
		for _, mark := range marks {
			_ = os.Chtimes(mark, time.Time{}, time.Now().Add(-2*marksWait))
		}
	}
}
