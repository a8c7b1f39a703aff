package compare

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/rules"
)

var errReusedContributor = errors.New("one side reuses old contributor hashes")

// Divergence is the first difference between recordings.
type Divergence struct {
	model.Divergence
	// Ours and Theirs are the two files that the hashes, the input and the diff
	// compare, in that order.
	Ours   string `json:"ours"`
	Theirs string `json:"theirs"`
	// Groups hold the recordings that share a state at the tick, first the one that is right, then most players first.
	Groups []Group `json:"groups"`
	// Suspects are the files outside the authority's group, or else the largest. A tie blames nobody.
	Suspects []string `json:"suspects"`
	// Unheard counts the players and authorities whose recording has a hole or a cut at the tick, or fits several groups.
	Unheard int              `json:"unheard"`
	Input   *InputDifference `json:"input"`
	// DiffTick is the first tick from Tick on for which both keep a state.
	DiffTick *uint32      `json:"diffTick"`
	Diff     *diff.Result `json:"diff"`
	// Lines takes the place of Diff, and of the hashes, for text logs.
	Lines *diff.LineResult `json:"lines,omitempty"`

	// unheardVotes is more than Unheard if an authority is among those.
	unheardVotes int
	stateless    bool // neither keeps any state at all
}

// Group is the recordings that share one state. Spectators do not vote.
type Group struct {
	Engine      model.Hash `json:"engine"`
	Mods        model.Hash `json:"mods"`
	Players     int        `json:"players"`
	Spectators  int        `json:"spectators"`
	Authorities int        `json:"authorities,omitempty"`
	Files       []string   `json:"files"`

	first int // the index of its first recording
}

// InputDifference is the first differing input shortly before a divergence.
type InputDifference struct {
	Tick   uint32 `json:"tick"`
	Change string `json:"change"`
}

func (d *Divergence) next() string {
	switch {
	case d.Input != nil:
		return fmt.Sprintf("The games did not get the same input at tick %d: look at how inputs are shared before looking at the simulation.", d.Input.Tick)
	case !d.Engine.Differs && !d.Mods.Differs && len(d.Differing) > 0:
		return fmt.Sprintf("The states still agree, but not the %s of tick %d: the bundle of a live match or of `wsxd replay` shows where they part.", strings.Join(d.Differing, " and "), d.Tick)
	case d.Diff != nil && *d.DiffTick == d.Tick && d.Diff.Total > 0:
		return fmt.Sprintf("Look at the code that writes %s in tick %d.", d.Diff.Changes[0].Path, d.Tick)
	case d.Diff != nil && *d.DiffTick == d.Tick && len(d.Diff.Hidden) > 0:
		return fmt.Sprintf("Redaction may hide the difference, as in %s: compare the players' own recordings, which are not redacted.", d.Diff.Hidden[0])
	case d.Diff != nil && *d.DiffTick == d.Tick:
		return "The states are equal although their hashes differ: add all that is hashed to the detail."
	case d.stateless:
		return fmt.Sprintf("Have the game send its state as \"detail\", then save it with `wsxd replay FILE --dump-at %d -- GAME` for each file, and `wsxd diff` the two dumps.", d.Tick)
	}
	return fmt.Sprintf("For the states at that very tick, run `wsxd replay FILE --dump-at %d -- GAME` for each file on the build and machine that made it, then `wsxd diff` on the two dumps. Recordings made with --record-states need neither.", d.Tick)
}

func explain(recordings []*Recording, t *tally, withMods bool, epsilon float64) (*Divergence, error) {
	d := &Divergence{}
	d.vote(recordings, t, withMods)
	first, second := d.blame()
	pair := []*Recording{recordings[first], recordings[second]}
	d.Ours, d.Theirs = pair[0].Name, pair[1].Name
	if t.pair == nil {
		// The others' agreement says nothing about ticks that these two do not share.
		var err error
		if t, err = scan(pair, withMods); err != nil {
			return nil, err
		}
	}
	if t.pair.Reused {
		return nil, errReusedContributor
	}
	d.Divergence = *t.pair.Divergence

	var moments [2]*wsr.Moment
	var work errgroup.Group
	for side, r := range pair {
		work.Go(func() (err error) {
			moments[side], err = r.Moment(d.Tick)
			return err
		})
	}
	if err := work.Wait(); err != nil {
		return nil, err
	}
	d.Input = firstInputDifference(moments[0].Inputs, moments[1].Inputs, d.LastAgreedTick)
	return d, d.diffStates(pair, moments, epsilon)
}

