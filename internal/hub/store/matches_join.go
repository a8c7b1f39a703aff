package store

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/matchline"
)

const (
	// maxMatchTags bounds the rows of one match. Lines that have one of its tags still find it.
	maxMatchTags = 1024
	// A token may add newBuildsADay, and a new game comes with a new build.
	newBuildsADay  = 200
	maxMatchBuilds = 5000
	oldBuildsKept  = 2500
)

// account is what the lines of a match add up to.
type account struct {
	outcome matchline.Outcome
	day     int64
	game    string
	// builds are sorted, and none is empty.
	builds []string
}

func accountOf(line *matchline.Line, began time.Time) account {
	var builds []string
	for _, build := range line.Builds {
		if build != "" {
			builds = append(builds, label(build, maxBuild))
		}
	}
	return account{line.Outcome, dayOf(began), label(line.Game, maxName), lowestBuilds(builds)}
}

func lowestBuilds(builds []string) []string {
	builds = slices.Compact(slices.Sorted(slices.Values(builds)))
	return builds[:min(len(builds), matchline.MaxBuilds)]
}

// with is the one place that decides how the lines of a match add up. It gives the same in any order
// and with any repetition. The build of a machine that compared nothing says nothing of those that did.
func (a account) with(b account) account {
	if a.outcome < b.outcome {
		a, b = b, a
	}
	if a.outcome == b.outcome || b.outcome != matchline.NothingCompared {
		a.builds = lowestBuilds(slices.Concat(a.builds, b.builds))
	}
	a.day = min(a.day, b.day)
	return a
}

func (a account) buildID() int64 {
	return digestID([]byte(strings.Join(append([]string{a.game}, a.builds...), "\x00")))
}

func (a account) counts() (c MatchCounts) {
	switch a.outcome {
	case matchline.NothingCompared:
		c.Uncompared = 1
	case matchline.PartlyCompared:
		c.Matches, c.Partly = 1, 1
	case matchline.InSync:
		c.Matches = 1
	case matchline.Desync:
		c.Matches, c.Desynced = 1, 1
	case matchline.Test:
		c.Tests = 1
	}
	return c
}

