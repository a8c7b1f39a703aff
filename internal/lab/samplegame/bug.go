package samplegame

import (
	"fmt"
	"strings"
)

// Bug is a mistake that can be switched on. The zero value is none.
type Bug string

// The bugs. Each is a branch in the simulation, marked with its name.
const (
	StaleValue   Bug = "stale-value"
	FloatDrift   Bug = "float-drift"
	Overflow     Bug = "overflow"
	NaN          Bug = "nan"
	MapOrder     Bug = "map-order"
	ExtraDraw    Bug = "extra-draw"
	Locale       Bug = "locale"
	RollbackLeak Bug = "rollback-leak"
	LostInput    Bug = "lost-input"
	BadLoad      Bug = "bad-load"
	BlindSpot    Bug = "blind-spot"
	ModGlobal    Bug = "mod-global"
	Race         Bug = "race"
)

// Bugs lists every bug with its mistake.
var Bugs = []struct {
	Bug     Bug
	Mistake string
}{
	{StaleValue, "one worm's damage is not cleared before the next worm's turn"},
	{FloatDrift, "one velocity is rounded the wrong way"},
	{Overflow, "a float that does not fit is cast to an int"},
	{NaN, "a distance of zero is divided by itself"},
	{MapOrder, "the list of worms is rebuilt from a hash table"},
	{ExtraDraw, "a puff of dust draws from the shared random numbers"},
	{Locale, "a banner's time follows the length of its translated text"},
	{RollbackLeak, "a team's move counter survives a rollback"},
	{LostInput, "after a player leaves, a tick runs without another's input"},
	{BadLoad, "a late joiner miscounts a team's mass when it loads the match"},
	{BlindSpot, "terrain erodes, and only the occasional hash covers terrain"},
	{ModGlobal, "the weather mod reads this player's graphics setting"},
	{Race, "whichever worker thread finishes first wins a crate"},
}

// ParseBug takes a bug's name in any letter case; "" and "none" are no bug.
func ParseBug(name string) (Bug, error) {
	wanted := Bug(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-"))
	if wanted == "" || wanted == "none" {
		return "", nil
	}
	var names []string
	for _, known := range Bugs {
		if known.Bug == wanted {
			return wanted, nil
		}
		names = append(names, string(known.Bug))
	}
	return "", fmt.Errorf("there is no bug %q; choose one of %s", name, strings.Join(names, ", "))
}

// Mistake says what the bug does wrong.
func (b Bug) Mistake() string {
	for _, known := range Bugs {
		if known.Bug == b {
			return known.Mistake
		}
	}
	return ""
}
