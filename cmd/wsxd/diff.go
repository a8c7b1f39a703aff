package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

type diffCmd struct {
	A  string `arg:"" help:"Our side: a state as JSON, text or bytes, or a bundle."`
	B  string `arg:"" help:"Their side: a state of the same kind, or another player's bundle of the same desync."`
	As string `help:"How to read the states: ${enum}." enum:"auto,json,text,bytes" default:"auto"`
	ignoreFlag
	Agreed     string  `help:"A state that both sides shared earlier, to show the last agreed value of each field or byte." placeholder:"FILE"`
	FieldTypes string  `help:"A JSON file like the fieldTypes of begin, which says how to show and read fields, or names ranges of bytes." placeholder:"FILE"`
	Epsilon    epsilon `help:"Floats closer than this are marked as drift. They still count as differences." default:"${epsilon}"`
	JSON       bool    `help:"Print JSON."`
}

// The verdicts are the JSON of diff. Each has equal, total and differences.
type stateVerdict struct {
	Equal bool `json:"equal"`
	*diff.Result
}

type textVerdict struct {
	Equal bool `json:"equal"`
	*diff.LineResult
}

type bytesVerdict struct {
	Equal bool `json:"equal"`
	*diff.ByteResult
}

type bundleVerdict struct {
	Equal bool `json:"equal"`
	Total int  `json:"total"`
	*bundle.Report
	Diff string `json:"diff"`
}

func (c *diffCmd) Run() error {
	ours, err := readInput(c.A)
	if err != nil {
		return err
	}
	theirs, err := readInput(c.B)
	if err != nil {
		return err
	}
	var agreed inputFile
	if c.Agreed != "" {
		if agreed, err = readInput(c.Agreed); err != nil {
			return err
		}
	}
	switch c.As {
	case "text":
		return c.diffText(ours.text(), theirs.text(), "")
	case "bytes":
		return c.diffBytes(ours, theirs, agreed)
	}
	for _, f := range []inputFile{ours, theirs} {
		if bytes.HasPrefix(f.raw, []byte(wsr.Magic)) {
			return fmt.Errorf("%s is a recording: use `wsxd compare`", f.path)
		}
	}
	switch {
	case ours.isZip() && theirs.isZip():
		return c.diffBundles()
	case ours.isZip() || theirs.isZip():
		return errors.New("one file is a bundle and the other a state: give two of a kind, or unzip the bundle and use its detail-local.json")
	case agreed.isZip():
		return errors.New("--agreed takes a state, not a bundle")
	}
	ourText, theirText := ours.text(), theirs.text()
	ourState, ourErr := strictJSON(ours.path, ourText)
	theirState, theirErr := strictJSON(theirs.path, theirText)
	switch {
	case ourErr == nil && theirErr == nil:
		return c.diffStates(ourState, theirState, agreed)
	case ourErr == nil || theirErr == nil || c.As == "json":
		return cmp.Or(ourErr, theirErr)
	case ours.isBinary(ourText) || theirs.isBinary(theirText):
		return c.diffBytes(ours, theirs, agreed)
	}
	var remark string
	if bytes.HasPrefix(bytes.TrimSpace(ourText), []byte("{")) {
		remark = "# compared as text, since neither file is valid JSON; `--as json` says why\n"
	}
	return c.diffText(ourText, theirText, remark)
}

// isZip goes by all four bytes of a zip's first record, since a text may start with "PK".
func (f inputFile) isZip() bool {
	return bytes.HasPrefix(f.raw, []byte("PK\x03\x04")) || bytes.HasPrefix(f.raw, []byte("PK\x05\x06"))
}

func strictJSON(path string, text []byte) ([]byte, error) {
	state, err := laxjson.Strict(text)
	if syntax, ok := errors.AsType[*laxjson.SyntaxError](err); ok {
		advice := "`--as text` compares lines"
		if holdsNULs(text) {
			advice = "it holds NULs: " + wideTextAdvice
		}
		line := 1 + bytes.Count(text[:min(syntax.Offset, len(text))], []byte("\n"))
		return nil, fmt.Errorf("%s is neither a bundle nor valid JSON: line %d: %w; %s", path, line, err, advice)
	}
	return state, err
}

// readFieldTypes reads the file of --field-types, if one is named.
func readFieldTypes(path string) (diff.FieldTypes, error) {
	if path == "" {
		return diff.FieldTypes{}, nil
	}
	file, err := readInput(path)
	if err != nil {
		return diff.FieldTypes{}, err
	}
	types, err := diff.ParseFieldTypes(file.text())
	if err != nil {
		return types, fmt.Errorf("%s: %w", path, err)
	}
	return types, nil
}

