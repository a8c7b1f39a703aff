package rules

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

var list = []model.Contributor{{Name: "camera"}, {Name: "full", Every: 10}}

// side gives one run's state at a tick, or nil for a gap.
type side func(tick model.Tick) *model.State

func computing(camera, full func(model.Tick) uint64) side {
	return func(tick model.Tick) *model.State {
		hashes := []uint64{camera(tick), 0}
		if tick%10 == 0 {
			hashes[1] = full(tick)
		}
		return &model.State{Engine: uint64(tick), Mods: proto.FoldMods(list, hashes), Contributors: hashes}
	}
}

func steady(model.Tick) uint64 { return 7 }

func becomes(value uint64, from model.Tick) func(model.Tick) uint64 {
	return func(tick model.Tick) uint64 {
		if tick >= from {
			return value
		}
		return 7
	}
}

// hiding sends the mods hash without its parts between two ticks.
func hiding(s side, from, to model.Tick) side {
	return func(tick model.Tick) *model.State {
		state := s(tick)
		if from <= tick && tick <= to {
			clear(state.Contributors)
		}
		return state
	}
}

func without(s side, from, to model.Tick) side {
	return func(tick model.Tick) *model.State {
		if from <= tick && tick <= to {
			return nil
		}
		return s(tick)
	}
}

func judge(a, b side, starts ...model.Tick) string {
	c := Comparison{List: list, WithMods: true, Starts: starts}
	for tick := model.Tick(1); tick <= 100; tick++ {
		if ours, theirs := a(tick), b(tick); ours != nil && theirs != nil {
			c.Add(tick, ours, theirs)
		}
	}
	switch d := c.Divergence; {
	case c.Reused:
		return "reused"
	case d == nil:
		return "agree"
	case d.Exact:
		return fmt.Sprintf("exactly %d %s", d.Tick, d.Contrib)
	case d.LastAgreedTick == nil:
		return fmt.Sprintf("..%d %s", d.Tick, d.Contrib)
	default:
		return fmt.Sprintf("%d..%d %s", *d.LastAgreedTick, d.Tick, d.Contrib)
	}
}

func TestWindows(t *testing.T) {
	clean, camera, full := computing(steady, steady), computing(becomes(9, 45), steady), computing(steady, becomes(9, 45))
	failed := computing(becomes(0, 45), steady)
	for name, c := range map[string]struct{ got, want string }{
		"clean":                         {judge(clean, clean), "agree"},
		"every tick":                    {judge(clean, camera), "exactly 45 camera"},
		"every tenth":                   {judge(clean, full), "40..50 full"},
		"gap":                           {judge(without(clean, 41, 47), camera), "40..48 camera"},
		"failed":                        {judge(clean, failed), "exactly 45 camera"},
		"reused":                        {judge(clean, hiding(camera, 45, 45)), "reused"},
		"reused where the other failed": {judge(hiding(clean, 45, 45), failed), "reused"},
		"a reused hash proves nothing":  {judge(clean, hiding(camera, 42, 44)), "41..45 camera"},
		"only mods, none other due":     {judge(hiding(clean, 1, 100), hiding(camera, 1, 100)), "exactly 45 "},
		"only mods, another due":        {judge(hiding(clean, 1, 100), hiding(full, 1, 100)), "40..50 "},
		"only mods, one due in the gap": {judge(without(hiding(clean, 1, 100), 40, 46), hiding(camera, 1, 100)), "30..47 "},
		"from its start":                {judge(without(clean, 1, 59), camera, 60), "exactly 60 camera"},
		"start not seen":                {judge(without(clean, 1, 59), camera), "..60 camera"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", name, c.got, c.want)
		}
	}
}

func TestAMajorityStandsWhateverTheUnheardSay(t *testing.T) {
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		groups, unheard := make([]model.Group, 2+rng.IntN(3)), rng.IntN(3)
		for i := range groups {
			groups[i] = model.Group{Players: rng.IntN(6), Spectators: rng.IntN(9)}
		}
		index, decided := Majority(groups, unheard)
		stands := groups[index].Players > 0
		for i, other := range groups {
			stands = stands && (i == index || other.Players+unheard < groups[index].Players)
		}
		if decided != stands {
			t.Fatalf("%+v with %d unheard: group %d, decided %v", groups, unheard, index, decided)
		}
	}
	lagging := []model.Group{{Players: 1, Ours: true}, {Players: 2}}
	if got := []string{Suspect(lagging, 0), Suspect(lagging, 2)}; !slices.Equal(got, []string{model.SuspectUs, model.SuspectUnknown}) {
		t.Errorf("one against two, without and with two unheard: %v", got)
	}
}

func TestComponentsAreNamed(t *testing.T) {
	if got := DifferingComponents(nil, 0b100); !slices.Equal(got, []string{"worms"}) {
		t.Errorf("default names: %v", got)
	}
	if got := DifferingComponents([]string{"a"}, 0b101); !slices.Equal(got, []string{"a", "component 3"}) {
		t.Errorf("own names: %v", got)
	}
}

func TestAnAuthorityOutweighsAnyMajorityUnlessAnotherMayDisagree(t *testing.T) {
	many, server := model.Group{Players: 5, Ours: true}, model.Group{Spectators: 1, Authorities: 1}
	for name, c := range map[string]struct {
		groups  []model.Group
		unheard int
		want    string
	}{
		"against a majority":  {[]model.Group{many, server}, 20, model.SuspectUs},
		"in a tie":            {[]model.Group{{Players: 1, Authorities: 1, Ours: true}, {Players: 1}}, 0, model.SuspectThem},
		"two that agree":      {[]model.Group{many, {Players: 2, Authorities: 2}}, 0, model.SuspectUs},
		"two that disagree":   {[]model.Group{many, server, server}, 0, model.SuspectUnknown},
		"a second is unheard": {[]model.Group{many, server}, Votes(true, true), model.SuspectUnknown},
		"the only is unheard": {[]model.Group{many, {Players: 1}}, Votes(false, true), model.SuspectUnknown},
	} {
		if got := Suspect(c.groups, c.unheard); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}
