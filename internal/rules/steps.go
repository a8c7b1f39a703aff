package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/model"
)

// A state's Steps holds a hash of 32 bits for each of model.StepParts, the first
// lowest. One that is 0 does not count, so the value also tells the game's list.

// JoinSteps makes Steps of the hashes of the parts that count.
func JoinSteps(hashes [len(model.StepParts)]uint64, counts [len(model.StepParts)]bool) (steps uint64) {
	for part, hash := range hashes {
		if counts[part] {
			steps |= uint64(max(uint32(hash^hash>>32), 1)) << (32 * part)
		}
	}
	return steps
}

// StepHash is the hash of one of model.StepParts, or 0.
func StepHash(steps uint64, part int) uint64 { return uint64(uint32(steps >> (32 * part))) }

// StepsCompared reports whether both sides hashed something, and the same parts.
func StepsCompared(a, b uint64) bool {
	return a != 0 && (uint32(a) == 0) == (uint32(b) == 0) && (a>>32 == 0) == (b>>32 == 0)
}

// StepsDiffer reports whether the traces or inputs count, and disagree.
func StepsDiffer(a, b uint64) bool { return a != b && StepsCompared(a, b) }

// DifferingSteps names the parts that make StepsDiffer.
func DifferingSteps(a, b uint64) (differing []string) {
	for part, name := range model.StepParts {
		if StepsCompared(a, b) && StepHash(a, part) != StepHash(b, part) {
			differing = append(differing, name)
		}
	}
	return differing
}

// WithoutInput leaves of two Steps what is to be compared if the input is not.
func WithoutInput(a, b uint64) (uint64, uint64) {
	if !StepsCompared(a, b) {
		return 0, 0
	}
	return StepHash(a, 0), StepHash(b, 0)
}

// NameSteps words a game's list of the parts that count.
func NameSteps(list []string) string {
	known := slices.DeleteFunc(slices.Clone(model.StepParts[:]), func(part string) bool { return !slices.Contains(list, part) })
	return cmp.Or(strings.Join(known, " and "), "neither")
}
