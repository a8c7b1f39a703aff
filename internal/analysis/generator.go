package analysis

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/analysis/words"
)

// A generator is stepped at most so far to reach another of its states.
const mostDraws = 4096

// generatorStep advances a well-known generator whose whole state is one number.
type generatorStep func(state uint64) uint64

func congruential(factor, increment uint64, bits uint) generatorStep {
	return func(x uint64) uint64 { return (x*factor + increment) & (1<<bits - 1) }
}

func lehmer(factor uint64) generatorStep {
	return func(x uint64) uint64 { return x % (1<<31 - 1) * factor % (1<<31 - 1) }
}

func xorshift(a, b, c, bits uint) generatorStep {
	return func(x uint64) uint64 {
		mask := uint64(1)<<bits - 1
		x ^= x << a & mask
		x ^= x >> b
		return x ^ x<<c&mask
	}
}

var knownGenerators = []generatorStep{
	congruential(1103515245, 12345, 31), congruential(1103515245, 12345, 32), // C's example, and glibc
	congruential(214013, 2531011, 32),                             // Microsoft's C
	congruential(1664525, 1013904223, 32),                         // Numerical Recipes
	congruential(22695477, 1, 32), congruential(134775813, 1, 32), // Borland
	congruential(25214903917, 11, 48),                                        // Java, and drand48
	congruential(6364136223846793005, 1442695040888963407, 64),               // PCG
	congruential(1, 0x9e3779b97f4a7c15, 64), congruential(1, 0x6d2b79f5, 32), // SplitMix, Mulberry
	lehmer(16807), lehmer(48271), xorshift(13, 17, 5, 32), xorshift(13, 7, 17, 64),
}

// stateOf reads a generator's state, which games print signed or not.
func stateOf(text string) (uint64, bool) {
	if state, err := strconv.ParseUint(text, 10, 64); err == nil {
		return state, state > 1<<16 // small numbers follow each other by chance
	}
	state, err := strconv.ParseInt(text, 10, 64)
	if int64(int32(state)) == state {
		return uint64(uint32(state)), err == nil && state < -1<<16
	}
	return uint64(state), err == nil
}

// drawsBetween counts the draws that take a known generator from one state to another, or returns 0.
func drawsBetween(from, to string) int {
	start, ok := stateOf(from)
	goal, goalOK := stateOf(to)
	if !ok || !goalOK {
		return 0
	}
	for _, next := range knownGenerators {
		for draws, state := 1, next(start); draws <= mostDraws; draws, state = draws+1, next(state) {
			if state == goal {
				return draws
			}
		}
	}
	return 0
}

func isGeneratorWord(word string) bool {
	word = strings.TrimPrefix(word, "p") // pseudo
	return word == "lcg" || word == "xorshift" || word == "seed" || strings.HasSuffix(word, "rng") ||
		slices.ContainsFunc([]string{"rng", "rand", "rnd"}, func(start string) bool { return strings.HasPrefix(word, start) })
}

// namesGenerator takes rng, sharedRandom and randomState, but not randomEventTimer or seedCount.
func namesGenerator(name string) bool {
	all := slices.Collect(words.Of(name))
	at := slices.IndexFunc(all, isGeneratorWord)
	if at < 0 || all[at] == "seed" {
		return at >= 0 && at == len(all)-1
	}
	return !slices.ContainsFunc(all[at+1:], func(word string) bool { return !generatorParts.In(word) && !drawCountWords.In(word) })
}

// isGenerator reports whether a field is part of a random generator, by its declared type or its name.
func isGenerator(c diff.Change) bool {
	if c.Type != "" || c.Trait == diff.Missing {
		return c.Type == diff.TypeRandom
	}
	// An entity's own seed is rather drawn from a generator than one itself.
	inList := strings.Contains(c.Pattern, "[].")
	return slices.ContainsFunc(strings.Split(c.Pattern, "."), func(name string) bool { return namesGenerator(name) && (!inList || name != "seed") })
}

func (p *pair) generatorComponent() string {
	if i := slices.IndexFunc(p.Differing, namesGenerator); i >= 0 && p.tick == p.Tick {
		return p.Differing[i]
	}
	return ""
}

