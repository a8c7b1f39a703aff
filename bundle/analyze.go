package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/timeline"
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
	e, err := b.evidence()
	if err != nil {
		return nil, err
	}
	e.Epsilon = epsilon
	sameSide := len(others) > 0
	for _, other := range others {
		if !analysis.SameDesync(b.Report, other.Report) {
			return nil, fmt.Errorf("%w: one is incident %.80s at tick %d, the other %.80s at tick %d", ErrOtherIncident,
				term.Safe(b.Report.Incident), b.Report.Tick, term.Safe(other.Report.Incident), other.Report.Tick)
		}
		o, err := other.evidence()
		if err != nil {
			return nil, err
		}
		sameSide = e.Merge(o, len(others) == 1) && sameSide
	}
	found := analyze(e)
	e.Absent = slices.DeleteFunc(e.Absent, func(a Absence) bool {
		return a.Entry == EntryDetailLocal && e.Detail.Local || a.Entry == EntryDetailPeer && e.Detail.Peer
	})
	if b.Report.Signature != "" && (b.Report.Detail == Details{Local: true, Peer: true} || len(e.Borrowed) == 0) {
		// The writer saw every state, those that the bundle had no room for too.
		e.Cause, e.Signature, e.Akin = b.Report.Cause, b.Report.Signature, b.Report.Akin
	}
	return &Analysis{Report: e.Report, Text: diffText(found), SameSide: sameSide}, nil
}

// analyze completes the evidence's report, in the words of its writer.
func analyze(e *analysis.Evidence) *analysis.Findings {
	found := e.Analyze()
	render.AsWriter(e.Report).Word(found)
	return found
}

func diffText(found *analysis.Findings) string {
	return render.DiffText(found, slices.DeleteFunc(slices.Clone(found.Absent), func(a Absence) bool {
		return !strings.HasPrefix(a.Entry, "detail-") || a.Entry == EntryDetailAgreed
	}))
}

func (b *Bundle) evidence() (*analysis.Evidence, error) {
	report := *b.Report
	report.Peers, report.Absent = slices.Clone(report.Peers), slices.Clone(report.Absent)
	report.Components, report.Contributors = slices.Clone(report.Components), slices.Clone(report.Contributors)
	e := &analysis.Evidence{Report: &report, SignedGame: report.Game}
	e.Ours.StepsFrom, e.Theirs.StepsFrom = report.StepsFrom, analysis.PeerOf(&report).StepsFrom
	for name, content := range map[string]*[]byte{
		EntryDetailLocal: &e.Ours.Detail, EntryDetailPeer: &e.Theirs.Detail, EntryDetailAgreed: &e.Agreed,
		EntryTraceLocal: &e.Ours.Trace, EntryTracePeer: &e.Theirs.Trace,
		EntryInputsLocal: &e.Ours.Inputs, EntryInputsPeer: &e.Theirs.Inputs,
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
	e.Ours.Past, e.Theirs.Past = b.past(EntryDetailLocal), b.past(EntryDetailPeer)
	return e, nil
}

// past reads the history that goes with a state's entry, as far as it is sound.
func (b *Bundle) past(detailEntry string) *analysis.Past {
	i := slices.IndexFunc(b.Report.History, func(h analysis.History) bool { return h.Entry == historyEntry(detailEntry) })
	if i < 0 {
		return nil
	}
	history := b.Report.History[i]
	return &analysis.Past{Search: history.Search, Moments: sync.OnceValue(func() (moments []model.Moment) {
		for m, err := range timeline.Open(history.Entry, history.Base, b.ReadEntry) {
			if err == nil {
				moments = append(moments, m)
			}
		}
		return moments
	})}
}
