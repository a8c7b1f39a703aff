package logbook

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func appendTo(t testing.TB, path, text string) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, _ = file.WriteString(text)
}

func wantText(t *testing.T, log Log, want string) {
	t.Helper()
	if string(log.Text) != want {
		t.Errorf("%s is %.200q (%s), want %q", log.Name, log.Text, log.Absent, want)
	}
}

func TestRecentIsTheLastTwoMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "Game.log")
		book := Open(Config{LogFiles: []string{path}})
		defer book.Close()
		for _, text := range []string{"old\n", "middle\n", "new\n"} {
			time.Sleep(70 * time.Second)
			book.GameLine(text)
			appendTo(t, path, text)
		}
		logs := book.Recent(time.Now())
		wantText(t, logs[0], "middle\nnew\n")
		wantText(t, logs[2], "middle\nnew\n")
		if logs[1].Absent == "" || logs[2].Name != "Game-2.log" {
			t.Errorf("got %+v", logs)
		}
	})
}

func TestAJumpInALogsStampsDropsNoRecentLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "own.log")
		appendTo(t, path, "[2020-01-01 09:00:00] earlier\n")
		book := Open(Config{LogFiles: []string{path}})
		defer book.Close()
		lines := []string{"[2020-01-01 22:00:00] before the night\n", "[2020-01-02 06:00:00] after it\n"}
		for _, line := range lines {
			time.Sleep(time.Second)
			appendTo(t, path, line)
		}
		wantText(t, book.Recent(time.Now())[2], strings.Join(lines, ""))
	})
}

func TestLogsWaitUntilTheirNamesAreSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		book := Open(Config{Dir: dir})
		defer book.Close()
		synctest.Wait()
		appendTo(t, keyPath(book.folder), "damaged")
		book.AddSecret("open-sesame")
		book.NoteMember(7, "otter")
		book.GameLine("otter joined")
		for _, want := range []string{"", "otter joined\n"} {
			time.Sleep(3 * flushEvery / 2)
			synctest.Wait()
			launch, err := Last(dir)
			if err != nil || launch.Outdated != (want == "") || launch.Outdated == slices.Contains(launch.Players, "otter") {
				t.Fatalf("got %+v, %v", launch, err)
			}
			wantText(t, launch.Logs()[0], want)
			os.Remove(keyPath(book.folder))
		}
	})
}

func TestSecretsGoHoweverTheOutputIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		book := Open(Config{Secrets: []string{"hunter-two", "ab"}})
		defer book.Close()
		out, rest := book.Game(), "key=hunter-two\r\n\x1b[32mab\x1b[0m about caf\xe9\nw\x00i\x00d\x00e\x00\nkey=hunter-t"
		for rest != "" {
			n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
			_, _ = io.WriteString(out, rest[:n])
			rest = rest[n:]
		}
		if got := string(book.Recent(time.Now())[0].Text); got != "key=%SECRET%\n%SECRET% about caf\ufffd\n"+unreadableLine {
			t.Fatalf("got %q", got)
		}
	})
}

func TestSessionStaysJSON(t *testing.T) {
	book := Open(Config{Secrets: []string{"123456", `a"b\c d`}})
	defer book.Close()
	_, _ = io.WriteString(book.Session(), `{"tick":123456,"a":"is 123456","b":"a\"b\\c d"}`+"\n")
	wantText(t, book.Recent(time.Now())[1], `{"tick":123456,"a":"is %SECRET%","b":"%SECRET%"}`+"\n")
}

