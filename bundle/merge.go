package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// maxAnalysedSize bounds the memory that a stranger's bundle can take. It is twice the largest detail.
const maxAnalysedSize = 32 << 20

// ErrOtherIncident is returned for bundles that do not record the same desync.
var ErrOtherIncident = errors.New("the bundles are not of the same desync")

// Analysis is a fresh reading of the evidence in one or more bundles.
type Analysis struct {
	Report *Report
	// Text is what diff.txt would say.
	Text string
	// SameSide means that other bundles were given, and all hold the same state as the first.
	SameSide bool
}

// Analyze works out the findings from b's entries, from b's point of view. It
// also serves Melange's bundles, which have none. Other players' bundles of the
// same desync supply the sides that b lacks; given just one with a third state,
// b is compared with that. Floats closer than epsilon count as drift.
func Analyze(epsilon float64, b *Bundle, others ...*Bundle) (*Analysis, error) {
	d, err := b.dossier()
	if err != nil {
		return nil, err
	}
	d.Epsilon = epsilon
	sameSide := len(others) > 0
	for _, other := range others {
		if !sameDesync(b.Report, other.Report) {
			return nil, fmt.Errorf("%w: one is incident %s at tick %d, the other %s at tick %d", ErrOtherIncident,
				oneLine(b.Report.Incident), b.Report.Tick, oneLine(other.Report.Incident), other.Report.Tick)
		}
		o, err := other.dossier()
		if err != nil {
			return nil, err
		}
		agrees := d.agreesWith(o)
		sameSide = sameSide && agrees
		d.merge(o, agrees, len(others) == 1)
	}
	found := d.analyze()
	if b.Report.Signature != "" && (b.Report.Detail == Details{true, true} || len(d.notes) == 0) {
		// The writer saw every state, those that the bundle had no room for too.
		d.Cause, d.Signature = b.Report.Cause, b.Report.Signature
	}
	return &Analysis{Report: d.Report, Text: found.text(), SameSide: sameSide}, nil
}

