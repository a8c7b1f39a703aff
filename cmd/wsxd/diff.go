package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

// maxStateFile leaves room for the largest detail after indenting and saving as UTF-16.
const maxStateFile = 256 << 20

type diffCmd struct {
	A       string  `arg:"" help:"Our side: a JSON state, or a bundle."`
	B       string  `arg:"" help:"Their side: a JSON state, or another player's bundle of the same desync."`
	Agreed  string  `help:"A JSON state that both sides shared earlier, to show each field's last agreed value." placeholder:"FILE"`
	Epsilon epsilon `help:"Floats closer than this are marked as drift. They still count as differences." default:"${epsilon}"`
	JSON    bool    `help:"Print JSON."`
}

// stateVerdict and bundleVerdict are the JSON of diff. Both have equal, total and differences.
type stateVerdict struct {
	Equal bool `json:"equal"`
	*diff.Result
}

type bundleVerdict struct {
	Equal bool `json:"equal"`
	Total int  `json:"total"`
	*bundle.Report
	Diff string `json:"diff"`
}

func (c *diffCmd) Run() error {
	ours, err := readDiffInput(c.A)
	if err != nil {
		return err
	}
	theirs, err := readDiffInput(c.B)
	if err != nil {
		return err
	}
	switch {
	case ours == nil && theirs == nil:
		return c.diffBundles()
	case ours == nil || theirs == nil:
		return errors.New("one file is a bundle and the other a JSON state: give two of a kind, or unzip the bundle and use its detail-local.json")
	}
	return c.diffStates(ours, theirs)
}

// readDiffInput returns a state as strict JSON, or nil for a zip. It reads once, so that a pipe will do.
func readDiffInput(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text bytes.Buffer
	if _, err := text.ReadFrom(io.LimitReader(file, 4)); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(text.Bytes(), []byte("PK")) {
		return nil, nil
	}
	if text.String() == wsr.Magic {
		return nil, fmt.Errorf("%s is a recording: use `wsxd compare`", path)
	}
	if info, err := file.Stat(); err == nil && info.Size() <= maxStateFile {
		text.Grow(int(info.Size()) + bytes.MinRead)
	}
	if _, err := text.ReadFrom(io.LimitReader(file, maxStateFile)); err != nil {
		return nil, err
	}
	if text.Len() > maxStateFile {
		return nil, fmt.Errorf("%s is too large: the limit is %d MiB", path, maxStateFile>>20)
	}
	content, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text.Bytes())
	state, err := laxjson.Strict(content)
	if syntax, ok := errors.AsType[*laxjson.SyntaxError](err); ok {
		if bytes.IndexByte(content, 0) >= 0 {
			err = fmt.Errorf("%w; it holds NULs: if it is wide text, save it as UTF-8", err)
		}
		line := 1 + bytes.Count(content[:min(syntax.Offset, len(content))], []byte("\n"))
		return nil, fmt.Errorf("%s is neither a bundle nor valid JSON: line %d: %w", path, line, err)
	}
	return state, err
}

func (c *diffCmd) diffStates(ours, theirs []byte) error {
	options := diff.Options{Epsilon: float64(c.Epsilon)}
	if c.Agreed != "" {
		var err error
		if options.Agreed, err = readDiffInput(c.Agreed); err != nil {
			return err
		} else if options.Agreed == nil {
			return errors.New("--agreed takes a JSON state, not a bundle")
		}
	}
	result, err := diff.Compare(ours, theirs, options)
	if err != nil {
		return err
	}
	next := "if their hashes differ, the game hashes something that these states leave out."
	if result.Total > 0 {
		next = "read the code that writes " + result.KeyChange().Path + "."
	}
	return c.conclude(result.Total == 0, stateVerdict{result.Total == 0, result}, result.Text()+"# next: "+next+"\n")
}

func (c *diffCmd) diffBundles() error {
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
