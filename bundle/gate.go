package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/redact"
)

const (
	maxTextSize     = 1024 // of one string in the report
	maxLogSize      = 8 << 20
	maxLogs         = 64
	maxMembers      = 128
	logsFolder      = "logs/"
	daemonLog       = "session.jsonl"
	noDetailFromUs  = "the game supplied no detail for this tick"
	noDetailFromIts = "the peer supplied no detail in time"
)

// gate is the one way from Evidence into a bundle. All that follows it, the
// analysis included, sees only redacted data, and so cannot leak.
type gate struct {
	*Evidence
	redactor *redact.Redactor
	report   *Report
	dossier  dossier
	files    []file
}

func newGate(e *Evidence) *gate {
	known := Identities{Keep: append(versionsIn(e.ModList), e.Build, e.Version)}
	for _, side := range e.sides() {
		known.Players = append(known.Players, side.Name)
		known.MemberIDs = append(known.MemberIDs, side.ID)
		for key, value := range side.Environment {
			if key == "build" || strings.Contains(strings.ToLower(key), "version") {
				known.Keep = append(known.Keep, value)
			}
		}
	}
	return &gate{Evidence: e, redactor: redact.New(e.Identities.Merge(known))}
}

func (e *Evidence) sides() []*Side {
	sides := []*Side{&e.Local}
	for i := range e.Members {
		sides = append(sides, &e.Members[i].Side)
	}
	return sides
}

// versionsIn finds the versions in a list of mods, which often look like IP addresses.
func versionsIn(modList []byte) (versions []string) {
	var mods []struct{ Version string }
	_ = json.Unmarshal(modList, &mods) // the list may have any shape
	for _, mod := range mods {
		versions = append(versions, mod.Version)
	}
	return versions
}

// admit fills the report and the dossier, and returns the entries, the most valuable first.
func (g *gate) admit() []file {
	states := g.distinctStates()
	g.report = g.describe(states)
	g.dossier.Report, g.dossier.game = g.report, g.Game

	g.dossier.local = g.side(&g.Local, EntryDetailLocal, noDetailFromUs)
	g.report.StepsFrom = g.dossier.local.stepsFrom
	for n, index := range states {
		entry := EntryDetailPeer
		if n > 0 {
			entry = fmt.Sprintf("detail-peer-%d.json", n+1)
		}
		theirs := g.side(&g.Members[index].Side, entry, noDetailFromIts)
		g.report.Peers[index].StepsFrom = theirs.stepsFrom
		for i := range g.report.Peers {
			if peer := &g.report.Peers[i]; theirs.detail != nil && (i == index || peer.Differs && g.sameState(i, index)) {
				peer.Detail = entry
			}
		}
		if n == 0 {
			g.dossier.peer = theirs
		} else {
			g.dossier.further = append(g.dossier.further, theirs)
		}
	}
	if len(states) == 0 {
		g.absent(EntryDetailPeer, noDetailFromIts)
	}
	noAgreed := "the state at the last agreed tick was not kept"
	if g.LastAgreedTick == nil {
		noAgreed = "no earlier tick is known to have agreed"
	}
	g.dossier.agreed = g.json(EntryDetailAgreed, g.Agreed, g.reason(EntryDetailAgreed, noAgreed))
	g.report.Detail = Details{Local: g.dossier.local.detail != nil, Peer: g.dossier.peer.detail != nil}

	g.keep(EntryDetailLocal, g.dossier.local.detail)
	g.keep(EntryDetailPeer, g.dossier.peer.detail)
	g.keep(EntryDetailAgreed, g.dossier.agreed)
	g.keepSteps(EntryTraceLocal, EntryInputsLocal, g.dossier.local)
	g.keepSteps(EntryTracePeer, EntryInputsPeer, g.dossier.peer)
	g.keep(EntryMods, g.json(EntryMods, orElse(g.ModList, "[]"), ""))
	g.keep(EntrySysinfo, sysinfo(g.report))
	g.keepLogs()
	for _, further := range g.dossier.further {
		g.keep(further.entry, further.detail)
	}
	return g.files
}

func orElse(content []byte, fallback string) []byte {
	if len(content) == 0 {
		return []byte(fallback)
	}
	return content
}

// distinctStates picks one member for each state that differs from ours,
// preferring those that supplied the most, and returns their indexes.
func (g *gate) distinctStates() []int {
	var differing []int
	for i := range min(len(g.Members), maxMembers) {
		if g.Members[i].Differs {
			differing = append(differing, i)
		}
	}
	lacks := func(i int) (rank int) {
		for _, missing := range []bool{len(g.Members[i].Detail) == 0, len(g.Members[i].Steps) == 0, g.Members[i].Spectator} {
			if rank *= 2; missing {
				rank++
			}
		}
		return rank
	}
	slices.SortStableFunc(differing, func(i, j int) int { return lacks(i) - lacks(j) })
	var states []int
	for _, i := range differing {
		if !slices.ContainsFunc(states, func(j int) bool { return g.sameState(i, j) }) {
			states = append(states, i)
		}
	}
	return states
}

