package triage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/proctree"
	"github.com/wsxd/wsxd/internal/render/term"
)

// This file decides under which conditions the game is replayed.

// The factors that are no variable of --vary. Those are named with their "=".
const (
	byInputs = "inputs"
	byCores  = "cores"
	byLocale = "locale"
	byZone   = "timezone"
)

// condition is how a game is run.
type condition struct {
	// inputs is the side whose inputs are played.
	inputs  *side
	oneCore bool
	// settings has the variables of each factor that is not left as this machine has it.
	settings map[string][]string
}

func (c condition) with(factor string, env []string) condition {
	if c.settings = maps.Clone(c.settings); env == nil {
		delete(c.settings, factor)
	} else {
		c.settings[factor] = env
	}
	return c
}

// env has the user's variables last, so that they win.
func (c condition) env() []string {
	env := slices.Concat(c.settings[byLocale], c.settings[byZone])
	for _, factor := range slices.Sorted(maps.Keys(c.settings)) {
		if factor != byLocale && factor != byZone {
			env = append(env, c.settings[factor]...)
		}
	}
	return env
}

// plain reports whether this machine is left as it is.
func (c condition) plain() bool { return len(c.settings) == 0 && !c.oneCore }

// apart lists the factors in which two conditions differ.
func (c condition) apart(other condition) (factors []string) {
	if c.inputs != other.inputs {
		factors = append(factors, byInputs)
	}
	if c.oneCore != other.oneCore {
		factors = append(factors, byCores)
	}
	all := maps.Clone(c.settings)
	maps.Copy(all, other.settings)
	for _, factor := range slices.Sorted(maps.Keys(all)) {
		if !slices.Equal(c.settings[factor], other.settings[factor]) {
			factors = append(factors, factor)
		}
	}
	return factors
}

// describe words what the condition has for those factors.
func (c condition) describe(factors ...string) string {
	var words []string
	for _, factor := range factors {
		switch env := c.settings[factor]; {
		case factor == byInputs:
			words = append(words, c.inputs.whose()+" inputs")
		case factor == byCores && c.oneCore:
			words = append(words, "one core")
		case factor == byCores:
			words = append(words, "all cores")
		case env == nil:
			words = append(words, "this machine's "+strings.TrimSuffix(factor, "="))
		default:
			words = append(words, strings.Join(env, " "))
		}
	}
	return strings.Join(words, ", ")
}

func (c condition) String() string {
	return c.describe(append([]string{byInputs}, c.apart(condition{inputs: c.inputs, settings: map[string][]string{}})...)...)
}

func (s *side) whose() string { return map[string]string{Ours: "our", Theirs: "their"}[s.name] }

// plan starts from this machine as it is, then takes our side's settings, and changes one factor at a time.
func (t *triage) plan(ctx context.Context) {
	here := condition{inputs: t.ours, settings: map[string][]string{}}
	ourLocale, theirLocale := t.ofMachines(ctx, locales)
	ourZone, theirZone := t.ofMachines(ctx, zones)
	asOurs, asTheirs := here.with(byLocale, ourLocale).with(byZone, ourZone), here.with(byLocale, theirLocale).with(byZone, theirZone)
	t.add(here)
	t.add(asOurs)
	if t.firstInput != nil && !t.NoInputs {
		asTheirs.inputs = t.theirs
		t.add(condition{inputs: t.theirs, settings: here.settings})
		t.add(condition{inputs: t.theirs, settings: asOurs.settings})
	}
	t.add(asOurs.with(byLocale, theirLocale))
	t.add(asOurs.with(byZone, theirZone))
	t.add(asTheirs)
	t.addGames(ctx, asOurs, locales)
	t.addGames(ctx, asOurs, zones)
	for _, v := range t.Vary {
		for _, value := range v.Values {
			t.add(asOurs.with(v.Name+"=", []string{v.Name + "=" + value}))
		}
	}
	pinned := asOurs
	switch pinned.oneCore = true; {
	case !proctree.CanPin:
		t.skip(pinned.String(), "this system cannot confine a game to one core")
	case runtime.NumCPU() == 1:
		t.skip("several cores", "this machine has one, on which a race may never show")
	default:
		t.add(pinned)
	}
}

func (t *triage) add(c condition) {
	if !slices.ContainsFunc(t.replays, func(e *replays) bool { return len(e.apart(c)) == 0 }) {
		t.replays = append(t.replays, &replays{condition: c})
	}
}

// place is the locale or the time zone.
type place struct {
	// key is its factor, and its key in a report's environment.
	key       string
	variables func(value string) []string
	missing   func(ctx context.Context, env []string) []string
}

var (
	locales = place{byLocale, localeVariables, missingLocales}
	zones   = place{byZone, zoneVariables, missingZones}
)

// ofMachines returns each side's variables: nil if they are not known, or if both had this machine's.
func (t *triage) ofMachines(ctx context.Context, p place) (ours, theirs []string) {
	a := t.ours.environment[p.key]
	b := cmp.Or(t.theirs.environment[p.key], a)
	if a == t.machine[p.key] && b == a {
		t.skip("each machine's "+p.key, "both had this one's")
		return nil, nil
	}
	return t.checked(ctx, p, a), t.checked(ctx, p, b)
}

// addGames tries what the games themselves named, where that sets them apart: a game need not follow its machine.
func (t *triage) addGames(ctx context.Context, base condition, p place) {
	a, b := t.ours.environment["env."+p.key], t.theirs.environment["env."+p.key]
	if a != b && p.variables(a) != nil && p.variables(b) != nil {
		t.add(base.with(p.key, t.checked(ctx, p, a)))
		t.add(base.with(p.key, t.checked(ctx, p, b)))
	}
}

func (t *triage) checked(ctx context.Context, p place, value string) []string {
	env := p.variables(value)
	if env == nil {
		t.skip(fmt.Sprintf("the %s %q", p.key, term.Clip(value, 60)), "it does not have a form that wsxd passes on")
		return nil
	}
	if runtime.GOOS == "windows" {
		t.note("Locales and time zones were set as LC_ALL and TZ, which most Windows games do not read.")
		return env
	}
	for _, name := range p.missing(ctx, env) {
		t.note("The %s %s is not installed here. It was tried all the same, but the system's libraries will not follow it.", p.key, name)
	}
	return env
}
