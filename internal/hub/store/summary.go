package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/view"
)

const (
	maxMachines = 32  // a lobby's limit
	maxBuild    = 100 // bytes of its name
	maxName     = 100 // bytes, of a game or match
	maxSettings = 48  // of one machine's environment
)

// Machine is a player or spectator as one bundle describes it.
type Machine struct {
	// Token stands for the machine within that bundle only.
	Token string `json:"token"`
	// Role is its place in the vote, such as analysis.RoleSuspect.
	Role string `json:"role"`
	// State names the hashes that it had at the tick; it is empty if they are not known.
	State       string            `json:"state"`
	Spectator   bool              `json:"spectator,omitempty"`
	Authority   bool              `json:"authority,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	// Tester, Bundle and Check are known if the machine's own bundle describes it.
	Tester string     `json:"tester,omitempty"`
	Bundle string     `json:"bundle,omitempty"`
	Check  view.Check `json:"check,omitzero"`
}

// HasTester reports whether the machine is known to be a tester's.
func (m Machine) HasTester() bool { return m.Tester != "" && m.Tester != Admin.Name }

// finding is what a diff of both sides says.
type finding struct {
	Signature string `json:"signature"`
	Akin      string `json:"akin,omitempty"`
	Title     string `json:"title"`
	Headline  string `json:"headline"`
	Cause     string `json:"cause"`
	Places    string `json:"places,omitempty"`
}

// summary is what the index keeps of a report, cut to size.
type summary struct {
	finding
	// Signed is the signature in the zip, if it has one.
	Signed   string    `json:"signed,omitempty"`
	Incident string    `json:"incident"`
	Game     string    `json:"game"`
	Build    string    `json:"build"`
	Match    string    `json:"match"`
	Tick     uint32    `json:"tick"`
	Exact    bool      `json:"exact"`
	Test     bool      `json:"test"`
	Suspect  string    `json:"suspect"`
	Unheard  int       `json:"unheard"`
	Seen     time.Time `json:"seen"`
	// Written is by the writer's own clock, and zero if the report does not say.
	Written  time.Time `json:"written"`
	OwnSide  bool      `json:"ownSide"`
	PeerSide bool      `json:"peerSide"`
	History  bool      `json:"history,omitempty"`
	// Expected is how many machines will have written a bundle.
	Expected int `json:"expected"`
	// Machines starts with the one that wrote the bundle.
	Machines []Machine `json:"machines"`
	// AmongSuspects says that it compares two states that are both wrong.
	AmongSuspects bool `json:"amongSuspects,omitempty"`

	// analysis is nil unless the zip was just read. It is stored apart.
	analysis *Analysis
}

// rank is lower for a bundle that tells more, as a newer daemon's does. Among equals the suspect's view comes first.
func (s summary) rank() int {
	rank := 0
	for _, lacking := range []bool{
		!analysis.IsCurrent(s.Signature), !s.OwnSide, !s.PeerSide, !analysis.IsCurrent(s.Signed), !s.History, s.AmongSuspects, s.Suspect != bundle.SuspectUs,
	} {
		if rank *= 2; lacking {
			rank++
		}
	}
	return rank
}

// summarizeAfresh analyses a bundle that the present rule did not sign. If that fails, its own finding stays.
func (s *Store) summarizeAfresh(zip *bundle.Bundle, received time.Time) summary {
	sum := summarize(zip, received)
	if !analysis.IsCurrent(sum.Signed) {
		if fresh, err := s.analyze(zip); err == nil {
			if slices.ContainsFunc(zip.Entries, func(e bundle.Entry) bool { return e.Name == bundle.EntryDiff }) {
				fresh.Text = ""
			}
			sum.finding, sum.analysis = findingOf(fresh.Report), analysisOf(fresh.Report, zip.Entries, fresh.Text)
		}
	}
	return sum
}

func summarize(zip *bundle.Bundle, received time.Time) summary {
	report := zip.Report
	ours, theirs := analysis.Roles(report)
	sum := summary{
		analysis: analysisOf(report, zip.Entries, ""), AmongSuspects: report.Detail.Peer && ours == analysis.RoleSuspect && theirs == analysis.RoleSuspect,
		finding: findingOf(report), Signed: identifierIfAny(report.Signature), History: len(report.History) > 0,
		Incident: identifier(report.Incident), Game: label(report.Game, maxName), Build: label(report.Build, maxBuild),
		Match: label(report.Match, maxName), Tick: report.Tick, Exact: report.Exact, Test: report.Test, Suspect: label(cmp.Or(report.Suspect, bundle.SuspectUnknown), 10),
		Unheard: analysis.UnheardVotes(report), Seen: received, OwnSide: report.Detail.Local, PeerSide: report.Detail.Peer, Machines: machinesOf(report),
	}
	// A tester's clock is believed unless it is plainly wrong. JSON takes fewer years and zones than Parse does.
	if created, err := time.Parse(time.RFC3339, report.Created); err == nil && created.Year() > 0 && created.Year() < 9999 {
		if sum.Written = created.UTC(); created.Before(received) && created.After(received.AddDate(-1, 0, 0)) {
			sum.Seen = sum.Written
		}
	}
	for _, group := range report.Groups {
		sum.Expected += min(max(group.Players, 0), maxMachines) + min(max(group.Spectators, 0), maxMachines)
	}
	if sum.Expected = min(max(sum.Expected, 2), maxMachines); report.Source == bundle.SourceReplay {
		sum.Expected = 1
	}
	return sum
}

func findingOf(report *bundle.Report) finding {
	headline, _ := render.ForThirdParty(report)
	return finding{
		Signature: identifier(cmp.Or(report.Signature, "unknown")), Akin: identifierIfAny(report.Akin), Title: label(render.Title(report), 160),
		Headline: label(headline, 400), Cause: label(report.Cause, 30), Places: placesIn(report),
	}
}

func stateOf(report *bundle.Report, engine, mods *bundle.Hash) string {
	if engine == nil {
		return ""
	}
	if mods == nil || !report.Mods.Differs {
		return engine.String()
	}
	return engine.String() + "/" + mods.String()
}

func machinesOf(report *bundle.Report) []Machine {
	ownRole, _ := analysis.Roles(report)
	machines := []Machine{{
		Token: label(report.Self, 40), Role: ownRole, State: stateOf(report, report.Engine.Ours, report.Mods.Ours),
		Spectator: report.Spectator, Authority: report.Authority, Environment: settings(report.Environment), Check: view.CheckOf(report.Checks),
	}}
	for _, peer := range report.Peers[:min(len(report.Peers), maxMachines-1)] {
		machines = append(machines, Machine{
			Token: label(peer.Peer, 40), Role: analysis.RoleOf(report, peer.Engine, peer.Mods), State: stateOf(report, peer.Engine, peer.Mods),
			Spectator: peer.Spectator, Authority: peer.Authority, Environment: settings(peer.Environment),
		})
	}
	return machines
}

// settings cuts an environment to size; the game's own keys give way first.
func settings(environment map[string]string) map[string]string {
	keys := slices.Sorted(maps.Keys(environment))
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(strings.Count(a, "."), strings.Count(b, ".")) })
	kept := map[string]string{}
	for _, key := range keys[:min(len(keys), maxSettings)] {
		if key != "" && key != testerKey && environment[key] != "" {
			kept[label(key, 60)] = label(environment[key], 160)
		}
	}
	return kept
}

// label makes outside text one printable line of at most limit bytes. A cut one
// ends in a digest, so that different texts stay different.
func label(text string, limit int) string {
	line := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
	if len(line) <= limit {
		return line
	}
	return strings.ToValidUTF8(line[:limit-9], "") + "…" + digestOf(text)[:6]
}

var plainIdentifier = lazy.Regexp(`^\w[\w:.-]{0,79}$`)

// identifier returns text if it is fit for a URL's path, and else a digest that is.
func identifier(text string) string {
	if plainIdentifier.Get().MatchString(text) {
		return text
	}
	return digestOf(text)[:24]
}

func identifierIfAny(text string) string {
	if text == "" {
		return ""
	}
	return identifier(text)
}

func digestOf(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:])
}
