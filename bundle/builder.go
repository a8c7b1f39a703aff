package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	maxTextSize     = 1024 // of one string in the report
	maxLogSize      = 8 << 20
	maxLogs         = 64
	maxMembers      = 128
	maxLeads        = 32
	logsFolder      = "logs/"
	daemonLog       = "session.jsonl"
	noDetailFromUs  = "the game supplied no detail for this tick"
	noDetailFromIts = "the peer supplied no detail in time"
)

// builder is the one way from Evidence into a bundle. All that follows it, the
// analysis included, sees only redacted data, and so cannot leak.
type builder struct {
	*Evidence
	redactor *redact.Redactor
	report   *Report
	redacted analysis.Evidence
	files    []file
	// states are the members whose states the bundle has.
	states    []int
	histories []history
	known     knownStates
}

// knownStates are states as they came and redacted, since the history and the recording have some of them again.
type knownStates [][2][]byte

func (k knownStates) redacted(document []byte) []byte {
	if i := slices.IndexFunc(k, func(known [2][]byte) bool { return bytes.Equal(known[0], document) }); i >= 0 {
		return k[i][1]
	}
	return nil
}

// remembering spares redacting the known states again.
type remembering struct {
	*redact.Redactor
	known knownStates
}

func (r remembering) JSONValues(document []byte, keyDepth int, ownValues ...string) ([]byte, error) {
	if redacted := r.known.redacted(document); redacted != nil && keyDepth == 0 {
		return redacted, nil
	}
	return r.Redactor.JSONValues(document, keyDepth, ownValues...)
}

