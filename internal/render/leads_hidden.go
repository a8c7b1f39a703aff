package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
)

// wordHidden words the causes that lie outside the engine's hash, or outside what the bundle shows.
func wordHidden(g grounds) wording {
	name, hashes := g.Contributor.Name, differingHashes(g.f.Report)
	switch g.Observation {
	case analysis.DifferedUnhashed:
		return wordOrigin(g)
	case analysis.BlindSpot:
		return wording{
			"a blind spot of the per-tick hash, " + g.when(), g.pattern + " differs unseen by the per-tick hash",
			fmt.Sprintf("The per-tick hash missed it: it still agrees, and only %s, computed every %d ticks, differs. That suggests a blind spot, with the cause %s.", name, g.Contributor.Every, g.when()),
			"add " + g.pattern + " to the per-tick hash; the next desync then has its exact tick.",
		}
	case analysis.CheckFailedEarly:
		return wording{
			text: fmt.Sprintf("The game's own check failed at tick %d, while the hashes still agreed, so they may miss state that it covers.", g.Tick),
			next: "add what the game's own check covers to the hash.",
		}
	case analysis.ContributorFailed:
		return wording{
			"contributor " + name + " failed on one side", "Contributor " + name + " fails on one side",
			fmt.Sprintf("Contributor %s gave no hash on one side, so it may have failed or been switched off there.", name),
			"search that machine's logs for " + name + ".",
		}
	case analysis.ContributorAlone, analysis.ContributorToo:
		w := wording{
			"contributor " + name, "Contributor " + name + " differs",
			fmt.Sprintf("The engine agrees and contributor %s differs. It may read something local, such as a setting, the clock or the camera, or hash state that need not be shared.", name),
			fmt.Sprintf("check what %s reads besides the shared state and the inputs.", name),
		}
		if g.Observation == analysis.ContributorToo {
			w.text = fmt.Sprintf("Contributor %s differs in the same tick as the engine, so either may have changed the other.", name)
		}
		return w
	case analysis.HiddenByRedaction:
		return wordRedacted(g.f.Report)
	case analysis.StatesEqual:
		w := wording{
			"the hashes differ in " + hashes + ", but the details are equal", "The hash of " + hashes + " differs, and no field does",
			fmt.Sprintf("The hashes differ but the details are equal: the detail probably lacks some state that goes into %s, or rounds its floats; or the hash takes in padding, addresses or a hash map's order.", hashes),
			"write into the detail everything that goes into " + hashes + ", with floats in full.",
		}
		if g.Shape == analysis.MaybeRedacted {
			w.text += " The difference may also lie in a value that redaction hides."
		}
		return w
	case analysis.NoStates:
		return wordNoStates(g)
	}
	return wording{}
}

func wordOrigin(g grounds) wording {
	earlier := Counted(int64(g.f.Tick)-int64(g.Tick), "tick") + " before the hashes"
	if g.Step.Site != "" && g.Step.Tick == g.Tick && g.Shape == analysis.InTrace {
		return wording{
			fmt.Sprintf("the traces already differ at tick %d", g.Tick), "Unhashed state differs at " + codeOf(g.Step),
			fmt.Sprintf("The traces differ from tick %d on, %s, at %s (%s). So state outside the per-tick hash differed first.", g.Tick, earlier, callOf(g.Step), g.v.both(g.Step.Ours, g.Step.Theirs)),
			fmt.Sprintf("put what %s reads into the hash or into `watch`.", codeOf(g.Step)),
		}
	}
	// An index of that tick may be another entity's by now.
	path := cmp.Or(g.Field.IDPath, g.Field.Path)
	return wording{
		fmt.Sprintf("%s already differs at tick %d (%s)", path, g.Tick, g.v.values(g.Field)), g.pattern + " differs before the hashes do",
		fmt.Sprintf("%s differs at tick %d (%s), %s, and the per-tick hash does not cover it.%s", g.path, g.Tick, g.v.values(g.Field), earlier, g.whoChanged()),
		fmt.Sprintf("break on writes to %s in or before tick %d, and add it to the hash; `wsxd inspect BUNDLE --field '%s'` shows it over time.", path, g.Tick, strings.ReplaceAll(path, "'", "")),
	}
}

func wordRedacted(r *analysis.Report) wording {
	const most = 3
	named := r.Hidden[:min(len(r.Hidden), most)]
	fields := strings.Join(named, ", ")
	if more := r.HiddenCount - len(named); more > 0 {
		fields += " or " + Counted(more, "more field")
	}
	return wording{
		"redaction may hide the difference, in " + fields, "The hash of " + differingHashes(r) + " differs in something redacted",
		fmt.Sprintf("No readable field differs, but redaction hides part of %s, so the difference may lie there. If not, the detail lacks some state that goes into %s.", fields, differingHashes(r)),
		fmt.Sprintf("check whether a user's name, a home path or a secret gets into %s; `wsxd compare` on the players' own recordings shows the values.", fields),
	}
}

func wordNoStates(g grounds) wording {
	f, next := g.f, "have the game send a detail with each tick, or answer want-detail, and reproduce it."
	switch {
	case f.Unreadable != nil:
		next = "have the game write its detail as JSON, and reproduce it."
	case !f.Detail.Local && !f.Detail.Peer:
	case f.Source == analysis.SourceReplay:
		next = "name a build that matches with `wsxd replay --reference`, which gives the fields at that very tick."
	default:
		next = "get the other player's bundle and run `wsxd diff` on the two; each supplies what the other lacks."
	}
	return wording{
		title: "The hash of " + differingHashes(f.Report) + " differs",
		text:  fmt.Sprintf("No field can be named, since %s. The cause probably lies in the state behind %s.", g.v.whyNoFields(f), differingHashes(f.Report)),
		next:  next,
	}
}
