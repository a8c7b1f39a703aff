package logbook

import (
	"bytes"
	"time"

	"github.com/wsxd/wsxd/internal/lazy"
)

var (
	dateAndTime = lazy.Regexp(`(\d{4})[-./](\d\d)[-./](\d\d)[T _-](\d\d)[:.](\d\d)[:.](\d\d)`)
	timeOfDay   = lazy.Regexp(`^\W{0,2}(\d\d):(\d\d):(\d\d)`)
)

// lastMinutes drops the lines that are stamped more than the window before the
// last stamped one. Measuring from there needs neither the log's zone nor its clock.
func lastMinutes(text []byte) []byte {
	var newest time.Time
	keepFrom, lines, stamped := len(text), 0, 0
	for start := len(text); start > 0; {
		end := start
		start = bytes.LastIndexByte(text[:end-1], '\n') + 1
		lines++
		at, found := stampOf(text[start:end])
		if !found {
			continue
		}
		if stamped++; stamped == 1 {
			newest = at
		}
		// Where few lines have a stamp, it is more likely a date that the game mentions.
		if age(at, newest) > window && 4*stamped >= lines {
			return text[keepFrom:]
		}
		keepFrom = start
	}
	return text
}

// stampOf reads the time at the start of a line. Without a date, it is in the year 0.
func stampOf(line []byte) (time.Time, bool) {
	line = line[:min(len(line), 32)]
	layout, found := "20060102150405", dateAndTime.Get().FindSubmatch(line)
	if found == nil {
		layout, found = "150405", timeOfDay.Get().FindSubmatch(line)
	}
	if found == nil {
		return time.Time{}, false
	}
	at, err := time.Parse(layout, string(bytes.Join(found[1:], nil)))
	return at, err == nil
}

func age(at, newest time.Time) time.Duration {
	const day = 24 * time.Hour
	if at.Year() != 0 && newest.Year() != 0 {
		return newest.Sub(at)
	}
	sinceMidnight := func(t time.Time) time.Duration { return t.Sub(t.Truncate(day)) }
	// Threads log slightly out of order, which must not look like almost a day.
	return (sinceMidnight(newest)-sinceMidnight(at)+day+window)%day - window
}
