package bundle

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	maxChecks     = 100
	maxReasons    = 64
	maxFieldTypes = 256 << 10
)

// describe puts the facts of the evidence into a report; the analysis adds the findings.
func (b *builder) describe(states []int) *Report {
	r := &Report{
		Format:         Format,
		Source:         cmp.Or(b.Source, SourcePeer),
		Game:           b.text(b.Game),
		Build:          b.text(b.Build),
		Version:        b.Version,
		Created:        b.At.UTC().Format(time.RFC3339),
		Match:          b.text(b.Match),
		Serial:         b.Serial,
		Tick:           b.Tick,
		TimeMs:         uint64(math.Round(float64(b.Tick) * b.TickMs)),
		Exact:          b.Exact,
		LastAgreedTick: b.LastAgreedTick,
		FirstTick:      b.Local.FirstTick,
		Test:           b.Test,
		Rollback:       b.Rollback,
		Spectator:      b.Local.Spectator,
		Authority:      b.Local.Authority,
		Course:         b.Local.Course,
		Suspect:        cmp.Or(b.Suspect, SuspectUnknown),
		Unheard:        b.Unheard,
		Groups:         append([]Group{}, b.Groups...),
		Incident:       b.Incident,
		Self:           b.id(b.Local.ID),
		HashVersion:    b.HashVersion,
		Environment:    b.environment(b.Local.Environment),
		Compare:        slices.DeleteFunc(slices.Clone(b.Compare), func(part string) bool { return !slices.Contains(model.StepParts[:], part) }),
		FieldTypes:     b.fieldTypes(),
		Epsilon:        b.Epsilon,
		Peers:          []Peer{},
		Absent:         []Absence{},
	}
	if finite(&r.Epsilon) == nil {
		r.Epsilon = 0
	}
	for i := range min(len(b.Members), maxMembers) {
		r.Peers = append(r.Peers, b.peer(&b.Members[i]))
	}
	theirs := new(Member)
	if len(states) > 0 {
		theirs = &b.Members[states[0]]
	}
	r.Peer = b.id(theirs.ID)
	b.describeHashes(r, theirs)
	b.describeChecks(r)
	if r.Incident == "" {
		r.Incident = incidentOf(r, b.Match)
	}
	return r
}

func (b *builder) fieldTypes() []byte {
	if len(b.FieldTypes) > maxFieldTypes {
		return nil
	}
	return b.redactor.PathKeys(b.FieldTypes)
}

func (b *builder) id(id uint64) string {
	if id == 0 {
		return ""
	}
	return b.redactor.ID(id)
}

func (b *builder) peer(m *Member) Peer {
	p := Peer{
		Peer:              b.id(m.ID),
		Name:              b.redactor.Player(m.Name),
		State:             m.State,
		Protocol:          m.Protocol,
		Version:           b.text(m.Version),
		Content:           b.text(m.Content),
		ContributorsMatch: m.ContributorsMatch,
		Compared:          m.Compared,
		LastCommonTick:    m.LastCommonTick,
		TheirTick:         m.TheirTick,
		DivergedTick:      m.DivergedTick,
		FirstTick:         m.FirstTick,
		LeftAtTick:        m.LeftAtTick,
		Spectator:         m.Spectator,
		Authority:         m.Authority,
		Course:            m.Course,
		Differs:           m.Differs,
		Environment:       b.environment(m.Environment),
	}
	if m.Link != nil {
		p.Link = new(*m.Link)
		p.Link.RTTMs, p.Link.Loss = finite(p.Link.RTTMs), finite(p.Link.Loss)
	}
	if m.Hashes != nil {
		p.Engine, p.Mods = new(Hash(m.Hashes.Engine)), new(Hash(m.Hashes.Mods))
	}
	return p
}

// finite drops a number that JSON cannot hold, lest it cost the whole bundle.
func finite(number *float64) *float64 {
	if number == nil || math.IsNaN(*number) || math.IsInf(*number, 0) {
		return nil
	}
	return number
}

