package view

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html"
	"html/template"
	"io"
	"strings"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/lazy"
)

var (
	// Script draws a Timeline in the element "timeline": the one at its data-source, or else the one in the page.
	//go:embed timeline.js
	Script string
	// Style styles that element alone, with the colours of the page around it.
	//go:embed timeline.css
	Style string
	//go:embed page.css
	pageStyle string
	//go:embed page.html
	pageText string
)

// Policy lets the page run its own script and style, and load nothing.
func Policy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n"))) // as a browser reads it
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; script-src " + hash(Script) + "; style-src " + hash(pageStyle+Style) + "; img-src data:; base-uri 'none'; form-action 'none'"
}

var backticked = lazy.Regexp("(^| )`([^`]+)`")

// WithCode escapes a lead's advice, and sets what it has between backticks as code.
func WithCode(advice string) template.HTML {
	return template.HTML(backticked.Get().ReplaceAllString(html.EscapeString(advice), "$1<code>$2</code>")) //nolint:gosec // it is escaped
}

// WritePage writes the findings and the timeline as one self-contained file.
func (s *Source) WritePage(w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{"line": line, "withCode": WithCode}).Parse(pageText)
	if err != nil {
		return err
	}
	t := s.Timeline()
	return page.Execute(w, struct {
		Report   *bundle.Report
		Found    Findings
		Absent   []bundle.Absence
		Policy   string
		Timeline *Timeline
		States   []byte
		Script   template.JS
		Style    template.CSS
	}{s.file.Report, s.Findings, s.absent, Policy(), t, t.States, template.JS(Script), template.CSS(pageStyle + Style)}) //nolint:gosec // our own files
}