func digestID(text []byte) int64 {
	sum := sha256.Sum256(text)
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// tagIDs keeps the tags of different games apart.
func tagIDs(line *matchline.Line) (ids []int64) {
	for _, tag := range line.Tags {
		ids = append(ids, digestID(append(binary.BigEndian.AppendUint64(nil, uint64(tag)), line.Game...)))
	}
	return ids
}

// match is a row of matches while a transaction works on it.
type match struct {
	account
	id, arrived int64
	tags        int
	// stored is what the counts hold for it, or nil. newTags have no row yet.
	stored  *account
	newTags []int64
	// into is the match that it has turned out to be part of.
	into *match
}

func (m *match) whole() *match {
	for m.into != nil {
		m = m.into
	}
	return m
}

// ledger joins the lines of one transaction in memory, and then writes what has changed.
type ledger struct {
	t       *transaction
	byTag   map[int64]*match
	matches []*match
	lastID  int64
	// builds says which exist, as far as was asked, and began has the earliest match that a line has brought each.
	builds map[int64]bool
	began  map[int64]time.Time
}

func countLines(t *transaction, group []*lineRequest) {
	l := &ledger{t: t, byTag: map[int64]*match{}, builds: map[int64]bool{}, began: map[int64]time.Time{}}
	tags := map[*matchline.Line][]int64{}
	for _, d := range group {
		for _, line := range d.lines {
			if line != nil {
				tags[line] = tagIDs(line)
			}
		}
	}
	l.load(slices.Concat(slices.Collect(maps.Values(tags))...))
	for _, d := range group {
		for i, line := range d.lines {
			if line == nil {
				continue
			}
			if reason := l.add(d, line, tags[line]); reason != "" {
				d.refused = append(d.refused, matchline.Refusal{Line: i, Reason: reason})
			}
		}
	}
	l.save(group[len(group)-1].at)
}

// load reads the matches that have any of these tags.
func (l *ledger) load(tags []int64) {
	type row struct {
		tag int64
		match
	}
	slices.Sort(tags)
	byID := map[int64]*match{}
	for chunk := range slices.Chunk(slices.Compact(tags), 128) {
		list, args := inList(chunk)
		for _, r := range read(l.t, func(r *row) []any {
			return []any{&r.tag, &r.id, (*int)(&r.outcome), &r.day, &r.tags, &r.arrived, &r.game, asJSON(&r.builds)}
		}, `SELECT t.tag, m.id, m.outcome, m.day, m.tags, m.arrived, b.game, b.names
			FROM match_tags t JOIN matches m ON m.id = t.match_id JOIN match_builds b ON b.id = m.build WHERE t.tag IN `+list, args...) {
			if byID[r.id] == nil {
				r.stored = new(r.account)
				byID[r.id], l.matches, l.builds[r.buildID()] = &r.match, append(l.matches, &r.match), true
			}
			l.byTag[r.tag] = byID[r.id]
		}
	}
	l.lastID = append(read(l.t, itself[int64], "SELECT coalesce(max(id), 0) FROM matches"), 0)[0]
}

// inList is "(?, ?, …)" with its arguments. It repeats one up to a power of two, so that there are few query texts.
func inList[ID any](ids []ID) (list string, args []any) {
	size := 1
	for size < len(ids) {
		size *= 2
	}
	for i := range size {
		args = append(args, ids[min(i, len(ids)-1)])
	}
	return "(" + strings.Repeat("?, ", size-1) + "?)", args
}

// add makes one match of all that share a tag with the line. It returns why not, if so.
func (l *ledger) add(d *lineRequest, line *matchline.Line, tags []int64) (refusal string) {
	began := d.at.Add(-min(time.Duration(line.Age)*time.Second, matchline.MaxAge))
	sum := accountOf(line, began)
	var parts []*match
	for _, tag := range tags {
		if known := l.byTag[tag]; known != nil && !slices.Contains(parts, known.whole()) {
			parts, sum = append(parts, known.whole()), sum.with(known.whole().account)
		}
	}
	if refusal = l.noteBuild(d, sum, began); refusal != "" {
		return refusal
	}
	if len(parts) == 0 {
		l.lastID++
		parts = []*match{{id: l.lastID, arrived: d.at.UnixMicro()}}
		l.matches = append(l.matches, parts[0])
	}
	// The newest part is remembered for longest.
	whole := slices.MaxFunc(parts, func(a, b *match) int { return int(a.id - b.id) })
	for _, part := range parts {
		if part != whole {
			part.into, whole.tags = whole, whole.tags+part.tags
		}
	}
	whole.account = sum
	for _, tag := range tags {
		if l.byTag[tag] == nil && whole.tags < maxMatchTags {
			l.byTag[tag], whole.newTags, whole.tags = whole, append(whole.newTags, tag), whole.tags+1
		}
	}
	return ""
}

// noteBuild makes sure that an account's build has a row. It returns why not, if so.
func (l *ledger) noteBuild(d *lineRequest, a account, began time.Time) (refusal string) {
	id := a.buildID()
	if _, asked := l.builds[id]; !asked {
		l.builds[id] = l.t.finds("SELECT 1 FROM match_builds WHERE id = ?", id)
	}
	if !l.builds[id] {
		type usage struct{ all, theirs int }
		used := append(read(l.t, func(u *usage) []any { return []any{&u.all, &u.theirs} },
			"SELECT count(*), count(*) FILTER (WHERE tester = ? AND added > ?) FROM match_builds", d.sender.ID, d.at.Add(-24*time.Hour).UnixMicro()), usage{})[0]
		switch {
		case used.all >= maxMatchBuilds:
			return fmt.Sprintf("the hub counts matches for at most %d builds; old ones make room in time", maxMatchBuilds)
		case used.theirs >= newBuildsADay && d.sender.ID != Admin.ID:
			return fmt.Sprintf("the limit is %d new builds or games a day for each tester", newBuildsADay)
		}
		l.t.exec("INSERT INTO match_builds VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?5, 0, 0, 0, 0, 0)",
			id, a.game, toJSON(a.builds), d.sender.ID, d.at.UnixMicro(), began.UnixMicro())
		l.builds[id] = true
	}
	if earliest, known := l.began[id]; !known || began.Before(earliest) {
		l.began[id] = began
	}
	return ""
}

// save writes the matches that have changed, and moves their counts.
func (l *ledger) save(now time.Time) {
	type buildDay struct{ build, day int64 }
	builds, days := map[int64]MatchCounts{}, map[buildDay]MatchCounts{}
	move := func(a account, sign int) {
		id := a.buildID()
		builds[id], days[buildDay{id, a.day}] = builds[id].plus(a.counts(), sign), days[buildDay{id, a.day}].plus(a.counts(), sign)
	}
	grown := map[*match]bool{}
	for _, m := range l.matches {
		grown[m.whole()] = grown[m.whole()] || m.into != nil || len(m.newTags) > 0
	}
	for _, m := range l.matches {
		if was := m.stored; was != nil && m.into == nil && !grown[m] && was.outcome == m.outcome && was.day == m.day && slices.Equal(was.builds, m.builds) {
			continue
		}
		if m.stored != nil {
			move(*m.stored, -1)
		}
		for _, tag := range m.newTags {
			l.t.exec("INSERT INTO match_tags VALUES (?, ?) ON CONFLICT (tag) DO UPDATE SET match_id = excluded.match_id", tag, m.whole().id)
		}
		if m.into == nil {
			move(m.account, +1)
			l.t.exec(`INSERT INTO matches VALUES (?, ?, ?, ?, ?, ?)
				ON CONFLICT (id) DO UPDATE SET build = excluded.build, outcome = excluded.outcome, day = excluded.day, tags = excluded.tags`,
				m.id, m.buildID(), int(m.outcome), m.day, m.tags, m.arrived)
		} else if m.stored != nil {
			l.t.exec("UPDATE match_tags SET match_id = ? WHERE match_id = ?", m.whole().id, m.id)
			l.t.exec("DELETE FROM matches WHERE id = ?", m.id)
		}
	}
	for id, c := range builds {
		began, brought := l.began[id]
		if !brought {
			began = now
		}
		l.t.exec(`UPDATE match_builds SET first_seen = CASE WHEN ?2 < first_seen THEN ?2 ELSE first_seen END, last_seen = ?3,
			matches = matches + ?4, desynced = desynced + ?5, partly = partly + ?6, uncompared = uncompared + ?7, tests = tests + ?8 WHERE id = ?1`,
			id, began.UnixMicro(), now.UnixMicro(), c.Matches, c.Desynced, c.Partly, c.Uncompared, c.Tests)
	}
	for key, c := range days {
		if c.Matches != 0 || c.Desynced != 0 {
			l.t.exec(`INSERT INTO match_days VALUES (?, ?, ?, ?) ON CONFLICT (build, day)
				DO UPDATE SET matches = match_days.matches + excluded.matches, desynced = match_days.desynced + excluded.desynced`,
				key.build, key.day, c.Matches, c.Desynced)
		}
	}
}
