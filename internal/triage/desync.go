package triage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/internal/timeline"
)

// This file reads from the bundles what each side did and had.

const (
	// aftermath is how many ticks after the desync are kept, for a rollback that returns to before it.
	aftermath = 64
	// maxDifferingInputs bounds those that are remembered.
	maxDifferingInputs = 1024
)

// side is one of the two machines of a desync.
type side struct {
	name string // Ours or Theirs
	tape tape
	// hashed says that the tape's hashes before the desync are known to be this side's.
	hashed bool
	// state is its hashes at the desync, and detail its state there, or nil.
	state       model.State
	detail      []byte
	environment map[string]string
	firstTick   *uint32
	course      *model.Course
	// inputs has the hash of its input at each tick where the sides' differ.
	inputs map[uint32]uint64
}

// desync is what triage has to explain.
type desync struct {
	report       *bundle.Report
	tick         uint32
	ours, theirs *side
	header       wsr.Header
	setup        []byte
	marks        wsr.Marks
	// firstInput is the first tick whose inputs differ, or nil.
	firstInput *uint32
	// difference is how the sides differ at the tick.
	difference difference
	notes      []string
}

func readDesync(recordings []*compare.Recording) (*desync, error) {
	for _, r := range recordings {
		if r.Report() == nil {
			return nil, fmt.Errorf("%s is a recording, which has only one side; give a bundle, or use `wsxd replay --repeat`", r.Name)
		} else if !analysis.SameDesync(recordings[0].Report(), r.Report()) {
			return nil, fmt.Errorf("%s and %s: %w", recordings[0].Name, r.Name, bundle.ErrOtherIncident)
		}
	}
	first := recordings[0]
	d := &desync{report: first.Report(), tick: first.Report().Tick, header: first.Header, setup: first.Setup}
	if err := d.readSides(first); err != nil {
		return nil, fmt.Errorf("%s: %w", first.Name, err)
	}
	for _, other := range recordings[1:] {
		if err := d.borrow(other); err != nil {
			d.note("%s was left out: %v.", other.Name, err)
		}
	}
	d.ours.hashed = d.ours.tape.first <= d.theirs.tape.first
	d.theirs.hashed = d.theirs.hashed && d.theirs.tape.first <= d.ours.tape.first
	d.ours.tape, d.theirs.tape = d.ours.tape.after(d.theirs.tape), d.theirs.tape.after(d.ours.tape)
	d.findStart()
	d.compareInputs()
	d.difference = d.between(&d.ours.state, &d.theirs.state, d.ours.detail, d.theirs.detail)
	return d, nil
}

func (d *desync) note(format string, args ...any) {
	const maxNotes = 32
	if note := fmt.Sprintf(format, args...); len(d.notes) < maxNotes && !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

// ownSide is the side of the machine that wrote a bundle.
func (d *desync) ownSide(r *compare.Recording) (*side, *wsr.Summary, error) {
	summary, err := wsr.Summarize(r.Reader())
	if err != nil {
		return nil, nil, err
	}
	report := r.Report()
	s := &side{tape: recordedTape(r, summary), hashed: true, environment: report.Environment, firstTick: report.FirstTick, course: report.Course}
	at, found := s.tape.at(d.tick)
	if !found {
		return nil, nil, fmt.Errorf("its recording does not reach tick %d in one piece; give another player's bundle of this desync", d.tick)
	}
	s.state = at.State
	s.detail, _ = r.Bundle().ReadEntry(bundle.EntryDetailLocal) // the hashes will do without it
	return s, summary, nil
}

func (d *desync) readSides(r *compare.Recording) (err error) {
	var summary *wsr.Summary
	if d.ours, summary, err = d.ownSide(r); err != nil {
		return err
	}
	d.ours.name, d.marks = Ours, wsr.Marks{SetupRedacted: summary.Marks.SetupRedacted, InputsRedactedFrom: summary.Marks.InputsRedactedFrom}
	d.notes = append(d.notes, d.marks.Caveats()...)
	if summary.Inputs == 0 {
		d.note("The recording has no inputs that wsxd can play. If the game needs any, it must send them as \"input\" in its ticks.")
	}
	if d.report.Test {
		return errors.New("--desync-test made this desync by corrupting a hash, so no game can reproduce it")
	}
	peer := analysis.PeerOf(d.report)
	d.theirs = &side{name: Theirs, environment: peer.Environment, firstTick: peer.FirstTick, course: peer.Course}
	if d.theirs.state, err = theirState(d.report, d.ours.state); err != nil {
		return err
	}
	d.theirs.detail, _ = r.Bundle().ReadEntry(bundle.EntryDetailPeer) // as above
	inputs := peersInputs(r.Bundle(), d.tick)
	if len(inputs) == 0 && summary.Inputs > 0 {
		d.note("The bundle has none of the peer's inputs. Unless its own bundle is given too, they are taken to be ours.")
	}
	d.theirs.tape = d.ours.tape.with(inputs)
	d.theirs.hashed = d.report.Exact && d.theirs.tape.first == d.ours.tape.first
	if d.theirs.tape.first < d.ours.tape.first && peer.FirstTick != nil {
		d.header.Resumed = *peer.FirstTick < d.theirs.tape.first
	}
	return nil
}

// theirState undoes how a report shows the traces and inputs that count.
func theirState(r *bundle.Report, ours model.State) (s model.State, err error) {
	if r.Engine.Ours == nil || r.Engine.Theirs == nil {
		return s, errors.New("the bundle lacks the hashes of one side")
	}
	known := func(hash *model.Hash, otherwise uint64) uint64 {
		if hash == nil {
			return otherwise
		}
		return uint64(*hash)
	}
	s.Engine, s.Mods, s.Components = uint64(*r.Engine.Theirs), known(r.Mods.Theirs, ours.Mods), ours.Components
	for i, component := range r.Components {
		if part := slices.Index(model.StepParts[:], component.Name); part >= 0 && slices.Contains(r.Compare, component.Name) {
			s.Steps |= known(component.Theirs, 0) << (32 * part)
		} else if i < len(s.Components) {
			s.Components[i] = known(component.Theirs, ours.Components[i])
		}
	}
	if folded := ours.Steps != 0 && uint64(*r.Engine.Ours) == ours.Engine^ours.Steps; folded {
		s.Engine ^= s.Steps
	}
	for i := 0; i < len(r.Contributors) && len(r.Contributors) == len(ours.Contributors); i++ {
		s.Contributors = append(s.Contributors, known(r.Contributors[i].Theirs, 0))
	}
	return s, nil
}

// peersInputs has nil for a tick that is known to have had no input, and is empty if the peer sent none at all.
func peersInputs(b *bundle.Bundle, tick uint32) map[uint32][]byte {
	inputs := map[uint32][]byte{}
	for _, history := range b.Report.History {
		if history.Entry != "history-peer.wsh" {
			continue
		}
		for m, err := range timeline.Open(history.Entry, history.Base, b.ReadEntry) {
			if err == nil && m.Input != nil {
				inputs[m.Tick] = bytes.Clone(m.Input)
			}
		}
		break
	}
	lines, _ := b.ReadEntry(bundle.EntryInputsPeer) // the caller notes a lack
	if from := analysis.PeerOf(b.Report).StepsFrom; from != nil {
		addInputLines(inputs, lines, *from, tick)
	}
	return inputs
}

// addInputLines reads an entry that covers those ticks. A damaged one adds nothing, since a lost line would pass for a lost input.
func addInputLines(inputs map[uint32][]byte, lines []byte, from, to uint32) {
	from = max(from, to-min(to, timeline.MaxTicks))
	read := map[uint32][]byte{}
	for text := range bytes.Lines(bytes.TrimPrefix(lines, []byte("\uFEFF"))) {
		var line analysis.StepLine
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		} else if json.Unmarshal(text, &line) != nil {
			return
		} else if line.Tick >= from && line.Tick <= to {
			read[line.Tick] = line.Input
		}
	}
	for tick := int64(from); tick <= int64(to) && len(read) > 0; tick++ {
		inputs[uint32(tick)] = read[uint32(tick)]
	}
}