func (d *Divergence) vote(recordings []*Recording, t *tally, withMods bool) {
	founders := founders(t.parted, withMods)
	votes := make([]model.Group, len(founders))
	for _, i := range founders {
		d.Groups = append(d.Groups, Group{Engine: model.Hash(t.parted[i].Engine), Mods: model.Hash(t.parted[i].Mods), first: i})
	}
	for i, tick := range t.parted {
		var fits []int
		for at, founder := range founders {
			if tick != nil && !rules.Differ(model.HashesOf(&t.parted[founder].State), model.HashesOf(&tick.State), withMods) {
				fits = append(fits, at)
			}
		}
		header := &recordings[i].Header
		if len(fits) != 1 {
			if weight := rules.Votes(header.Spectator, header.Authority); weight > 0 && (tick != nil || t.mayHavePlayed(i, t.parted[founders[0]].Tick)) {
				d.Unheard, d.unheardVotes = d.Unheard+1, d.unheardVotes+weight
			}
			continue
		}
		group, count := &d.Groups[fits[0]], &votes[fits[0]]
		count.Add(header.Spectator, header.Authority)
		group.Files = append(group.Files, recordings[i].Name)
		group.Players, group.Spectators, group.Authorities = count.Players, count.Spectators, count.Authorities
	}
}

// founders picks a recording for each state, beginning with one that differs from
// another: one whose steps are not known may agree with all.
func founders(ticks []*wsr.Tick, withMods bool) []int {
	differ := func(a, b *wsr.Tick) bool {
		return a != nil && b != nil && rules.Differ(model.HashesOf(&a.State), model.HashesOf(&b.State), withMods)
	}
	found := []int{slices.IndexFunc(ticks, func(a *wsr.Tick) bool {
		return slices.ContainsFunc(ticks, func(b *wsr.Tick) bool { return differ(a, b) })
	})}
	for i, tick := range ticks {
		if !slices.ContainsFunc(found, func(founder int) bool { return !differ(ticks[founder], tick) }) {
			found = append(found, i)
		}
	}
	return found
}

// blame sorts the groups and names the suspects. It returns the first of each of the first two, in order.
func (d *Divergence) blame() (ours, theirs int) {
	slices.SortStableFunc(d.Groups, func(a, b Group) int { return b.Players - a.Players })
	var votes []model.Group
	for _, group := range d.Groups {
		votes = append(votes, model.Group{Players: group.Players, Authorities: group.Authorities})
	}
	d.Suspects = []string{}
	if right, decided := rules.Majority(votes, max(d.Unheard, d.unheardVotes)); decided {
		first := d.Groups[right]
		d.Groups = slices.Insert(slices.Delete(d.Groups, right, right+1), 0, first)
		for _, group := range d.Groups[1:] {
			d.Suspects = append(d.Suspects, group.Files...)
		}
	}
	return min(d.Groups[0].first, d.Groups[1].first), max(d.Groups[0].first, d.Groups[1].first)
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
	options := diff.Options{Epsilon: epsilon, OtherKeys: true, Types: FieldTypes(pair[0].Header.FieldTypes, pair[1].Header.FieldTypes)}
	for side, r := range pair {
		details, err := r.Details(wanted...)
		if states[side] = details[wanted[0]].State; err != nil || states[side] == nil {
			return err
		}
		if d.LastAgreedTick != nil && options.Agreed == nil {
			options.Agreed = details[*d.LastAgreedTick].State
		}
	}
	options.ExpectDifference = true
	// A state that is not JSON costs the diff, not the verdict.
	if result, err := diff.Compare(states[0], states[1], options); err == nil {
		d.DiffTick, d.Diff = &wanted[0], result
	}
	return nil
}

// FieldTypes returns the first of some sides' declarations that is there and can be read.
func FieldTypes(declared ...[]byte) diff.FieldTypes {
	for _, text := range declared {
		if types, err := diff.ParseFieldTypes(text); err == nil && len(text) > 0 {
			return types
		}
	}
	return diff.FieldTypes{}
}
