package compare

import (
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
)

// SameText reports whether two declared values may be equal. Redaction hides
// whether they are, which is no evidence that they differ.
func SameText(a, b string) bool { return redact.MayBeEqual(a, b, false) }

// SameContributors reports whether two mods hashes are comparable.
func SameContributors(a, b []model.Contributor) bool {
	return slices.EqualFunc(a, b, func(x, y model.Contributor) bool {
		return SameText(x.Name, y.Name) && x.Version == y.Version && max(x.Every, 1) == max(y.Every, 1)
	})
}

// SetupDifference returns the first difference of two setups as a line of a
// diff, or "" if there is none or either is not known.
func SetupDifference(a, b []byte) (string, error) {
	if a == nil || b == nil {
		return "", nil
	}
	// One level down, a member called "local" counts like any other.
	wrap := func(setup []byte) []byte { return fmt.Appendf(nil, `{"setup":%s}`, setup) }
	result, err := diff.Compare(wrap(a), wrap(b), diff.Options{OtherKeys: true})
	if err != nil {
		return "", fmt.Errorf("comparing the setups: %w", err)
	}
	if len(result.Changes) == 0 {
		return "", nil
	}
	return result.Changes[0].String(), nil
}
