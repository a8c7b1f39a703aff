package replay

import (
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/compare"
)

// This file decides whether a game can be held to the recording at all.

func (a *attempt) greet(hello *gamesock.Hello) {
	recorded := &a.Recording.Header
	a.result.Snapshots = slices.Contains(hello.Can, gamesock.CanSnapshots)
	if recorded.Game != "" {
		a.admit("game", recorded.Game, hello.Game)
	}
	if a.admit("build", recorded.Build, hello.Build); a.SyncTest != nil && !a.result.Snapshots {
		a.refuse(VerdictRefused, "Refused: the game offers no snapshots, which a synctest needs.", offerSnapshots)
	}
	if a.halt != running || a.NoInputs {
		return
	}
	id := recorded.Match
	if id == "" {
		id = "replay"
	}
	a.session.Send(gamesock.Replay{Match: id, Setup: a.Recording.Setup, FirstTick: a.playable.first, LastTick: a.playable.last, TickMs: tickMs(recorded)})
}

// admit refuses a game that is not the recorded one, unless the user allows that.
func (a *attempt) admit(what, recorded, ours string) {
	difference := fmt.Sprintf("the recording is of %s %q, and the game says %q", what, recorded, ours)
	switch {
	case compare.SameText(recorded, ours):
	case a.anyBuild && what == "build":
		a.note("Another build: %s.", difference)
	case a.AllowOtherBuild:
		a.note("As allowed, %s.", difference)
	default:
		a.refuse(VerdictRefused, "Refused: "+difference+".", "Use the recorded build, or pass --allow-other-build, as proving a fix needs.")
	}
}

func (a *attempt) refuse(verdict, summary, next string) {
	if a.halt == running {
		a.halt, a.result.Verdict, a.result.Summary, a.result.Next = haltedRefusing, verdict, summary, next
	}
}

func (a *attempt) admitMatch(begin *gamesock.Begin) bool {
	a.admit("content", a.Recording.Header.Content, begin.Content)
	a.admitSetup(begin.Setup)
	return a.halt == running
}

func (a *attempt) admitSetup(setup []byte) {
	difference, err := compare.SetupDifference(a.Recording.Setup, setup)
	switch {
	case err != nil:
		a.note("The setups were not compared: %v.", err)
	case difference != "":
		a.refuse(VerdictSetupDiffers, "The setup differs (recorded -> game): "+difference,
			"Make the game start from the setup in the replay message. Another setup is another match, not a desync.")
	case (setup == nil) != (a.Recording.Setup == nil):
		a.note("The setups were not compared: only one of the game and the recording states one.")
	}
}
