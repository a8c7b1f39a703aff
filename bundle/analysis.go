package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// reportedDifferences is how many fields report.json lists; diff.txt has more.
const reportedDifferences = 50

// side is one machine's redacted evidence.
type side struct {
	entry        string
	engine, mods Hash
	detail       []byte
	steps
}

// dossier is redacted evidence, fresh from the gate or read from bundles.
type dossier struct {
	*Report
	// game is the game's name for the signature, which must not vary with whose names were redacted.
	game        string
	local, peer side
	further     []side
	agreed      []byte
	// otherKeys means that local and peer come from different bundles.
	otherKeys           bool
	borrowedEnvironment bool
	// notes say where borrowed evidence came from.
	notes []string
}

// contrast is how two sides differ.
type contrast struct {
	fields       *diff.Result // nil without both details
	noFields     string
	trace, input *StepDifference
}

// findings is a dossier and what follows from it.
type findings struct {
	*dossier
	contrast
	furtherFields []*diff.Result
	environment   []environmentDifference
	leads         []lead
}

// analyze fills in the report's findings.
func (d *dossier) analyze() *findings {
	f := &findings{dossier: d, contrast: d.contrast(d.local, d.peer), environment: environmentDifferences(d.Report, d.borrowedEnvironment)}
	d.Trace, d.Input = f.trace, f.input
	d.Differences, d.DifferenceCount = []Difference{}, 0
	if f.fields != nil {
		d.Differences, d.DifferenceCount = f.fields.Changes[:min(len(f.fields.Changes), reportedDifferences)], f.fields.Total
	}
	withUs := []contrast{f.contrast}
	for _, further := range d.further {
		withUs = append(withUs, d.contrast(d.local, further))
		f.furtherFields = append(f.furtherFields, withUs[len(withUs)-1].fields)
	}
	d.Cause, d.Signature = d.sign(d.canonicalContrasts(withUs))

	f.leads = f.findLeads()
	d.Hints = []string{}
	for _, lead := range f.leads {
		d.Hints = append(d.Hints, lead.text)
	}
	d.Headline = f.headline()
	return f
}

func (d *dossier) contrast(ours, theirs side) contrast {
	steps := stepComparer{d.Report, ours, theirs, d.otherKeys}
	c := contrast{trace: steps.firstTrace(), input: steps.firstInput()}
	switch {
	case ours.detail == nil && theirs.detail == nil:
		c.noFields = "both states are missing"
	case ours.detail == nil:
		c.noFields = "our state is missing"
	case theirs.detail == nil:
		c.noFields = "their state is missing"
	default:
		var err error
		c.fields, err = diff.Compare(ours.detail, theirs.detail, diff.Options{Agreed: d.agreed, Epsilon: d.Epsilon, OtherKeys: d.otherKeys})
		if err != nil {
			c.noFields = err.Error()
		}
	}
	return c
}

// canonicalContrasts compares every state with the one that all machines would
// pick, so that three or more states give one signature everywhere.
func (d *dossier) canonicalContrasts(withUs []contrast) []contrast {
	if len(d.further) == 0 {
		return withUs
	}
	sides := append([]side{d.local, d.peer}, d.further...)
	pivot := 0
	for i, s := range sides {
		lower := s.engine < sides[pivot].engine || s.engine == sides[pivot].engine && s.mods < sides[pivot].mods
		if s.detail != nil && (lower || sides[pivot].detail == nil) {
			pivot = i
		}
	}
	if pivot == 0 {
		return withUs
	}
	contrasts := []contrast{withUs[pivot-1]}
	for i, s := range sides {
		if i != 0 && i != pivot {
			contrasts = append(contrasts, d.contrast(sides[pivot], s))
		}
	}
	return contrasts
}

// theirs returns the member that the report calls its peer, or an empty one.
func (r *Report) theirs() *Peer {
	for i := range r.Peers {
		if r.Peers[i].Peer == r.Peer {
			return &r.Peers[i]
		}
	}
	return new(Peer)
}

// lateStart reports whether some machine's match starts at the tick while another's started earlier.
func (r *Report) lateStart() bool {
	starts := []*uint32{r.FirstTick}
	for _, peer := range r.Peers {
		if peer.Differs || peer.Engine != nil {
			starts = append(starts, peer.FirstTick)
		}
	}
	return slices.ContainsFunc(starts, r.isTick) && slices.ContainsFunc(starts, func(first *uint32) bool { return first != nil && *first < r.Tick })
}

func (r *Report) isTick(tick *uint32) bool { return tick != nil && *tick == r.Tick }

// blindSpot returns the occasional contributor that differs while everything hashed on every tick agrees.
func (r *Report) blindSpot() *ContributorPair {
	var found *ContributorPair
	for i, c := range slices.Backward(r.Contributors) {
		if c.Differs || c.Name == r.Contrib {
			if c.Every <= 1 {
				return nil
			}
			found = &r.Contributors[i]
		}
	}
	if r.Engine.Differs {
		return nil
	}
	return found
}

// keyChange returns the change that says the most about the cause, or nil.
func (c contrast) keyChange() *diff.Change {
	if c.fields == nil {
		return nil
	}
	return c.fields.KeyChange()
}

func (f *findings) headline() string {
	var parts []string
	if len(f.environment) > 0 && f.environment[0].key == "build" {
		parts = append(parts, "builds differ ("+f.environment[0].values()+")")
	}
	if f.Test {
		parts = append(parts, "a test, made with --desync-test")
	}
	for _, lead := range f.leads {
		if lead.brief != "" {
			parts = append(parts, lead.brief)
			break
		}
	}
	if key := f.keyChange(); key != nil {
		field := key.Path + " " + clip(key.Ours, 60) + " -> " + clip(key.Theirs, 60)
		if key.Trait == diff.Order {
			field = key.Path + " has the same elements, another order"
		}
		if more := f.fields.Total - 1; more > 0 {
			field += fmt.Sprintf(", and %s", counted(more, "more field"))
		}
		parts = append(parts, field)
	} else if f.fields == nil {
		parts = append(parts, "the hashes differ in "+f.whatDiffers()+"; "+f.noFields)
	}
	return oneLine(strings.Join(parts, "; "))
}

// whatDiffers names the differing hashes as closely as they are known.
func (r *Report) whatDiffers() string {
	var parts []string
	if len(r.Differing) == 1 {
		parts = append(parts, "component "+r.Differing[0])
	} else if len(r.Differing) > 1 {
		parts = append(parts, "components "+strings.Join(r.Differing, ", "))
	}
	if r.Contrib != "" {
		parts = append(parts, "contributor "+r.Contrib)
	}
	switch {
	case len(parts) > 0:
		return strings.Join(parts, " and ")
	case !r.Engine.Differs && r.Mods.Differs:
		return "the mods hash"
	}
	return "the engine hash"
}
