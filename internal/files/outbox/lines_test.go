package outbox

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/matchline"
)

func lineHub(address, token string) Hub {
	parsed, _ := url.Parse(address)
	return HubAt(parsed, token)
}

func TestALineOfFormat1OpensAndGoesOnlyToItsHub(t *testing.T) {
	folder := Lines("testdata/lines-1")
	for hub, want := range map[Hub]int{
		lineHub("https://hub.example.com", "token"):        1,
		lineHub("https://hub.example.com", "a new token"):  1,
		lineHub("https://hub.example.com/prefix", "token"): 1,
		lineHub("https://hub.example.com/other", "theirs"): 0,
		lineHub("https://other.example.com", "token"):      0,
		{}: 0,
	} {
		if got := folder.For(hub); len(got) != want {
			t.Fatalf("%v gets %q", hub, got)
		}
	}
	got, err := folder.Read(folder.For(lineHub("https://hub.example.com", "token"))[0])
	want := WaitingLine{time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), matchline.Line{
		Tags: []matchline.Tag{0xa1, 0xfedcba9876543210}, Game: "arena", Builds: []string{"1.2", "1.1"}, Outcome: matchline.Desync,
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLinesAreBoundedInNumberAndAge(t *testing.T) {
	dir := t.TempDir()
	for i := range MaxLines + 2 {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("a-b-%d.json", i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if tooMany, tooOld := Lines(dir).Prune(time.Now(), nil), Lines(dir).Prune(time.Now().Add(matchline.MaxAge+time.Hour), nil); tooMany != 2 || tooOld != MaxLines {
		t.Errorf("%d were too many, and then %d too old", tooMany, tooOld)
	}
}

func FuzzLineFile(f *testing.F) {
	fixtures, _ := filepath.Glob("testdata/lines-1/*")
	fixture, _ := os.ReadFile(fixtures[0])
	f.Add(string(fixture))
	f.Add(strings.Replace(string(fixture), `"format":1`, `"format":2`, 1))
	f.Add(string(fixture[:40]))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(filepath.Join(dir, "line"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		line, err := Lines(dir).Read("line")
		if err != nil {
			return
		}
		if strings.HasPrefix(content, `{"format":2,"began"`) && strings.Count(strings.ToLower(content), "format") == 1 {
			t.Error("a newer format was read")
		}
		name, err := Lines(dir).Write(line, Hub{})
		defer Lines(dir).Remove(name)
		if again, unread := Lines(dir).Read(name); err == nil && (unread != nil || !reflect.DeepEqual(again.Line, line.Line)) {
			t.Errorf("%+v came back as %+v, %v", line, again, unread)
		}
	})
}
