package bundle

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	maxEnvironmentKeys = 256
	maxChecks          = 100
	maxReasons         = 64
)

// describe puts the facts of the evidence into a report; the analysis adds the findings.
func (g *gate) describe(states []int) *Report {
	r := &Report{
		Format:         Format,
		Source:         cmp.Or(g.Source, SourcePeer),
		Game:           g.text(g.Game),
		Build:          g.text(g.Build),
		Version:        g.Version,
		Created:        g.At.UTC().Format(time.RFC3339),
		Match:          g.text(g.Match),
		Serial:         g.Serial,
		Tick:           g.Tick,
		TimeMs:         uint64(math.Round(float64(g.Tick) * g.TickMs)),
		Exact:          g.Exact,
		LastAgreedTick: g.LastAgreedTick,
		FirstTick:      g.Local.FirstTick,
		Test:           g.Test,
		Rollback:       g.Rollback,
		Spectator:      g.Local.Spectator,
		Suspect:        cmp.Or(g.Suspect, SuspectUnknown),
		Unheard:        g.Unheard,
		Groups:         append([]Group{}, g.Groups...),
		Incident:       g.Incident,
		Self:           g.id(g.Local.ID),
		HashVersion:    g.HashVersion,
		Environment:    g.environment(g.Local.Environment),
		Epsilon:        g.Epsilon,
		Peers:          []Peer{},
		Absent:         []Absence{},
	}
	if finite(&r.Epsilon) == nil {
		r.Epsilon = 0
	}
	for i := range min(len(g.Members), maxMembers) {
		r.Peers = append(r.Peers, g.peer(&g.Members[i]))
	}
	theirs := new(Member)
	if len(states) > 0 {
		theirs = &g.Members[states[0]]
	}
	r.Peer = g.id(theirs.ID)
	g.describeHashes(r, theirs)
	g.describeChecks(r)
	if r.Incident == "" {
		r.Incident = incidentOf(r, g.Match)
	}
	return r
}

func (g *gate) id(id uint64) string {
	if id == 0 {
		return ""
	}
	return g.redactor.ID(id)
}