func TestFloodStaysBoundedInWholeLines(t *testing.T) {
	book := Open(Config{})
	defer book.Close()
	out, row := book.Game(), strings.Repeat("x", 999)+"\n"
	_, _ = io.WriteString(out, strings.Repeat(row, 5000)+strings.Repeat("y", maxLine)+"\n")
	log := book.Recent(time.Now())[0]
	if len(log.Text) > maxText || !bytes.HasPrefix(log.Text, []byte(row)) || !bytes.HasSuffix(log.Text, []byte("left out\"}\n")) || log.Absent != cutForLength {
		t.Errorf("got %d bytes, %q", len(log.Text), log.Absent)
	}
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func TestLogFiles(t *testing.T) {
	const text = "första raden\nsecond line\n"
	mentions := "built 2020-01-01 10:00:00\n" + strings.Repeat(text, 5) + "saved 2021-01-01 10:00:00\n"
	for name, c := range map[string]struct{ content, rotated, want, absent string }{
		"BOM and CRLF":         {content: "\ufeffförsta raden\r\nsecond line\r\n", want: text},
		"UTF-16LE":             {content: utf16(unicode.LittleEndian, unicode.UseBOM, text), want: text},
		"UTF-16BE":             {content: utf16(unicode.BigEndian, unicode.UseBOM, text), want: text},
		"UTF-16BE, no BOM":     {content: utf16(unicode.BigEndian, unicode.IgnoreBOM, text), want: unreadableLine + unreadableLine},
		"Windows-1252":         {content: "f\xf6rsta raden\rsecond line\r", want: "f\ufffdrsta raden\nsecond line\n"},
		"BOM and a stray byte": {content: "\ufeffcaf\xe9\n", want: "caf\ufffd\n"},
		"rotated":              {rotated: "första raden\n", content: "second line\n", want: text},
		"dated":                {content: "[2020-01-01 10:00:00] a\n  more\n[2020-01-01 10:04:00] b\n[2020.01.01-10.05.00:123] c\nd\n", want: "[2020-01-01 10:04:00] b\n[2020.01.01-10.05.00:123] c\nd\n"},
		"past midnight":        {content: "[23:50:00] a\n[23:59:30] b\n[00:00:11] c\n[00:00:10] d\n", want: "[23:59:30] b\n[00:00:11] c\n[00:00:10] d\n"},
		"dates in passing":     {content: mentions, want: mentions},
		"unfinished":           {content: text + "lost the peer 203.0.11", want: text + "lost the peer <cut off>\n"},
		"one enormous line":    {content: strings.Repeat("x", maxText+9), absent: "no whole line"},
		"missing":              {absent: "does not exist"},
		"rotated, none anew":   {rotated: text, want: text},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "x.log")
			for file, content := range map[string]string{path: c.content, path + ".1": c.rotated} {
				if content != "" {
					appendTo(t, file, content)
				}
			}
			log := (&watchedFile{LogFile: LogFile{Path: path}}).recent(time.Now())
			wantText(t, log, c.want)
			if !strings.Contains(log.Absent, c.absent) || c.absent == "" && log.Absent != "" {
				t.Errorf("absent: %q", log.Absent)
			}
		})
	}
	if log := readEnd(LogFile{Path: os.DevNull}); !strings.Contains(log.Absent, "not a regular file") {
		t.Errorf("a device gave %+v", log)
	}
}

func TestTheSavedCopyOfALogHoldsNoHalfOfAPassphrase(t *testing.T) {
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "x.log")
	appendTo(t, path, "joining with correct horse bat")
	book := Open(Config{Dir: dir, Secrets: []string{"correct horse battery"}, LogFiles: []string{path}})
	book.Close()
	if saved, err := os.ReadFile(savedCopy(book.folder, "x.log")); string(saved) != "joining with %SECRET%<cut off>\n" {
		t.Errorf("got %q, %v", saved, err)
	}
}

func TestASecretGoesInALegacyCodePageToo(t *testing.T) {
	book := Open(Config{Secrets: []string{"smörgåsbord-42"}})
	defer book.Close()
	_, _ = io.WriteString(book.Game(), "key=sm\xf6rg\xe5sbord-42\n")
	if got := string(book.Recent(time.Now())[0].Text); got != "key=%SECRET%\n" {
		t.Errorf("got %q", got)
	}
}

func TestAWordCutInsideAUnitOfUTF16Goes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.log")
	appendTo(t, path, utf16(unicode.LittleEndian, unicode.UseBOM, "whole\npeer 765611980")+"0")
	if text, _, err := readLines(path, 0, maxText); string(text) != "whole\npeer <cut off>\n" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestNoLimitCutsALine(t *testing.T) {
	const row = "peer 76561198000000042 at 203.0.113.77\n"
	rows := strings.Repeat(row, 3)
	for content, unit := range map[string]int{
		rows: 1, "\ufeff" + rows: 1, "\n\n" + rows: 1,
		utf16(unicode.LittleEndian, unicode.UseBOM, rows): 2, utf16(unicode.BigEndian, unicode.UseBOM, rows): 2,
	} {
		path := filepath.Join(t.TempDir(), "x.log")
		appendTo(t, path, content)
		for limit := range len(content) {
			text, _, err := readLines(path, 0, int64(limit))
			text = bytes.TrimLeft(text, "\n")
			if rows := bytes.Count(text, []byte("\n")); err != nil || string(text) != strings.Repeat(row, rows) || rows < limit/len(row)/unit {
				t.Fatalf("the last %d bytes gave %q, %v", limit, text, err)
			}
		}
	}
}