var errIgnoreNeedsText = errors.New("--ignore is for text: add `--as text` to compare these files by line")

const nextIfEqual = "if their hashes differ, the game hashes something that these states leave out."

func (c *diffCmd) diffText(ours, theirs []byte, remark string) error {
	ignore, err := c.patterns()
	if err := cmp.Or(err, checkLineEnds(c.A, ours), checkLineEnds(c.B, theirs)); err != nil {
		return err
	} else if c.Agreed != "" {
		return errors.New("--agreed is for JSON and bytes, and these files are text")
	} else if c.FieldTypes != "" {
		return errors.New("--field-types is for JSON and bytes, and these files are text")
	}
	result := diff.CompareLines(diff.Dump{Text: ours}, diff.Dump{Text: theirs}, ignore)
	next := "read the code that wrote the first of these lines. If a line may differ, leave it out with --ignore."
	if result.Lines == 0 {
		return errors.New("nothing to compare: every line is blank or ignored")
	} else if result.Total == 0 {
		next = nextIfEqual
	}
	return c.conclude(result.Total == 0, textVerdict{result.Total == 0, result}, result.Text()+remark+"# next: "+next+"\n")
}

func (c *diffCmd) diffBytes(ours, theirs, agreed inputFile) error {
	if len(c.Ignore) > 0 {
		return errIgnoreNeedsText
	}
	types, err := readFieldTypes(c.FieldTypes)
	if err != nil {
		return err
	}
	layout, err := types.Layout()
	if err != nil {
		return fmt.Errorf("%s: %w", c.FieldTypes, err)
	}
	result, next := diff.CompareBytes(ours.raw, theirs.raw, agreed.raw, layout), nextIfEqual
	if result.Total > 0 && result.Ranges[0].Name != "" {
		next = "break on writes to " + result.Where() + "."
	} else if result.Total > 0 {
		next = fmt.Sprintf("find what the game keeps at offset %#x, and break on writes to it.", result.Ranges[0].Offset)
	}
	text := result.Text()
	if c.As != "bytes" {
		text += "# compared as bytes, since a file is not plain text; `--as text` compares lines, and " + wideTextAdvice + "\n"
	}
	return c.conclude(result.Total == 0, bytesVerdict{result.Total == 0, result}, text+"# next: "+next+"\n")
}

func (c *diffCmd) diffStates(ours, theirs []byte, agreed inputFile) (err error) {
	if len(c.Ignore) > 0 {
		return errIgnoreNeedsText
	}
	options := diff.Options{Epsilon: float64(c.Epsilon)}
	if options.Types, err = readFieldTypes(c.FieldTypes); err != nil {
		return err
	}
	if c.Agreed != "" {
		if options.Agreed, err = strictJSON(agreed.path, agreed.text()); err != nil {
			return err
		}
	}
	result, err := diff.Compare(ours, theirs, options)
	if err != nil {
		return err
	}
	next := nextIfEqual
	if result.Total > 0 {
		next = "read the code that writes " + analysis.KeyChange(result.Changes).Path + "."
	}
	return c.conclude(result.Total == 0, stateVerdict{result.Total == 0, result}, result.Text()+"# next: "+next+"\n")
}

func (c *diffCmd) diffBundles() error {
	if c.FieldTypes != "" {
		return errors.New("--field-types is for plain files: a bundle has the types that its game declared")
	}
	var bundles []*bundle.Bundle
	for _, path := range []string{c.A, c.B} {
		b, err := bundle.Open(path)
		if err != nil {
			return err
		}
		defer b.Close()
		if err := b.Verify(); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		bundles = append(bundles, b)
	}
	analysis, err := bundle.Analyze(float64(c.Epsilon), bundles[0], bundles[1])
	if errors.Is(err, bundle.ErrOtherIncident) {
		return fmt.Errorf("%w; read each with `wsxd inspect`, or use `wsxd compare` on their recordings", err)
	} else if err != nil {
		return err
	}
	report, text := analysis.Report, analysis.Text
	if analysis.SameSide {
		report.Differences, report.DifferenceCount = []bundle.Difference{}, 0
		text = fmt.Sprintf("# these two machines had the same state at tick %d; their desync is with another\n"+
			"# next: run `wsxd inspect` on either bundle, or diff one against the other machine's.\n", report.Tick)
	}
	return c.conclude(analysis.SameSide, bundleVerdict{analysis.SameSide, report.DifferenceCount, report, text}, text)
}

func (c *diffCmd) conclude(equal bool, verdict any, text string) error {
	if !c.JSON {
		fmt.Print(render.Paint(text, term.PaletteFor(os.Stdout)))
	} else if err := printIndentedJSON(verdict); err != nil {
		return err
	}
	if !equal {
		return exitDifference
	}
	return nil
}