func (g *gate) peer(m *Member) Peer {
	p := Peer{
		Peer:              g.id(m.ID),
		Name:              g.redactor.Player(m.Name),
		State:             m.State,
		Protocol:          m.Protocol,
		Version:           g.text(m.Version),
		Content:           g.text(m.Content),
		ContributorsMatch: m.ContributorsMatch,
		Compared:          m.Compared,
		LastCommonTick:    m.LastCommonTick,
		TheirTick:         m.TheirTick,
		DivergedTick:      m.DivergedTick,
		FirstTick:         m.FirstTick,
		LeftAtTick:        m.LeftAtTick,
		Spectator:         m.Spectator,
		Differs:           m.Differs,
		Environment:       g.environment(m.Environment),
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

var ownEnvironmentKeys = []string{"build", "content", "mods", "os", "arch", "cpu", "locale", "timezone", "wsxd"}

// environmentKeys lists wsxd's own keys, the build first, and then the others by name.
func environmentKeys(environments ...map[string]string) []string {
	all := map[string]string{}
	for _, environment := range environments {
		maps.Copy(all, environment)
	}
	rank := func(key string) uint { return uint(slices.Index(ownEnvironmentKeys, key)) }
	return slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}

func (g *gate) environment(environment map[string]string) map[string]string {
	redacted := map[string]string{}
	keys := environmentKeys(environment)
	for _, key := range keys[:min(len(keys), maxEnvironmentKeys)] {
		name := key
		if !slices.Contains(ownEnvironmentKeys, key) {
			gameKey := strings.TrimPrefix(key, "env.")
			name = key[:len(key)-len(gameKey)] + clip(g.redactor.Key(gameKey), 128)
		}
		redacted[name] = clip(g.redactor.Value(key, environment[key]), maxTextSize)
	}
	return redacted
}

func (g *gate) describeHashes(r *Report, peer *Member) {
	ours, theirs := g.Local.Hashes, peer.Hashes
	pair := func(pick func(*Hashes) []uint64, i int) HashPair {
		one := func(hashes *Hashes) *Hash {
			if hashes == nil || i >= len(pick(hashes)) {
				return nil
			}
			return new(Hash(pick(hashes)[i]))
		}
		return pairOf(one(ours), one(theirs))
	}
	r.Engine = pair(func(h *Hashes) []uint64 { return []uint64{h.Engine} }, 0)
	r.Mods = ModsPair{HashPair: pair(func(h *Hashes) []uint64 { return []uint64{h.Mods} }, 0), Compared: peer.ContributorsMatch}
	r.Components = []ComponentPair{}
	for i, name := range g.Components {
		r.Components = append(r.Components, ComponentPair{g.text(name), pair(func(h *Hashes) []uint64 { return h.Components }, i)})
	}
	r.ContributorsMatch = peer.ContributorsMatch
	if !peer.ContributorsMatch {
		theirs = nil // their hashes belong to another list
	}
	r.Contributors = []ContributorPair{}
	for i, c := range g.Contributors {
		r.Contributors = append(r.Contributors, ContributorPair{g.text(c.Name), c.Version, c.Every, pair(func(h *Hashes) []uint64 { return h.Contributors }, i)})
	}
	r.sumUpHashes()
	r.Contrib = cmp.Or(g.text(g.Contrib), r.Contrib)
}

func pairOf(ours, theirs *Hash) HashPair {
	return HashPair{Ours: ours, Theirs: theirs, Differs: ours != nil && theirs != nil && *ours != *theirs}
}

func (r *Report) sumUpHashes() {
	r.CompMask, r.Differing, r.Contrib = 0, []string{}, ""
	for i, component := range r.Components {
		if component.Differs {
			r.CompMask |= 1 << i
			r.Differing = append(r.Differing, component.Name)
		}
	}
	for _, contributor := range slices.Backward(r.Contributors) {
		if contributor.Differs {
			r.Contrib = contributor.Name
		}
	}
}

// describeChecks keeps the failed checks, and the newest that passed.
func (g *gate) describeChecks(r *Report) {
	r.Checks = []Check{}
	newestPass, leftOut := -1, 0
	for i, check := range g.Checks {
		if check.OK {
			newestPass = i
		}
	}
	for i, check := range g.Checks {
		if check.OK && i != newestPass {
			continue
		}
		if len(r.Checks) == maxChecks {
			leftOut += max(len(check.Reasons), 1)
			continue
		}
		reasons := []Reason{}
		for _, reason := range check.Reasons[:min(len(check.Reasons), maxReasons)] {
			reasons = append(reasons, Reason{Code: g.text(reason.Code), Text: g.text(reason.Text)})
		}
		leftOut += len(check.Reasons) - len(reasons)
		r.Checks = append(r.Checks, Check{Tick: check.Tick, OK: check.OK, Reasons: reasons})
	}
	if leftOut > 0 {
		r.Absent = append(r.Absent, Absence{EntryReport, fmt.Sprintf("%d further results of the game's own check are left out", leftOut)})
	}
	r.Correlation = correlate(r.Checks, r.Tick)
}

func correlate(checks []Check, tick uint32) string {
	if len(checks) == 0 {
		return ""
	}
	first := slices.IndexFunc(checks, func(c Check) bool { return !c.OK })
	if first < 0 {
		return fmt.Sprintf("the game's own check has not failed yet; it last passed at tick %d", checks[len(checks)-1].Tick)
	}
	failed := fmt.Sprintf("the game's own check failed at tick %d", checks[first].Tick)
	switch lead := int64(checks[first].Tick) - int64(tick); {
	case lead > 0:
		return fmt.Sprintf("%s; wsxd knew %s earlier", failed, counted(lead, "tick"))
	case lead < 0:
		return fmt.Sprintf("%s, %s before the hashes differed", failed, counted(-lead, "tick"))
	}
	return failed + ", the same tick"
}

func counted[N int | int64 | uint32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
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
	return digest(append(slices.Compact(states), match, fmt.Sprint(r.Tick)))
}

func digest(parts []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}