func (b *Bundle) dossier() (*dossier, error) {
	report := *b.Report
	report.Peers, report.Absent = slices.Clone(report.Peers), slices.Clone(report.Absent)
	report.Components, report.Contributors = slices.Clone(report.Components), slices.Clone(report.Contributors)
	d := &dossier{Report: &report, game: report.Game}
	d.local.stepsFrom, d.peer.stepsFrom = report.StepsFrom, report.theirs().StepsFrom
	for name, content := range map[string]*[]byte{
		EntryDetailLocal: &d.local.detail, EntryDetailPeer: &d.peer.detail, EntryDetailAgreed: &d.agreed,
		EntryTraceLocal: &d.local.trace, EntryTracePeer: &d.peer.trace,
		EntryInputsLocal: &d.local.inputs, EntryInputsPeer: &d.peer.inputs,
	} {
		if f := b.files[name]; f != nil && f.UncompressedSize64 > maxAnalysedSize {
			return nil, tooLarge(name+", which would have to be compared,", maxAnalysedSize)
		}
		text, err := b.ReadEntry(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if len(text) > 0 {
			*content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		}
	}
	return d, nil
}

// state identifies what one machine had at the tick, as far as it is known.
type state struct{ engine, mods *Hash }

func (r *Report) ourState() state { return state{r.Engine.Ours, r.Mods.Ours} }

func (r *Report) theirState() state { return state{r.Engine.Theirs, r.Mods.Theirs} }

// is reports whether both states are known to be one. Mods count only where r found that they matter.
func (r *Report) is(a, b state) bool {
	modsDiffer := r.Mods.Compared && pairOf(a.mods, b.mods).Differs
	return a.engine != nil && b.engine != nil && *a.engine == *b.engine && !modsDiffer
}

func sameDesync(a, b *Report) bool {
	return a.Tick == b.Tick && (a.Incident == b.Incident || a.is(a.theirState(), b.ourState()) || a.is(a.ourState(), b.theirState()) || a.is(a.ourState(), b.ourState()))
}

func (d *dossier) agreesWith(o *dossier) bool {
	known := d.Engine.Ours != nil && o.Engine.Ours != nil
	if known && !d.is(d.ourState(), o.ourState()) {
		return false
	}
	// A hash may miss what the states show.
	fields, err := diff.Compare(d.local.detail, o.local.detail, diff.Options{OtherKeys: true})
	if err != nil {
		return known
	}
	return fields.Total == 0
}

// merge takes from another player's dossier what d lacks.
func (d *dossier) merge(o *dossier, agrees, onlyOther bool) {
	var ours, theirs side
	switch isOurPeer := d.is(d.theirState(), o.ourState()); {
	case agrees:
		if ours = o.local; d.is(d.theirState(), o.theirState()) {
			theirs = o.peer
		}
	case isOurPeer || onlyOther:
		if !isOurPeer {
			d.turnTo(o)
		}
		if theirs = o.local; d.is(d.ourState(), o.theirState()) {
			ours = o.peer
		}
		d.learnAbout(o)
	default:
		return
	}
	if d.agreed == nil && d.LastAgreedTick != nil && o.LastAgreedTick != nil && *d.LastAgreedTick == *o.LastAgreedTick {
		d.agreed = o.agreed
	}
	switch {
	case d.local.detail != nil && d.peer.detail != nil:
		return
	case ours.detail != nil && theirs.detail != nil:
		d.local, d.peer, d.otherKeys = ours, theirs, false
		d.notes = append(d.notes, "both states come from the other bundle")
	case d.local.detail == nil && ours.detail != nil:
		d.local, d.otherKeys = ours, true
		d.notes = append(d.notes, "our state comes from the other bundle; values redacted in both cannot be compared")
	case d.peer.detail == nil && theirs.detail != nil:
		d.peer, d.otherKeys = theirs, true
		d.notes = append(d.notes, "their state comes from the other bundle; values redacted in both cannot be compared")
	}
	d.Detail = Details{d.local.detail != nil, d.peer.detail != nil}
	d.Absent = slices.DeleteFunc(d.Absent, func(a Absence) bool {
		return a.Entry == EntryDetailLocal && d.Detail.Local || a.Entry == EntryDetailPeer && d.Detail.Peer
	})
}

// turnTo makes the writer of o our peer, in place of the one that d was written about.
func (d *dossier) turnTo(o *dossier) {
	d.peer, d.Peer = side{}, ""
	for _, peer := range d.Peers {
		if d.is(state{peer.Engine, peer.Mods}, o.ourState()) {
			d.Peer = peer.Peer
		}
	}
	d.Engine, d.Mods.HashPair = pairOf(d.Engine.Ours, o.Engine.Ours), pairOf(d.Mods.Ours, o.Mods.Ours)
	for i := range d.Components {
		d.Components[i].HashPair = pairOf(d.Components[i].Ours, nil)
	}
	for i := range d.Contributors {
		d.Contributors[i].HashPair = pairOf(d.Contributors[i].Ours, nil)
	}
	d.sumUpHashes()
}

// learnAbout fills in what our peer's own bundle says about it.
func (d *dossier) learnAbout(o *dossier) {
	learned := false
	learn := func(pair *HashPair, theirs *Hash) {
		if pair.Theirs == nil && theirs != nil {
			*pair, learned = pairOf(pair.Ours, theirs), true
		}
	}
	for i := range min(len(d.Components), len(o.Components)) {
		learn(&d.Components[i].HashPair, o.Components[i].Ours)
	}
	for i := range min(len(d.Contributors), len(o.Contributors)) {
		if d.ContributorsMatch {
			learn(&d.Contributors[i].HashPair, o.Contributors[i].Ours)
		}
	}
	if learned {
		d.sumUpHashes()
	}
	peer := d.theirs()
	peer.FirstTick = cmp.Or(peer.FirstTick, o.FirstTick)
	if len(peer.Environment) == 0 && len(o.Environment) > 0 {
		peer.Environment, d.borrowedEnvironment = o.Environment, true
	}
}