func newBuilder(e *Evidence) *builder {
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
	return &builder{Evidence: e, redactor: redact.New(e.Identities.Merge(known))}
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

// admit fills the report and the redacted evidence, and returns the entries, the most valuable first.
func (b *builder) admit() []file {
	states := b.distinctStates()
	b.states, b.report = states, b.describe(states)
	b.redacted.Report, b.redacted.SignedGame = b.report, b.Game

	var theirSteps steps
	ours, ourSteps := b.side(&b.Local, EntryDetailLocal, noDetailFromUs)
	b.redacted.Ours, b.report.StepsFrom = ours, ours.StepsFrom
	for n, index := range states {
		entry := EntryDetailPeer
		if n > 0 {
			entry = fmt.Sprintf("detail-peer-%d.json", n+1)
		}
		theirs, kept := b.side(&b.Members[index].Side, entry, noDetailFromIts)
		b.report.Peers[index].StepsFrom = theirs.StepsFrom
		for i := range b.report.Peers {
			if peer := &b.report.Peers[i]; theirs.Detail != nil && (i == index || peer.Differs && b.sameState(i, index)) {
				peer.Detail = entry
			}
		}
		if n == 0 {
			b.redacted.Theirs, theirSteps = theirs, kept
		} else {
			b.redacted.Further = append(b.redacted.Further, theirs)
		}
	}
	if len(states) == 0 {
		b.absent(EntryDetailPeer, noDetailFromIts)
	}
	noAgreed := "the state at the last agreed tick was not kept"
	if b.LastAgreedTick == nil {
		noAgreed = "no earlier tick is known to have agreed"
	}
	b.redacted.Agreed = b.json(EntryDetailAgreed, b.Agreed, b.reason(EntryDetailAgreed, noAgreed))

	b.keep(EntryDetailLocal, ours.Detail)
	b.keep(EntryDetailPeer, b.redacted.Theirs.Detail)
	b.keep(EntryDetailAgreed, b.redacted.Agreed)
	b.keepSteps(EntryTraceLocal, EntryInputsLocal, ourSteps)
	b.keepSteps(EntryTracePeer, EntryInputsPeer, theirSteps)
	b.keep(EntryMods, b.json(EntryMods, orElse(b.ModList, "[]"), ""))
	b.keep(EntrySysinfo, render.Sysinfo(b.report))
	b.keepLogs()
	for _, further := range b.redacted.Further {
		b.keep(further.Entry, further.Detail)
	}
	b.admitHistories()
	return b.files
}

func orElse(content []byte, fallback string) []byte {
	if len(content) == 0 {
		return []byte(fallback)
	}
	return content
}

// distinctStates picks one member for each state that differs from ours,
// preferring those that supplied the most, and returns their indexes. The majority's state
// comes first if it was supplied, since another suspect's says little of what is wrong with ours.
func (b *builder) distinctStates() []int {
	var differing []int
	for i := range min(len(b.Members), maxMembers) {
		if b.Members[i].Differs {
			differing = append(differing, i)
		}
	}
	lacks := func(i int) (rank int) {
		for _, missing := range []bool{len(b.Members[i].Detail) == 0, !b.inMajority(&b.Members[i]), len(b.Members[i].Steps) == 0, b.Members[i].Spectator} {
			if rank *= 2; missing {
				rank++
			}
		}
		return rank
	}
	slices.SortStableFunc(differing, func(i, j int) int { return lacks(i) - lacks(j) })
	var states []int
	for _, i := range differing {
		if !slices.ContainsFunc(states, func(j int) bool { return b.sameState(i, j) }) {
			states = append(states, i)
		}
	}
	return states
}

func (b *builder) inMajority(m *Member) bool {
	vote := &Report{Suspect: b.Suspect, Groups: b.Groups, Mods: ModsPair{Compared: m.ContributorsMatch}}
	return m.Hashes != nil && analysis.RoleOf(vote, new(Hash(m.Hashes.Engine)), new(Hash(m.Hashes.Mods))) == analysis.RoleMajority
}

func (b *builder) sameState(i, j int) bool {
	x, y := &b.Members[i], &b.Members[j]
	return x.Hashes != nil && y.Hashes != nil && x.Hashes.Engine == y.Hashes.Engine &&
		(x.Hashes.Mods == y.Hashes.Mods || !x.ContributorsMatch || !y.ContributorsMatch)
}

func (b *builder) side(s *Side, entry, noDetail string) (analysis.Side, steps) {
	admitted := analysis.Side{Entry: entry, Detail: b.json(entry, s.Detail, cmp.Or(b.text(s.NoDetail), b.reason(entry, noDetail)))}
	if s.Hashes != nil {
		admitted.Engine, admitted.Mods = Hash(s.Hashes.Engine), Hash(s.Hashes.Mods)
	}
	kept := b.steps(s.Steps)
	admitted.Trace, admitted.Inputs, admitted.StepsFrom = kept.trace, kept.inputs, kept.stepsFrom
	return admitted, kept
}

// json returns a redacted document, or nil after noting why there is none.
func (b *builder) json(entry string, document []byte, ifEmpty string) []byte {
	if len(document) == 0 {
		b.absent(entry, ifEmpty)
		return nil
	}
	redacted, err := b.redactJSON(document)
	if err != nil {
		b.absent(entry, "it is not valid JSON, so it could not be redacted: "+b.text(err.Error()))
		return nil
	}
	b.known = append(b.known, [2][]byte{document, redacted})
	return redacted
}

func (b *builder) redactJSON(document []byte) ([]byte, error) {
	if redacted := b.known.redacted(document); redacted != nil {
		return redacted, nil
	}
	document, err := laxjson.Strict(document)
	if err != nil {
		return nil, err
	}
	return b.redactor.JSON(document)
}

// text redacts a string, and only then shortens it, since half an identifier would go unrecognised.
func (b *builder) text(value string) string { return term.Clip(b.redactor.String(value), maxTextSize) }

func (b *builder) reason(entry, fallback string) string {
	return cmp.Or(b.text(b.Reasons[entry]), fallback)
}

func (b *builder) absent(entry, reason string) {
	b.report.Absent = append(b.report.Absent, Absence{Entry: entry, Reason: reason})
}

// cut takes back what the report says about an entry that did not fit.
func (b *builder) cut(entry, reason string) {
	b.absent(entry, reason)
	b.report.Detail.Local = b.report.Detail.Local && entry != EntryDetailLocal
	b.report.Detail.Peer = b.report.Detail.Peer && entry != EntryDetailPeer
	for i := range b.report.Peers {
		if b.report.Peers[i].Detail == entry {
			b.report.Peers[i].Detail = ""
		}
	}
}

func (b *builder) keep(name string, content []byte) {
	if content != nil {
		b.files = append(b.files, file{name, content})
	}
}

func (b *builder) keepLogs() {
	var taken []string
	for _, log := range b.Logs[:min(len(b.Logs), maxLogs)] {
		base := b.redactor.LogName(log.Name, taken)
		taken = append(taken, base)
		name := logsFolder + base

		text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), log.Text)
		text, leftOut := b.redactor.Log(text, log.Name == daemonLog)
		if leftOut != "" {
			b.absent(name, leftOut)
		}
		if len(text) > maxLogSize {
			text = text[len(text)-maxLogSize:]
			if _, whole, ok := bytes.Cut(text, []byte("\n")); ok && len(whole) > 0 {
				text = whole
			}
			text = bytes.ToValidUTF8(text, nil)
			b.absent(name, fmt.Sprintf("only its last %d MiB are kept", maxLogSize>>20))
		}
		b.keep(name, orElse(text, ""))
	}
	if more := len(b.Logs) - maxLogs; more > 0 {
		b.absent(logsFolder, fmt.Sprintf("%d logs beyond the limit of %d are left out", more, maxLogs))
	}
	for _, entry := range slices.Sorted(maps.Keys(b.Reasons)) {
		if name, ok := strings.CutPrefix(entry, logsFolder); ok {
			b.absent(logsFolder+b.redactor.LogName(name, nil), b.reason(entry, "it could not be read"))
		}
	}
}
