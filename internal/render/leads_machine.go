package render

import (
	"cmp"
	"fmt"

	"github.com/wsxd/wsxd/internal/analysis"
)

var shapes = map[analysis.Shape]string{
	analysis.Address:    "looks like a memory address, as a pointer or an uninitialised variable holds",
	analysis.Clock:      "looks like the machine's clock",
	analysis.Unset:      "holds what a debug build fills unwritten or freed memory with",
	analysis.OffByOne:   "is off by one, as when a float that is rounded differently becomes an integer",
	analysis.Exchanged:  "looks as if two results had changed places, as when compilers evaluate a call's arguments in opposite order",
	analysis.Sign:       "is signed on one side and unsigned on the other",
	analysis.Written:    "is the same text in another letter case or punctuation",
	analysis.Parsed:     "looks like a number that was read with another decimal separator",
	analysis.Sorted:     "is sorted by text, in another order",
	analysis.Translated: "has letters beyond ASCII on one side only, as translated text does",
	analysis.Text:       "may depend on translated text",
}

// wordMachine words the causes that lie in what sets the machines apart.
func wordMachine(g grounds) wording {
	differs := g.path + " " + cmp.Or(shapes[g.Shape], "differs")
	if g.Field.Ours != "" || g.Field.Theirs != "" { // Exchanged calls may leave the states equal.
		differs += " (" + g.v.values(g.Field) + ")"
	}
	findSource := fmt.Sprintf("break on writes to %s %s, and check where each operand comes from.", g.path, g.when())
	fromMachine := g.pattern + " comes from the machine"
	s := g.firstSetting()
	switch g.Observation {
	case analysis.MachineValue:
		return wording{"a value from the machine", fromMachine, differs + ".", findSource}
	case analysis.EachItsOwn:
		return wording{
			"each machine has its own state", fromMachine,
			fmt.Sprintf("The machines have %d different states, and %s. So its value probably comes from the machine: a local random stream, the clock, an address or an uninitialised variable.", g.Count, differs),
			runTriage + ", which shows whether it varies from run to run on one machine.",
		}
	case analysis.ValueOfSetting, analysis.SettingDiffers:
		w := wording{
			"the setting " + s.Key + " differs", g.pattern + " may follow the setting " + s.Key,
			fmt.Sprintf("%s, and so do the settings (%s). The simulation may read one.", differs, g.settings()),
			fmt.Sprintf("run `wsxd triage BUNDLE --vary NAME=A,B -- GAME`, with an environment variable that sets %s to each side's value.", s.Key),
		}
		if g.Observation == analysis.ValueOfSetting {
			w.text = fmt.Sprintf("On each side %s has the value of a setting (%s), so the simulation reads it.", g.path, g.settings())
			w.next = fmt.Sprintf("have the host decide %s, or keep it out of the simulation.", s.Key)
		} else if s.Outvoted {
			w.text = fmt.Sprintf("%s, and only the outvoted side has its settings (%s). The simulation may read one.", differs, g.settings())
		}
		return w
	case analysis.PlatformsDiffer:
		return wording{
			"the platforms differ", g.pattern + " differs between platforms",
			fmt.Sprintf("The platforms differ (%s), and %s.", g.settings(), differs),
			fmt.Sprintf("read the code behind %s for what the language leaves open: the order of arguments, casts, integer widths, maths functions, uninitialised variables, side effects in asserts.", g.path),
		}
	case analysis.LocalesDiffer:
		return wording{
			"the locales differ", g.pattern + " may depend on the language",
			fmt.Sprintf("The locales differ (%s), and %s.", g.settings(), differs),
			runTriage + ", which replays under each side's locale.",
		}
	}
	return wording{}
}
