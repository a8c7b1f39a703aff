package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/timeline"
)

type inspectCmd struct {
	Files      []string `arg:"" name:"file" help:"A bundle (.zip) or a recording (.wsr). With --html, also other bundles and recordings of that desync."`
	HTML       *string  `name:"html" help:"Write the desync as a timeline, in one page that needs no network." placeholder:"OUT"`
	Field      *string  `help:"Show one field over time, on each side: a path as in the diff, or like units[id=54].hp." placeholder:"PATH"`
	FieldTypes string   `help:"For --field: a JSON file like the fieldTypes of begin, in place of the file's own." placeholder:"FILE"`
	JSON       bool     `help:"Print JSON."`
}

// inspection is the JSON of inspect: the report's keys, and what else the bundle holds.
type inspection struct {
	Kind string `json:"kind"`
	*bundle.Report
	Entries []bundle.Entry `json:"entries"`
	Diff    string         `json:"diff"`
}

func (c *inspectCmd) Run() error {
	if c.HTML != nil {
		return c.writePage()
	}
	if len(c.Files) > 1 {
		return errors.New("several files go with --html; `wsxd diff` compares two bundles")
	}
	file := c.Files[0]
	magic, err := magicOf(file)
	if err != nil {
		return err
	}
	switch {
	case c.Field != nil:
		return c.inspectField(file, magic == wsr.Magic)
	case c.FieldTypes != "":
		return errors.New("--field-types goes with --field")
	case magic == wsr.Magic:
		return inspectRecording(file, c.JSON)
	}
	b, err := bundle.Open(file)
	if err != nil {
		return err
	}
	defer b.Close()
	found, err := inspectBundle(b)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if c.JSON {
		return printIndentedJSON(found)
	}
	return found.print(term.PaletteFor(os.Stdout))
}

// magicOf returns a file's first four bytes, which tell its kind whatever its name.
func magicOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	magic, err := io.ReadAll(io.LimitReader(file, 4))
	return string(magic), err
}

// inspectBundle takes the findings as written, and works them out for a bundle that has none.
func inspectBundle(b *bundle.Bundle) (*inspection, error) {
	if err := b.Verify(); err != nil {
		return nil, err
	}
	verifyHistories(b)
	text, err := b.ReadEntry(bundle.EntryDiff)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	found := &inspection{"bundle", b.Report, b.Entries, string(text)}
	if found.Diff == "" || b.Report.Signature == "" {
		fresh, err := bundle.Analyze(bundle.DefaultEpsilon, b)
		if err != nil {
			return nil, err
		}
		found.Report = fresh.Report
		if fresh.Report.DifferenceCount > 0 || found.Diff == "" {
			found.Diff = fresh.Text
		}
	}
	return found, nil
}

// verifyHistories rebuilds every kept tick. One that fails moves from the report's history to what is absent.
func verifyHistories(b *bundle.Bundle) {
	check := timeline.Checker{ReadEntry: b.ReadEntry}
	b.Report.History = slices.DeleteFunc(b.Report.History, func(history analysis.History) bool {
		err := check.Check(history.Entry, history.Base)
		if err != nil {
			b.Report.Absent = append(b.Report.Absent, bundle.Absence{Entry: history.Entry, Reason: "it cannot be read: " + err.Error()})
		}
		return err != nil
	})
}

func (i *inspection) print(palette term.Palette) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(label, text string) {
		if text = strings.TrimSpace(text); text != "" {
			fmt.Fprintf(table, "%s\t%s\n", palette.Dim(label), term.Safe(text))
		}
	}
	row("game", i.Game)
	row("build", i.Build)
	row("match", fmt.Sprintf("%s (number %d of its launch)", i.Match, i.Serial))
	row("tick", fmt.Sprintf("%d (%.2f s of game time), found against a %s", i.Tick, float64(i.TimeMs)/1000, i.Source))
	row("written", i.Created)
	if unheard := analysis.UnheardVotes(i.Report); i.Suspect == bundle.SuspectUnknown && unheard > 0 {
		row("suspect", i.Suspect+": "+render.NoSuspect(unheard))
	} else {
		row("suspect", i.Suspect)
	}
	row("incident", i.Incident)
	row("signature", i.Signature)
	for _, peer := range i.Peers {
		row("member", describeMember(peer))
	}
	for _, entry := range i.Entries {
		fmt.Fprintf(table, "%s\t%s\t%d bytes\n", palette.Dim("entry"), term.Safe(entry.Name), entry.Size)
	}
	for _, history := range i.History {
		row("history", render.History(history))
		if history.Search != nil {
			row("", render.Search(*history.Search))
		}
	}
	for _, absence := range i.Absent {
		fmt.Fprintf(table, "%s\t%s\t%s\n", palette.Dim("absent"), term.Safe(absence.Entry), term.Safe(absence.Reason))
	}
	fmt.Fprint(table, "\n", render.Paint(i.Diff, palette))
	return table.Flush()
}

func describeMember(peer bundle.Peer) string {
	text := fmt.Sprintf("%s  %s, %d ticks compared", peer.Peer, peer.State, peer.Compared)
	if peer.Authority {
		text += ", authority"
	}
	if peer.Spectator {
		text += ", spectator"
	}
	if peer.LeftAtTick != nil {
		text += fmt.Sprintf(", left at tick %d", *peer.LeftAtTick)
	}
	if link := peer.Link; link != nil && link.RTTMs != nil {
		text += fmt.Sprintf(", %.0f ms round trip", *link.RTTMs)
	}
	return text
}

func printIndentedJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
