package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// recordingFacts is the JSON of `wsxd inspect` for a recording.
type recordingFacts struct {
	Kind         string           `json:"kind"`
	Complete     bool             `json:"complete"`
	Problem      string           `json:"problem"`
	Ending       string           `json:"ending"`
	Ticks        int64            `json:"ticks"`
	FirstTick    *uint32          `json:"firstTick"`
	LastTick     *uint32          `json:"lastTick"`
	MissingTicks int64            `json:"missingTicks"`
	Inputs       int64            `json:"inputs"`
	Header       wsr.Header       `json:"header"`
	Setup        json.RawMessage  `json:"setup"`
	Marks        wsr.Marks        `json:"marks"`
	DetailTicks  []uint32         `json:"detailTicks"`
	States       int64            `json:"states"`
	Divergences  []wsr.Divergence `json:"divergences"`
	ChecksPassed int              `json:"checksPassed"`
	ChecksFailed []model.Check    `json:"checksFailed"`
	Chunks       []wsr.ChunkCount `json:"chunks"`
}

func inspectRecording(path string, asJSON bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum, err := wsr.Summarize(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	sheet := newVerdictSheet()
	if asJSON {
		return sheet.json(factsOfRecording(sum), 0)
	}
	if sum.Complete {
		sheet.verdict("A complete recording.", 0)
	} else {
		sheet.verdict("An incomplete recording: "+sum.Problem+".", exitTrouble)
	}
	sheet.recordingHeader(sum)
	sheet.recordingContent(sum)
	return sheet.close(sum.Marks.Caveats(), "`wsxd compare` checks it against another player's recording, and `wsxd replay` against a game.", 0)
}

func factsOfRecording(sum *wsr.Summary) recordingFacts {
	facts := recordingFacts{
		Kind: "recording", Complete: sum.Complete, Problem: sum.Problem, Ending: sum.Ending,
		Ticks: sum.Ticks, MissingTicks: sum.MissingTicks(), Inputs: sum.Inputs, States: sum.States, Header: sum.Header, Marks: sum.Marks,
		DetailTicks: append([]uint32{}, sum.DetailTicks...), Divergences: append([]wsr.Divergence{}, sum.Divergences...),
		ChecksPassed: sum.ChecksPassed, ChecksFailed: append([]model.Check{}, sum.ChecksFailed...), Chunks: sum.Chunks,
	}
	if sum.Ticks > 0 {
		facts.FirstTick, facts.LastTick = &sum.FirstTick, &sum.LastTick
	}
	if json.Valid(sum.Setup) {
		facts.Setup = sum.Setup
	}
	return facts
}

func (s verdictSheet) recordingHeader(sum *wsr.Summary) {
	h := &sum.Header
	var contributors []string
	for _, c := range h.Contributors {
		contributors = append(contributors, fmt.Sprintf("%s v%d", c.Name, c.Version))
	}
	writer := "wsxd " + h.Wsxd
	if h.Wsxd == "" {
		writer = "Melange " + cmp.Or(h.Melange, "or another program")
	}
	if h.Redacted {
		writer += ", redacted"
	}
	const shownSetup = 200
	setup := fmt.Sprintf("%.*s", shownSetup, sum.Setup)
	if len(setup) < len(sum.Setup) {
		setup += "… (--json has all of it)"
	}
	for _, row := range [][2]string{
		{"game", h.Game}, {"build", h.Build}, {"content", h.Content}, {"match", h.Match}, {"player", h.Player},
		{"started", time.Unix(h.StartUnix, 0).UTC().Format(time.DateTime) + " UTC"}, {"written by", writer},
		{"hash version", fmt.Sprint(h.HashVersion)}, {"components", strings.Join(h.Components, ", ")},
		{"contributors", strings.Join(contributors, ", ")}, {"setup", setup},
	} {
		if row[1] != "" {
			s.row(row[0], "%s", row[1])
		}
	}
}

func (s verdictSheet) recordingContent(sum *wsr.Summary) {
	const shown = 10
	if sum.Ticks == 0 {
		s.row("ticks", "none")
	} else {
		length := time.Duration(float64(sum.Ticks+sum.MissingTicks()) * sum.Header.TickMs * float64(time.Millisecond))
		s.row("ticks", "%d, from %d to %d with %d missing (%s of play)", sum.Ticks, sum.FirstTick, sum.LastTick, sum.MissingTicks(), length.Round(time.Second/10))
	}
	if sum.HasForeignInputs() {
		s.row("inputs", "in Melange's own form")
	} else {
		s.row("inputs", "%d", sum.Inputs)
	}
	if n := len(sum.DetailTicks); sum.States > 0 {
		s.row("states", "%d, kept as their changes", sum.States)
	} else if n > shown {
		s.row("states", "%d, from tick %d to %d", n, sum.DetailTicks[0], sum.DetailTicks[n-1])
	} else if n > 0 {
		s.row("states", "at ticks %s", strings.Trim(fmt.Sprint(sum.DetailTicks), "[]"))
	}
	for _, d := range sum.Divergences[:min(shown, len(sum.Divergences))] {
		text := fmt.Sprintf("tick %d, against %s", d.Tick, cmp.Or(strings.Join(d.Peers, ", "), "a "+d.Source))
		if in := strings.Trim(strings.Join(d.Differing, ", ")+", "+d.Contrib, ", "); in != "" {
			text += ", in " + in
		}
		if d.Test {
			text += " (a test)"
		}
		s.row("divergence", "%s", text)
	}
	if sum.ChecksPassed+len(sum.ChecksFailed) > 0 {
		s.row("own checks", "%d passed, %d failed", sum.ChecksPassed, len(sum.ChecksFailed))
	}
	for _, check := range sum.ChecksFailed[:min(shown, len(sum.ChecksFailed))] {
		text := fmt.Sprint("tick ", check.Tick)
		for _, reason := range check.Reasons {
			text += fmt.Sprintf("; %s %.200s", reason.Code, reason.Text)
		}
		s.row("failed check", "%s", text)
	}
	s.row("ending", "%s", cmp.Or(sum.Ending, "not recorded"))
	var chunks []string
	for _, c := range sum.Chunks {
		chunks = append(chunks, fmt.Sprintf("%s×%d", c.Tag, c.Count))
	}
	s.row("chunks", "%s", strings.Join(chunks, " "))
}
