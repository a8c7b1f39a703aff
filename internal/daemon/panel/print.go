package panel

import (
	"fmt"
	"io"
	"strings"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/render/term"
)

// Print writes the peers panel as text.
func Print(w io.Writer, s *status.Status, colours term.Palette) {
	paint := colours.Yellow
	if s.Stopped {
		fmt.Fprintln(w, paint("The daemon has stopped. What follows is its last report."))
	}
	switch {
	case s.Verdict == status.InSync && !s.Stopped:
		paint = colours.Green
	case s.Verdict == status.Desync:
		paint = colours.Red
	}
	fmt.Fprintf(w, "%s  %s\n", colours.Bold(paint(strings.ToUpper(term.Safe(s.Verdict)))), term.Safe(s.Summary))
	for _, warning := range s.Warnings {
		fmt.Fprintln(w, colours.Yellow("warning: "+term.Safe(warning)))
	}
	fmt.Fprintln(w)
	printFacts(w, facts(s), colours)
	fmt.Fprintln(w)
	switch {
	case len(s.Peers) > 0:
		printPeers(w, s.Peers, colours)
	case s.Dev:
		fmt.Fprintln(w, "No game is connected.")
	case s.Lobby != nil:
		fmt.Fprintln(w, "No other member is in the lobby.")
	default:
		fmt.Fprintln(w, "No peers. To compare with others, give --host or --join, or let the game name them.")
	}
	if len(s.Findings) > 0 {
		fmt.Fprintf(w, "\n%s\n", colours.Bold("Latest finding"))
		printFacts(w, findingFacts(s.Findings[len(s.Findings)-1]), colours)
	}
}

type fact struct{ label, text string }

func printFacts(w io.Writer, facts []fact, colours term.Palette) {
	for _, f := range facts {
		if f.text != "" {
			fmt.Fprintf(w, "%s %s\n", colours.Dim(fmt.Sprintf("%-8s", f.label)), term.Safe(f.text))
		}
	}
}

func facts(s *status.Status) []fact {
	out := []fact{{"daemon", fmt.Sprintf("%s (wsxd %s, pid %d)", s.Name, s.Version, s.PID)}, {"game", describeGame(s.Game)}}
	if s.Lobby != nil {
		out = append(out, fact{"lobby", describeLobby(s.Lobby)}, fact{"member", s.ID}, fact{"invite", s.Lobby.Invite})
	}
	if m := s.Match; m != nil {
		out = append(out, fact{"match", fmt.Sprintf("%s, %s, tick %s", m.ID, choose(m.Running, "running", "ended"), known(m.LastTick))})
		for _, check := range m.FailedChecks {
			out = append(out, fact{"check", describeCheck(check)})
		}
	}
	if u := s.Uploads; u != nil {
		out = append(out, fact{"uploads", fmt.Sprintf("%d sent to %s, %d waiting", u.Uploaded, u.Hub, u.Pending)}, fact{"", u.LastError})
		for _, refusal := range u.Refused {
			out = append(out, fact{"refused", refusal.Bundle + ": " + refusal.Reason})
		}
		if lines := u.Matches; lines != nil {
			out = append(out, fact{"matches", fmt.Sprintf("%d lines sent, %d waiting", lines.Sent, lines.Pending)}, fact{"", lines.LastError})
		}
	}
	return out
}

func describeGame(game *status.Game) string {
	if game == nil {
		return "none has connected"
	}
	return strings.TrimSpace(game.Name+" "+game.Build) + choose(game.Connected, "", ", disconnected")
}

func describeLobby(lobby *status.Lobby) string {
	text := strings.TrimSpace(lobby.Name+choose(lobby.Hosting, ", hosted here at ", " at ")+lobby.Address) + choose(lobby.Connected, "", ", not connected")
	return text + choose(lobby.Error == "", "", ": "+lobby.Error)
}

func describeCheck(check status.FailedCheck) string {
	text := fmt.Sprintf("the game's own check failed at tick %d", check.Tick)
	if check.TicksAfterDesync != nil {
		text += fmt.Sprintf(", %d ticks after the desync", *check.TicksAfterDesync)
	}
	return text + choose(len(check.Reasons) == 0, "", ": "+strings.Join(check.Reasons, "; "))
}

func printPeers(w io.Writer, peers []status.Peer, colours term.Palette) {
	table := Table{Right: []int{2, 3, 4, 5, 6}, Rows: [][]string{{"PEER", "STATE", "COMPARED", "MISSED", "COMMON", "LAG", "APART", "LINK", "WHY"}}}
	for _, p := range peers {
		table.Rows = append(table.Rows, []string{
			p.Name + choose(p.Authority, " (authority)", "") + choose(p.Spectator, " (spectator)", ""), p.State, fmt.Sprint(p.Compared), fmt.Sprint(p.Missed),
			known(p.LastCommonTick), known(p.LagTicks), known(p.ApartTicks), describeLink(p), p.Reason,
		})
	}
	for i, line := range table.Lines() {
		switch {
		case i == 0 || peers[i-1].Left:
			line = colours.Dim(line)
		case peers[i-1].DivergedTick != nil:
			line = colours.Red(line)
		case peers[i-1].Compared == 0 || peers[i-1].Stale:
			line = colours.Yellow(line)
		}
		fmt.Fprintln(w, line)
	}
}

func describeLink(p status.Peer) string {
	switch {
	case p.Left:
		return "left"
	case p.Link == nil:
		return "-"
	case !p.Link.Up:
		return "down"
	}
	text := choose(p.Link.Relayed, "relayed", "direct")
	if p.Link.RTTMs != nil {
		text += fmt.Sprintf(" %.0f ms", *p.Link.RTTMs)
	}
	if p.Link.Loss != nil && *p.Link.Loss >= 0.005 {
		text += fmt.Sprintf(", %.0f%% loss", *p.Link.Loss*100)
	}
	return text
}

func findingFacts(f status.Finding) []fact {
	when := fmt.Sprintf("tick %d", f.Tick)
	if !f.Exact {
		when = choose(f.LastAgreedTick == nil, "at or before ", "after tick "+known(f.LastAgreedTick)+", up to ") + when
	}
	next := "wait for the bundle; the evidence is being gathered"
	if f.Bundle != "" {
		next = "wsxd inspect " + choose(strings.ContainsAny(f.Bundle, " \t"), `"`+f.Bundle+`"`, f.Bundle)
	} else if f.Error != "" {
		next = "use a peer's bundle; ours was not written: " + f.Error
	}
	return []fact{
		{"when", when + " of " + f.Match + choose(f.Test, " (a test, from --desync-test)", "")},
		{"with", strings.Join(f.Peers, ", ")},
		{"differs", strings.Trim(strings.Join(f.Differing, ", ")+", "+f.Contrib, ", ")},
		{"finding", f.Headline},
		{"suspect", f.Suspect},
		{"next", next},
	}
}

func known[N uint32 | int64](value *N) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
