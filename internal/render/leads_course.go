package render

import (
	"fmt"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// wordCircumstance words what went into the match, and what a machine went through.
func wordCircumstance(g grounds) wording {
	const compareSaves = runTriage + ", which repeats that load on one machine if the game offers snapshots."
	checkSnapshot := fmt.Sprintf("check that %s, and all that it is computed from, is saved and restored on rollback.", g.path)
	redone := fmt.Sprintf("%s simulated ticks %d..%d again", capitalized(g.who), g.From, g.To)
	if g.From == g.To {
		redone = fmt.Sprintf("%s simulated tick %d again", capitalized(g.who), g.From)
	}
	switch g.Observation {
	case analysis.TestedOnPurpose:
		if g.f.DifferenceCount > 0 {
			return wording{
				title: "A test, in which the states differ as well",
				text:  "This was a test: --desync-test corrupted a hash on purpose. The states should then be equal, and they are not.",
				next:  "run without --desync-test; the differing fields are a desync of their own, or state that no hash covers.",
			}
		}
		return wording{
			title: "A test, made with --desync-test",
			text:  "This was a test: --desync-test corrupted a hash on purpose, so the states should be equal.",
			next:  "nothing to fix; run without --desync-test.",
		}
	case analysis.SetupDiffers:
		return wordSetup(g)
	case analysis.InputDiffers, analysis.InputDiffered:
		return wordInput(g)
	case analysis.MemberLeft:
		return wording{
			title: g.pattern + " differs when a member leaves",
			text:  departure(g.Departure) + ". Machines may have handled its leaving on different ticks.",
			next:  checkLeaving,
		}
	case analysis.DiffersFromStart:
		return wording{
			"differs from the first tick", g.pattern + " differs from the first tick",
			"The state differs from the first tick that both sides have, so the machines may have started from different setups, seeds or saved states.",
			"compare what each machine loads and initialises before the first tick.",
		}
	case analysis.DiffersFromJoin:
		return wording{
			"a late joiner differs from its first tick", "A joiner differs from its first tick",
			fmt.Sprintf("%s joined or resumed at tick %d and differs from its first tick: look at saving and loading, above all at state that is rebuilt rather than saved.", capitalized(g.who), g.Tick),
			compareSaves,
		}
	case analysis.JoinedEarlier:
		return wording{
			fmt.Sprintf("%s joined or loaded at tick %d", g.who, g.From), g.pattern + " differs after a join or load",
			fmt.Sprintf("%s joined or loaded at tick %d, and %s differs %s later. That fits state outside the hash, such as a cache, which loading rebuilds or resets while the others keep theirs.",
				capitalized(g.who), g.From, g.path, Counted(int64(g.Tick)-int64(g.From), "tick")),
			compareSaves,
		}
	case analysis.ChangedWhenRedone:
		return wording{
			"a tick changed when it was simulated again", g.pattern + " is not restored on rollback",
			fmt.Sprintf("%s with the same inputs, and tick %d came out differently. So %s differs at a confirmed tick because something behind it is not restored on rollback.", redone, g.Tick, g.path),
			checkSnapshot,
		}
	case analysis.TriedByLoading:
		return wordSyncTest(g, checkSnapshot)
	case analysis.RolledBack:
		return wording{
			"follows a rollback", g.pattern + " differs after a rollback",
			fmt.Sprintf("%s, and %s differs at a confirmed tick, %d. That fits state that rollback does not restore, such as a counter, a cache or an order of things.%s",
				redone, g.path, g.Tick, g.alike()),
			runTriage + ", which repeats that rollback on one machine if the game offers snapshots.",
		}
	case analysis.UsesRollback:
		return wording{
			title: g.pattern + " differs",
			text:  fmt.Sprintf("The game uses rollback, and %s differs at a confirmed tick. It may not be restored on rollback, so that ticks simulated twice count twice.", g.path),
			next:  "run `wsxd synctest RECORDING -- GAME`, which names any field that rollback does not restore.",
		}
	}
	return wording{}
}

func wordSyncTest(g grounds, checkSnapshot string) wording {
	const shown = "In a synctest, %s differs at tick %d each time that %s, and never in plain play."
	if g.To == 0 {
		return wording{
			"differs after a load in a new process", g.pattern + " is not restored by a load",
			fmt.Sprintf(shown, g.path, g.Tick, fmt.Sprint("a new process loads the save before tick ", g.From)),
			fmt.Sprintf("check that %s, and all that it is computed from, is saved, or rebuilt just as the game had it.", g.path),
		}
	}
	return wording{
		"differs after a rollback", g.pattern + " is not restored on rollback",
		fmt.Sprintf(shown, g.path, g.Tick, fmt.Sprintf("ticks %d to %d are simulated again", g.From, g.To)),
		checkSnapshot,
	}
}

func (g grounds) alike() string {
	if g.Alike {
		return " Both sides name the same build and platform, so compiler flags should not be the cause."
	}
	return ""
}

func wordSetup(g grounds) wording {
	s := g.firstSetting()
	subject, next := "The setup differs", "give every machine the same "+s.Key+"; if it may differ, keep it out of the simulation."
	switch file, isFile := strings.CutPrefix(s.Key, "file."); {
	case s.Key == "build":
		subject = "The builds differ"
		next = "if these builds are meant to agree, run " + besideOther + "; if not, keep them out of one match."
	case s.Key == "content":
		subject, next = "The content differs", "compare the two sides' data files; `wsxd run --content PATH` names the one that differs."
	case s.Key == "mods":
		subject, next = "The mods differ", "give every machine the same mods."
	case isFile:
		subject, next = "The data file "+file+" differs", "give every machine the same "+file+"."
	case strings.HasSuffix(s.Key, "args"):
		subject, next = "The launch arguments differ", "launch every machine with these arguments alike; if they may differ, have the host decide them."
	}
	w := wording{title: subject, text: fmt.Sprintf("%s (%s), which alone may explain everything else here.", subject, g.settings()), next: next}
	if s.Key != "build" { // the headline names builds anyway
		w.brief = fmt.Sprintf("%s (%s)", strings.ToLower(subject[:1])+subject[1:], g.v.setting(g.f.Report, s))
	}
	return w
}

const checkLeaving = "check that all machines agree on the last tick for which a leaving player's input counts."

func wordInput(g grounds) wording {
	change := g.v.values(&diff.Change{Ours: g.Step.Ours, Theirs: g.Step.Theirs})
	if g.Step.Site != diff.Root {
		change = g.Step.Site + " " + change
	}
	w := wording{
		fmt.Sprintf("the inputs differ at tick %d", g.Tick), "Machines ran a tick with different inputs",
		fmt.Sprintf("The inputs differ at tick %d (%s), so the simulation may be sound and the fault may lie in how inputs are delivered.", g.Tick, change),
		"check that no machine runs a tick before it has every player's input for it.",
	}
	if g.Observation == analysis.InputDiffered {
		w.text = fmt.Sprintf("The inputs differed at tick %d (%s), and the hashes still agreed. That matters only if it takes effect later.", g.Tick, change)
	}
	if g.Departure != nil {
		w.brief, w.text, w.next = w.brief+", when a member left", w.text+" "+departure(g.Departure)+".", checkLeaving
	}
	return w
}

func departure(d *analysis.Departure) string {
	switch {
	case d == nil:
		return "A member left"
	case d.Before:
		return fmt.Sprintf("A member left just before: %s, at tick %d", d.Peer, d.Tick)
	}
	return fmt.Sprintf("A member left just before or after: %s, seen gone by tick %d", d.Peer, d.Tick)
}
