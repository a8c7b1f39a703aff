package web

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/plot"
	"github.com/wsxd/wsxd/internal/render/term"
)

func helpers() template.FuncMap {
	return template.FuncMap{
		"number":  number,
		"counted": counted,
		"ago":     ago,
		"stamp":   func(at time.Time) string { return at.UTC().Format("2 Jan 2006, 15:04 UTC") },
		"size":    func(bytes int64) string { return humanize.IBytes(uint64(bytes)) },
		"big":     humanize.Comma,
		// line is for whatever comes straight from a report, at any length and with any characters.
		"line":      func(text string) string { return term.Clip(term.Safe(text), 1000) },
		"join":      strings.Join,
		"sentence":  sentence,
		"noSuspect": render.NoSuspect,
		"path":      func(name string) string { return (&url.URL{Path: name}).EscapedPath() },
		"share":     func(part, whole int) string { return plot.Percent(float64(part), max(whole, 1)) },
	}
}

func number(n int) string { return humanize.Comma(int64(n)) }

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%s %ss", number(n), noun)
}

func ago(at time.Time) string {
	if time.Since(at) < time.Minute {
		return "just now"
	}
	return humanize.Time(at)
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}