func (g *gate) sameState(i, j int) bool {
	a, b := &g.Members[i], &g.Members[j]
	return a.Hashes != nil && b.Hashes != nil && a.Hashes.Engine == b.Hashes.Engine &&
		(a.Hashes.Mods == b.Hashes.Mods || !a.ContributorsMatch || !b.ContributorsMatch)
}

func (g *gate) side(s *Side, entry, noDetail string) side {
	admitted := side{entry: entry, detail: g.json(entry, s.Detail, cmp.Or(g.text(s.NoDetail), g.reason(entry, noDetail)))}
	if s.Hashes != nil {
		admitted.engine, admitted.mods = Hash(s.Hashes.Engine), Hash(s.Hashes.Mods)
	}
	admitted.steps = g.steps(s.Steps)
	return admitted
}

// json returns a redacted document, or nil after noting why there is none.
func (g *gate) json(entry string, document []byte, ifEmpty string) []byte {
	if len(document) == 0 {
		g.absent(entry, ifEmpty)
		return nil
	}
	document, err := laxjson.Strict(document)
	if err == nil {
		document, err = g.redactor.JSON(document)
	}
	if err != nil {
		g.absent(entry, "it is not valid JSON, so it could not be redacted: "+g.text(err.Error()))
		return nil
	}
	return document
}

// text redacts a string, and only then shortens it, since half an identifier would go unrecognised.
func (g *gate) text(value string) string { return clip(g.redactor.String(value), maxTextSize) }

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

func (g *gate) reason(entry, fallback string) string {
	return cmp.Or(g.text(g.Reasons[entry]), fallback)
}

func (g *gate) absent(entry, reason string) {
	g.report.Absent = append(g.report.Absent, Absence{entry, reason})
}

// cut takes back what the report says about an entry that did not fit.
func (g *gate) cut(entry, reason string) {
	g.absent(entry, reason)
	g.report.Detail.Local = g.report.Detail.Local && entry != EntryDetailLocal
	g.report.Detail.Peer = g.report.Detail.Peer && entry != EntryDetailPeer
	for i := range g.report.Peers {
		if g.report.Peers[i].Detail == entry {
			g.report.Peers[i].Detail = ""
		}
	}
}

func (g *gate) keep(name string, content []byte) {
	if content != nil {
		g.files = append(g.files, file{name, content})
	}
}

func (g *gate) keepLogs() {
	used := map[string]bool{}
	for _, log := range g.Logs[:min(len(g.Logs), maxLogs)] {
		base := g.logName(log.Name)
		name := logsFolder + base
		for n := 2; used[strings.ToLower(name)]; n++ {
			name = fmt.Sprintf("%s%d-%s", logsFolder, n, base)
		}
		used[strings.ToLower(name)] = true

		text, _, _ := transform.Bytes(xunicode.BOMOverride(transform.Nop), log.Text)
		text, leftOut := g.redactor.Log(text, log.Name == daemonLog)
		if leftOut != "" {
			g.absent(name, leftOut)
		}
		if len(text) > maxLogSize {
			text = text[len(text)-maxLogSize:]
			if _, whole, ok := bytes.Cut(text, []byte("\n")); ok && len(whole) > 0 {
				text = whole
			}
			text = bytes.ToValidUTF8(text, nil)
			g.absent(name, fmt.Sprintf("only its last %d MiB are kept", maxLogSize>>20))
		}
		g.keep(name, orElse(text, ""))
	}
	if more := len(g.Logs) - maxLogs; more > 0 {
		g.absent(logsFolder, fmt.Sprintf("%d logs beyond the limit of %d are left out", more, maxLogs))
	}
	for _, entry := range slices.Sorted(maps.Keys(g.Reasons)) {
		if name, ok := strings.CutPrefix(entry, logsFolder); ok {
			g.absent(logsFolder+g.logName(name), g.reason(entry, "it could not be read"))
		}
	}
}

// logName makes a file name that identifies nobody and unpacks on every system.
func (g *gate) logName(path string) string {
	name := path[strings.LastIndexAny(path, `/\`)+1:]
	if name == daemonLog || name == "game.log" {
		return name
	}
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(".-_%+ ", r) {
			return r
		}
		return '_'
	}, clip(g.redactor.String(name), 100))
	return cmp.Or(strings.Trim(name, ". "), "log")
}
