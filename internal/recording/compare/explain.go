package compare

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

var errReusedContributor = errors.New("one side reuses old contributor hashes")

// Divergence is the first difference between recordings.
type Divergence struct {
	Parting
	// Ours and Theirs are the two files that the hashes, the input and the diff
	// compare, in that order.
	Ours   string `json:"ours"`
	Theirs string `json:"theirs"`
	// Groups hold the recordings that share a state at the tick, most players first.
	Groups []Group `json:"groups"`
	// Suspects are the files outside the largest group. A tie blames nobody.
	Suspects []string         `json:"suspects"`
	Input    *InputDifference `json:"input"`
	// DiffTick is the first tick from Tick on for which both keep a state.
	DiffTick *uint32      `json:"diffTick"`
	Diff     *diff.Result `json:"diff"`

	stateless bool // neither keeps any state at all
}

// Group is the recordings that share one state. Spectators do not vote.
type Group struct {
	Engine     bundle.Hash `json:"engine"`
	Mods       bundle.Hash `json:"mods"`
	Players    int         `json:"players"`
	Spectators int         `json:"spectators"`
	Files      []string    `json:"files"`

	first int // the index of its first recording
}

// InputDifference is the first differing input shortly before a divergence.
type InputDifference struct {
	Tick   uint32 `json:"tick"`
	Change string `json:"change"`
}

// Where words the tick, or the window that holds the cause.
func (p *Parting) Where() string {
	switch {
	case p.Exact && p.LastAgreedTick == nil:
		return fmt.Sprintf("from their first common tick, %d", p.Tick)
	case p.Exact:
		return fmt.Sprintf("first at tick %d", p.Tick)
	case p.LastAgreedTick == nil:
		return fmt.Sprintf("at tick %d; the cause lies there or earlier", p.Tick)
	}
	return fmt.Sprintf("at tick %d; the cause lies after tick %d", p.Tick, *p.LastAgreedTick)
}

func (d *Divergence) next() string {
	switch {
	case d.Input != nil:
		return fmt.Sprintf("The games did not get the same input at tick %d: look at how inputs are shared before looking at the simulation.", d.Input.Tick)
	case d.Diff != nil && *d.DiffTick == d.Tick && d.Diff.Total > 0:
		return fmt.Sprintf("Look at the code that writes %s in tick %d.", d.Diff.Changes[0].Path, d.Tick)
	case d.Diff != nil && *d.DiffTick == d.Tick:
		return "The states are equal although their hashes differ: add all that is hashed to the detail."
	case d.stateless:
		return fmt.Sprintf("Have the game send its state as \"detail\", then save it with `wsxd replay FILE --dump-at %d -- GAME` for each file, and `wsxd diff` the two dumps.", d.Tick)
	}
	return fmt.Sprintf("For the states at that very tick, run `wsxd replay FILE --dump-at %d -- GAME` for each file on the build and machine that made it, then `wsxd diff` on the two dumps.", d.Tick)
}

func explain(recordings []*Recording, t *tally, withMods bool, epsilon float64) (*Divergence, error) {
	d := &Divergence{Groups: vote(recordings, t.parted, withMods), Suspects: []string{}}
	if d.Groups[0].Players > d.Groups[1].Players {
		for _, group := range d.Groups[1:] {
			d.Suspects = append(d.Suspects, group.Files...)
		}
	}
	i, j := min(d.Groups[0].first, d.Groups[1].first), max(d.Groups[0].first, d.Groups[1].first)
	pair, ours, theirs := []*Recording{recordings[i], recordings[j]}, t.parted[i], t.parted[j]
	starts := [2]uint32{*t.sides[i].FirstTick, *t.sides[j].FirstTick}
	d.Ours, d.Theirs = pair[0].Name, pair[1].Name

	var moments [2]*wsr.Moment
	var work errgroup.Group
	for side, r := range pair {
		work.Go(func() (err error) {
			moments[side], err = r.Moment(ours.Tick)
			return err
		})
	}
	err := work.Wait()
	if err == nil && len(recordings) > 2 {
		// The others' agreement says nothing about ticks that these two do not share.
		t, err = scan(pair, withMods)
	}
	if err != nil {
		return nil, err
	}
	ours.Contributors, theirs.Contributors = moments[0].Contributors, moments[1].Contributors
	if ReusedContributor(pair[0].Header.Contributors, ours, theirs) {
		return nil, errReusedContributor
	}
	atStart := starts[0] == ours.Tick && !pair[0].Header.Resumed || starts[1] == ours.Tick && !pair[1].Header.Resumed
	d.Parting = Part(&pair[0].Header, ours, theirs, withMods, atStart, t.agreed)
	d.Input = firstInputDifference(moments[0].Inputs, moments[1].Inputs, d.LastAgreedTick)
	return d, d.diffStates(pair, moments, epsilon)
}