func TestLastLaunchHoldsWhatWasNoted(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "own.txt")
	for i := range 2 {
		book := Open(Config{Dir: dir, LogFiles: []string{path}})
		book.AddSecret("open-sesame")
		book.NoteBundle(filepath.Join(dir, "bundles", fmt.Sprint(i, ".zip")))
		book.NoteMember(7, "otter")
		book.NoteMember(7, "")
		fmt.Fprint(book.Game(), "run ", i, " open-sesame\n")
		appendTo(t, path, "open-sesame\n")
		if book.Close(); book.Err() != nil {
			t.Fatal(book.Err())
		}
	}
	os.Remove(path)
	launch, err := Last(dir)
	if err != nil || !slices.Equal(launch.Bundles, []string{"1.zip"}) || len(launch.MemberIDs) != 1 || len(launch.Players) != 1 {
		t.Fatalf("got %+v, %v", launch, err)
	}
	wantText(t, launch.Logs()[0], "run 1 %SECRET%\n")
	wantText(t, launch.Logs()[2], "%SECRET%\n%SECRET%\n")
	record, _ := os.ReadFile(filepath.Join(launch.folder, launchFile))
	if secrets, err := launch.Secrets(); err != nil || !slices.Equal(secrets, []string{"open-sesame"}) || bytes.Contains(record, []byte("sesame")) {
		t.Errorf("got %q, %v from %s", secrets, err, record)
	}
	os.Remove(keyPath(launch.folder))
	if _, err := launch.Secrets(); err == nil {
		t.Error("without the key there seem to be no secrets")
	}
}

func TestTheLastLaunchIsFoundAfterTheClockWasPutBack(t *testing.T) {
	dir := t.TempDir()
	for i, hour := range []int{1, 9, 5, 2, 7, 10, 3} {
		synctest.Test(t, func(*testing.T) { // Each starts the clock anew.
			time.Sleep(time.Duration(hour) * time.Hour)
			book := Open(Config{Dir: dir})
			book.GameLine(fmt.Sprint(i))
			book.Close()
		})
		launch, err := Last(dir)
		if err != nil {
			t.Fatal(err)
		}
		wantText(t, launch.Logs()[0], fmt.Sprintln(i))
		if i > 0 { // An old launch that is damaged is in nobody's way.
			first, _ := filepath.Glob(filepath.Join(dir, "logs", "20000101-01*", launchFile))
			appendTo(t, first[0], "junk")
		}
	}
}

func TestAnEarlierRunsLogIsNotRecentAfterTheClockWasPutBack(t *testing.T) {
	dir := t.TempDir()
	appendTo(t, filepath.Join(dir, "Player-prev.log"), "earlier\n")
	appendTo(t, filepath.Join(dir, "Player.log"), "now\n")
	book := Open(Config{LogFiles: []string{filepath.Join(dir, "Player.log")}})
	defer book.Close()
	wantText(t, book.Recent(time.Now())[2], "earlier\nnow\n")
	wantText(t, book.Recent(time.Now().Add(-time.Hour))[2], "now\n")
}

func TestUnusableFolderLeavesMemory(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	appendTo(t, file, "x")
	book := Open(Config{Dir: file})
	defer book.Close()
	book.GameLine("still here")
	wantText(t, book.Recent(time.Now())[0], "still here\n")
	if book.Err() == nil {
		t.Error("the trouble was not reported")
	}
}

func TestFormatOneOpens(t *testing.T) {
	launch, err := Last("testdata/v1")
	if err != nil || launch.MemberIDs[0] != 9000000000000000001 || len(launch.Recordings) != 1 {
		t.Fatalf("got %+v, %v", launch, err)
	}
	wantText(t, launch.Logs()[1], `{"level":"info","msg":"started"}`+"\n")
}

func FuzzLogFile(f *testing.F) {
	f.Add([]byte("2020-01-01 10:00:00 a\n2020-01-01 11:00:00 b"), uint8(30))
	f.Add([]byte("\xff\xfea\x00\n\x00b"), uint8(3))
	path := filepath.Join(f.TempDir(), "x.log")
	f.Fuzz(func(t *testing.T, content []byte, limit uint8) {
		_ = os.WriteFile(path, content, 0o600)
		text, _, err := readLines(path, 0, int64(limit))
		if text = lastMinutes(text); err != nil || !utf8.Valid(text) || len(text) > 0 && text[len(text)-1] != '\n' {
			t.Fatalf("got %q, %v", text, err)
		}
	})
}
