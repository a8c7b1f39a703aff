package replay

import (
	"errors"
	"fmt"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/sysinfo"
	"github.com/wsxd/wsxd/internal/version"
)

// This file decides whether a game can be held to the recording at all.

var errNoBegin = errors.New("send begin first, with the setup from the replay message")

func (s *session) greet(hello *gamesock.Hello) {
	s.hello = hello
	recorded := &s.Recording.Header
	if recorded.Game != "" {
		s.admit("game", recorded.Game, hello.Game)
	}
	if s.admit("build", recorded.Build, hello.Build); s.halt != running || s.NoInputs {
		return
	}
	id := recorded.Match
	if id == "" {
		id = "replay"
	}
	s.conn.Send(gamesock.Replay{Match: id, Setup: s.Recording.Setup, FirstTick: s.playable.first, LastTick: s.playable.last, TickMs: tickMs(recorded)})
}

// admit refuses a game that is not the recorded one, unless the user allows that.
func (s *session) admit(what, recorded, ours string) {
	difference := fmt.Sprintf("the recording is of %s %q, and the game says %q", what, recorded, ours)
	switch {
	case compare.SameText(recorded, ours):
	case s.AllowOtherBuild:
		s.note("As allowed, %s.", difference)
	default:
		s.refuse(VerdictRefused, "Refused: "+difference+".", "Use the recorded build, or pass --allow-other-build, as proving a fix needs.")
	}
}

func (s *session) refuse(verdict, summary, next string) {
	if s.halt == running {
		s.halt, s.result.Verdict, s.result.Summary, s.result.Next = haltedRefusing, verdict, summary, next
	}
}

func (s *session) begin(begin *gamesock.Begin) {
	recorded, ours := &s.Recording.Header, s.header(begin)
	s.admit("content", recorded.Content, begin.Content)
	s.admitSetup(begin.Setup)
	if s.halt != running {
		return
	}
	s.checker.comparing = recorded.HashVersion == ours.HashVersion
	s.checker.WithMods = compare.SameContributors(recorded.Contributors, ours.Contributors)
	if !s.checker.comparing {
		s.notify("playing without comparing: the hash versions differ")
	} else if !s.checker.WithMods {
		s.note("Only the engine hash is compared: the game has other contributors than the recording.")
	}
	if begin.Pull {
		s.feeder.leaveTimeToPull()
	}
	s.match = match.New(begin)
	s.startEvidence(ours, begin.Setup)
}

func (s *session) admitSetup(setup []byte) {
	difference, err := compare.SetupDifference(s.Recording.Setup, setup)
	switch {
	case err != nil:
		s.note("The setups were not compared: %v.", err)
	case difference != "":
		s.refuse(VerdictSetupDiffers, "The setup differs (recorded -> game): "+difference,
			"Make the game start from the setup in the replay message. Another setup is another match, not a desync.")
	case (setup == nil) != (s.Recording.Setup == nil):
		s.note("The setups were not compared: only one of the game and the recording states one.")
	}
}

// header describes the running game as a recording of it would.
func (s *session) header(begin *gamesock.Begin) wsr.Header {
	return wsr.Header{
		HashVersion: begin.HashVersion, Build: s.hello.Build, StartUnix: s.startedAt.Unix(), Content: begin.Content, TickMs: begin.TickMs,
		Game: s.hello.Game, Match: s.Recording.Header.Match, Components: begin.Components, Rollback: begin.Rollback,
		Wsxd: version.Number, Env: match.Environment(sysinfo.Collect(), s.hello, begin), Contributors: begin.Contributors,
	}
}