// drawsAhead says by how many draws our generator leads, or 0 if the change does not tell.
func drawsAhead(c diff.Change) int {
	if ahead := drawsBetween(c.Theirs, c.Ours) - drawsBetween(c.Ours, c.Theirs); ahead != 0 {
		return ahead
	}
	gap, ok := gapOf(c.Ours, c.Theirs)
	if !ok || !drawCountWords.Within(lastName(c.Pattern)) || gap > mostDraws || gap < -mostDraws {
		return 0
	}
	// An index into a table of 256 wraps round.
	if before, err := strconv.Atoi(c.Agreed); err == nil && before < 256 {
		ours, _ := strconv.Atoi(c.Ours)
		theirs, _ := strconv.Atoi(c.Theirs)
		if min(ours, theirs) < before && max(ours, theirs) < 256 {
			return (ours-before)&255 - (theirs-before)&255
		}
	}
	return int(gap)
}

func (p *pair) generator() *cause {
	if len(p.draws) == 0 {
		if component := p.generatorComponent(); component != "" && !p.Test {
			field := &diff.Change{Path: "component " + component}
			return p.signedByDraws(suggest(RandomDraws, Possible, Grounds{Observation: GeneratorAhead, Field: field}), component)
		}
		return nil
	}
	const mostTried = 8
	grounds := Grounds{Observation: GeneratorAhead, Field: &p.draws[0]}
	name := generatorOf(p.draws[0].Pattern)
	for i, c := range p.draws[:min(len(p.draws), mostTried)] {
		if ahead := drawsAhead(c); ahead != 0 {
			grounds.Field, grounds.Side, grounds.Count = &p.draws[i], Ours, max(ahead, -ahead)
			if ahead < 0 {
				grounds.Side = Theirs
			}
			break
		}
	}
	if grounds.Count == 0 {
		if side := reseeded(p.draws[0]); side != "" {
			return p.signedByDraws(suggest(LocalSource, Likely, Grounds{Observation: GeneratorReseeded, Field: &p.draws[0], Side: side}), name)
		}
	}
	// If a single thing went differently, the draws may as well follow from that. A shifted stream scrambles many.
	entities := mapped(p.changes, entityOf)
	slices.Sort(entities)
	entities = slices.DeleteFunc(slices.Compact(entities), func(entity string) bool { return entity == "" })
	if len(entities) == 1 {
		if i := slices.IndexFunc(p.changes, func(c diff.Change) bool { return grounds.Side != "" && decidedBy(c) == grounds.Side }); i >= 0 {
			return suggest(Branch, Possible, Grounds{Observation: OnOneSide, Field: &p.changes[i], Side: grounds.Side}).signedBy(p, p.key)
		}
	}
	found := suggest(RandomDraws, likelyIf(len(entities) > 1 && p.system() == "" || len(p.changes) == 0), grounds)
	found.mayBeEffect = len(p.changes) > 0
	return p.signedByDraws(found, name)
}

// decidedBy names the side that alone made an entity or gave it another state, as opposed to another amount.
func decidedBy(c diff.Change) string {
	_, isAmount := gapOf(c.Ours, c.Theirs)
	switch before := cmp.Or(c.Agreed, diff.None); {
	case isAmount:
		return ""
	case before == c.Theirs:
		return Ours
	case before == c.Ours:
		return Theirs
	}
	return ""
}

func (p *pair) signedByDraws(c *cause, generator string) *cause {
	if p.system() != "" {
		return c.signedBy(p, nil)
	}
	return c.signed(ByDraws, generator)
}

// reseeded names the side that a known generator cannot have reached by drawing, if it reached the other.
func reseeded(c diff.Change) string {
	ours, theirs := drawsBetween(c.Agreed, c.Ours) > 0, drawsBetween(c.Agreed, c.Theirs) > 0
	switch {
	case ours && !theirs && c.Theirs != c.Agreed:
		return Theirs
	case theirs && !ours && c.Ours != c.Agreed:
		return Ours
	}
	return ""
}

// generatorOf cuts a path back to the generator, since which of its parts differ varies.
func generatorOf(pattern string) string {
	names := strings.Split(pattern, ".")
	if i := slices.IndexFunc(names, namesGenerator); i >= 0 {
		names = names[:i+1]
	}
	return strings.TrimSuffix(strings.Join(names, "."), "[]")
}
