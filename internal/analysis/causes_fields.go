package analysis

import (
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// The causes here come from the differing fields; those in causes.go from the circumstances.

func firstWith(trait diff.Trait, changes []diff.Change) *diff.Change {
	if i := slices.IndexFunc(changes, func(c diff.Change) bool { return c.Trait == trait }); i >= 0 {
		return &changes[i]
	}
	return nil
}

// fieldWith makes the rule for a trait that is a cause wherever it appears.
func fieldWith(trait diff.Trait) func(*Findings) *Cause {
	return func(f *Findings) *Cause {
		if f.Fields == nil {
			return nil
		}
		field := firstWith(trait, f.Fields.Changes)
		return when(field != nil, Cause{Field: field})
	}
}

// traitSignedBy maps the causes that one field can give to a report to the trait of that field.
var traitSignedBy = map[string]diff.Trait{ByOrder: diff.Order, ByNonFinite: diff.NonFinite, ByOverflow: diff.Overflow}

// SigningField returns the listed field that a report's Cause rests on, or nil.
func SigningField(r *Report) *diff.Change {
	if trait, particular := traitSignedBy[r.Cause]; particular {
		return firstWith(trait, r.Differences)
	}
	key := (&diff.Result{Changes: r.Differences}).KeyChange()
	if r.Cause == ByValue && r.DifferenceCount > len(r.Differences) && key != nil &&
		slices.Contains([]diff.Trait{diff.Rounding, diff.SignedZero, diff.Spelling}, key.Trait) {
		return nil // Such fields alone would have been signed as drift.
	}
	return key
}

func (f *Findings) unlistedField() *Cause { return when(f.keyUnlisted, Cause{}) }

// keyIs reports whether the field that says the most has one of the traits.
func (f *Findings) keyIs(traits ...diff.Trait) bool {
	return f.Key != nil && slices.Contains(traits, f.Key.Trait)
}

// explained reports whether something earlier than the fields accounts for them.
func (f *Findings) explained() bool { return f.has(Input, FirstTick, Load, ExtraCall) }

func (f *Findings) localeOfOrder() *Cause {
	if !f.keyIs(diff.Order) {
		return nil
	}
	return f.locale()
}

// localeBorneOut needs more than that two players' locales differ, as they often do.
func (f *Findings) localeBorneOut() *Cause {
	compared := 0
	for _, peer := range f.Peers {
		if peer.Engine != nil && len(peer.Environment) > 0 {
			compared++
		}
	}
	if f.Key == nil || compared < 2 && !strings.HasPrefix(f.Key.Ours, `"`) {
		return nil
	}
	return f.locale()
}

func (f *Findings) locale() *Cause {
	locales := f.settingsAbout("locale", "lang", "culture")
	return when(locales != nil && f.keyIs(diff.Order, diff.Value, diff.Missing) && !f.has(Locale), Cause{Field: f.Key, Settings: locales})
}

func (f *Findings) rounding() *Cause {
	slight := f.keyIs(diff.Rounding, diff.SignedZero) || f.Key != nil && f.Key.Kind == diff.Drift && !f.keyIs(diff.Spelling)
	return when(slight, Cause{Field: f.Key, Settings: f.settingsAbout("arch", "cpu", "os", "env.")})
}

func (f *Findings) spelling() *Cause { return when(f.keyIs(diff.Spelling), Cause{Field: f.Key}) }

func (f *Findings) missing() *Cause {
	if !f.keyIs(diff.Missing) || f.explained() {
		return nil
	} else if f.Key.Ours == diff.None {
		return &Cause{Field: f.Key, Side: Ours}
	}
	return &Cause{Field: f.Key, Side: Theirs}
}

func (f *Findings) rollback() *Cause {
	return when(f.Rollback && f.keyIs(diff.Value, diff.Missing) && !f.explained(), Cause{Field: f.Key})
}

func (f *Findings) value() *Cause {
	if !f.keyIs(diff.Value, diff.OtherType) || f.explained() || f.has(Rounding, BlindSpot, Contributor, FailedContributor) {
		return nil
	}
	cause := &Cause{Field: f.Key}
	switch f.Key.Agreed {
	case f.Key.Ours:
		cause.Side = Theirs
	case f.Key.Theirs:
		cause.Side = Ours
	}
	return cause
}

func (f *Findings) noFieldDiffers() bool { return f.Fields != nil && f.Fields.Total == 0 && !f.Test }

func (f *Findings) redacted() *Cause { return when(f.noFieldDiffers() && len(f.Hidden) > 0, Cause{}) }

func (f *Findings) undescribed() *Cause {
	return when(f.noFieldDiffers() && !f.has(Redacted), Cause{MayBeHidden: f.mayHide})
}

func (f *Findings) noStates() *Cause { return when(f.Fields == nil, Cause{}) }