// borrow takes the whole run of a side from a further bundle.
func (d *desync) borrow(r *compare.Recording) error {
	s, _, err := d.ownSide(r)
	if err != nil {
		return err
	}
	is := func(other *side) bool {
		return !rules.Differ(model.HashesOf(&s.state), model.HashesOf(&other.state), d.report.Mods.Compared)
	}
	switch {
	case is(d.ours):
		d.ours.tape = d.ours.tape.after(s.tape)
		d.theirs.tape = d.theirs.tape.after(s.tape)
	case is(d.theirs):
		d.theirs.tape, d.theirs.hashed = s.tape.after(d.theirs.tape), s.tape.first <= d.theirs.tape.first
		if s.detail != nil {
			d.theirs.detail = s.detail
		}
		if len(d.theirs.environment) == 0 {
			d.theirs.environment, d.theirs.course = s.environment, s.course
		}
	default:
		return errors.New("it has a third state, which is triaged if it is named first")
	}
	if s.tape.first <= min(d.ours.tape.first, d.theirs.tape.first) {
		d.header.Resumed = r.Header.Resumed
	}
	return nil
}

// findStart settles whether the tapes begin where the match did.
func (d *desync) findStart() {
	first := d.ours.tape.first
	for _, peer := range d.report.Peers {
		if peer.FirstTick != nil && *peer.FirstTick < first {
			d.header.Resumed = true
		}
	}
	if d.header.Resumed {
		d.note("The inputs begin in mid-match, at tick %d, which the game must reach by its own means. "+
			"For the whole match, also give the bundle of a player who was there from the start.", first)
	}
}

func hashInput(input []byte) uint64 {
	if string(input) == "null" {
		return 0
	}
	hash, _ := laxjson.HashValue(input) // 0 for none
	return hash
}

func (d *desync) compareInputs() {
	d.ours.inputs, d.theirs.inputs = map[uint32]uint64{}, map[uint32]uint64{}
	next, stop := iter.Pull2(d.theirs.tape.ticks)
	defer stop()
	theirs, theirInput, more := next()
	for tick, input := range d.ours.tape.ticks {
		for more && theirs.Tick < tick.Tick {
			theirs, theirInput, more = next()
		}
		if !more || tick.Tick > d.tick || len(d.ours.inputs) == maxDifferingInputs {
			return
		}
		if a, b := hashInput(input), hashInput(theirInput); theirs.Tick == tick.Tick && a != b {
			if d.ours.inputs[tick.Tick], d.theirs.inputs[tick.Tick] = a, b; d.firstInput == nil {
				d.firstInput = new(tick.Tick)
			}
		}
	}
}

func (d *desync) other(s *side) *side {
	if s == d.ours {
		return d.theirs
	}
	return d.ours
}

// outvoted is nil after a tie.
func (d *desync) outvoted() *side {
	return map[string]*side{model.SuspectUs: d.ours, model.SuspectThem: d.theirs}[d.report.Suspect]
}