func vote(recordings []*Recording, ticks []*wsr.Tick, withMods bool) (groups []Group) {
	for i, tick := range ticks {
		if tick == nil {
			continue
		}
		at := slices.IndexFunc(groups, func(g Group) bool { return !Differ(ticks[g.first], tick, withMods) })
		if at < 0 {
			at, groups = len(groups), append(groups, Group{Engine: bundle.Hash(tick.Engine), Mods: bundle.Hash(tick.Mods), first: i})
		}
		group := &groups[at]
		if group.Files = append(group.Files, recordings[i].Name); recordings[i].Header.Spectator {
			group.Spectators++
		} else {
			group.Players++
		}
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return b.Players - a.Players })
	return groups
}

// firstInputDifference looks only after the last agreement: an input that
// differed earlier, such as a local timestamp in it, did no harm.
func firstInputDifference(ours, theirs []wsr.Input, lastAgreed *uint32) *InputDifference {
	if len(ours) == 0 || len(theirs) == 0 {
		return nil
	}
	from := max(ours[0].Tick, theirs[0].Tick)
	if lastAgreed != nil {
		from = max(from, *lastAgreed+1)
	}
	var ticks []uint32
	for _, input := range slices.Concat(ours, theirs) {
		if input.Tick >= from {
			ticks = append(ticks, input.Tick)
		}
	}
	slices.Sort(ticks)
	for _, tick := range slices.Compact(ticks) {
		result, err := diff.Compare(inputAt(ours, tick), inputAt(theirs, tick), diff.Options{OtherKeys: true})
		if err == nil && len(result.Changes) > 0 {
			return &InputDifference{tick, result.Changes[0].String()}
		}
	}
	return nil
}

func inputAt(inputs []wsr.Input, tick uint32) []byte {
	if i := slices.IndexFunc(inputs, func(input wsr.Input) bool { return input.Tick == tick }); i >= 0 {
		return fmt.Appendf(nil, `{"input":%s}`, inputs[i].Value)
	}
	return []byte("{}")
}

func (d *Divergence) diffStates(pair []*Recording, moments [2]*wsr.Moment, epsilon float64) error {
	at := slices.IndexFunc(moments[0].DetailTicks, func(tick uint32) bool {
		_, shared := slices.BinarySearch(moments[1].DetailTicks, tick)
		return tick >= d.Tick && shared
	})
	if at < 0 {
		d.stateless = len(moments[0].DetailTicks)+len(moments[1].DetailTicks) == 0
		return nil
	}
	wanted := []uint32{moments[0].DetailTicks[at]}
	if d.LastAgreedTick != nil {
		wanted = append(wanted, *d.LastAgreedTick)
	}
	var states [2][]byte
	options := diff.Options{Epsilon: epsilon, OtherKeys: true}
	for side, r := range pair {
		details, err := r.Details(wanted...)
		if states[side] = details[wanted[0]].State; err != nil || states[side] == nil {
			return err
		}
		if d.LastAgreedTick != nil && options.Agreed == nil {
			options.Agreed = details[*d.LastAgreedTick].State
		}
	}
	// A state that is not JSON costs the diff, not the verdict.
	if result, err := diff.Compare(states[0], states[1], options); err == nil {
		d.DiffTick, d.Diff = &wanted[0], result
	}
	return nil
}