func (b *builder) environment(environment map[string]string) map[string]string {
	redacted := map[string]string{}
	keys := analysis.EnvironmentKeys(environment)
	for _, key := range keys[:min(len(keys), analysis.MaxEnvironmentKeys)] {
		name := key
		if file, isFile := strings.CutPrefix(key, "file."); isFile {
			name = "file." + term.Clip(b.redactor.String(file), 128)
		} else if !slices.Contains(analysis.OwnEnvironmentKeys, key) {
			gameKey := strings.TrimPrefix(key, "env.")
			name = key[:len(key)-len(gameKey)] + term.Clip(b.redactor.Key(gameKey), 128)
		}
		value := b.redactor.Value(key, environment[key])
		if key == "setup" {
			value = b.redactor.Document(environment[key]) // the analysis reads its members
		}
		redacted[name] = term.Clip(value, maxTextSize)
	}
	return redacted
}

func (b *builder) describeHashes(r *Report, peer *Member) {
	ours, theirs := b.Local.Hashes, peer.Hashes
	pair := func(pick func(*Hashes) []uint64, i int) HashPair {
		one := func(hashes *Hashes) *Hash {
			if hashes == nil || i >= len(pick(hashes)) {
				return nil
			}
			return new(Hash(pick(hashes)[i]))
		}
		return analysis.PairOf(one(ours), one(theirs))
	}
	r.Engine = pair(func(h *Hashes) []uint64 { return []uint64{h.Engine} }, 0)
	r.Mods = ModsPair{HashPair: pair(func(h *Hashes) []uint64 { return []uint64{h.Mods} }, 0), Compared: peer.ContributorsMatch}
	r.Components = []ComponentPair{}
	for i, name := range b.Components {
		r.Components = append(r.Components, ComponentPair{Name: b.text(name), HashPair: pair(func(h *Hashes) []uint64 { return h.Components }, i)})
	}
	r.ContributorsMatch = peer.ContributorsMatch
	if !peer.ContributorsMatch {
		theirs = nil // their hashes belong to another list
	}
	r.Contributors = []ContributorPair{}
	for i, c := range b.Contributors {
		r.Contributors = append(r.Contributors, ContributorPair{Name: b.text(c.Name), Version: c.Version, Every: c.Every, HashPair: pair(func(h *Hashes) []uint64 { return h.Contributors }, i)})
	}
	analysis.SumUpHashes(r)
	r.Contrib = cmp.Or(b.text(b.Contrib), r.Contrib)
}

// describeChecks keeps the failed checks, and the newest that passed.
func (b *builder) describeChecks(r *Report) {
	r.Checks = []Check{}
	newestPass, leftOut := -1, 0
	for i, check := range b.Checks {
		if check.OK {
			newestPass = i
		}
	}
	for i, check := range b.Checks {
		if check.OK && i != newestPass {
			continue
		}
		if len(r.Checks) == maxChecks {
			leftOut += max(len(check.Reasons), 1)
			continue
		}
		reasons := []Reason{}
		for _, reason := range check.Reasons[:min(len(check.Reasons), maxReasons)] {
			reasons = append(reasons, Reason{Code: b.text(reason.Code), Text: b.text(reason.Text)})
		}
		leftOut += len(check.Reasons) - len(reasons)
		r.Checks = append(r.Checks, Check{Tick: check.Tick, OK: check.OK, Reasons: reasons})
	}
	if leftOut > 0 {
		r.Absent = append(r.Absent, Absence{Entry: EntryReport, Reason: fmt.Sprintf("%d further results of the game's own check are left out", leftOut)})
	}
	r.Correlation = render.Correlation(r.Checks, r.Tick)
}

// incidentOf names a desync by what every machine in it knows.
func incidentOf(r *Report, match string) string {
	var states []string
	for _, group := range r.Groups {
		states = append(states, group.Engine.String())
	}
	for _, hash := range []*Hash{r.Engine.Ours, r.Engine.Theirs} {
		if hash != nil {
			states = append(states, hash.String())
		}
	}
	slices.Sort(states)
	return analysis.Digest(append(slices.Compact(states), match, fmt.Sprint(r.Tick)))
}
