package fetch

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

// sumTicks is how many ticks share a sum.
const sumTicks = 64

type digestKey struct {
	tick  model.Tick
	blind bool
}

// digests stand for the meaning of a tick's redacted state and watch.
type digests struct {
	// has has bit 0 set for a state, and bit 1 for a watch.
	has   byte
	parts [2]digest
	// size is what it cost to work them out.
	size int
}

func compared(m model.Moment) [2][]byte { return [2][]byte{m.Detail, m.Watch} }

// digestsAt leaves out all strings if blind.
func (s *Side) digestsAt(tick model.Tick, blind bool) digests {
	key := digestKey{tick, blind}
	d, known := s.digests[key]
	if known {
		return d
	}
	twin := s.twinKey(tick, blind)
	if d, known = s.Twins.find(twin); known {
		s.work += d.size // so that a search ends where it would have alone
		s.remember(key, d)
		return d
	}
	m := s.moment(tick)
	d.size = timeline.Size(m) + tickOverhead
	for i, text := range compared(m) {
		if blind {
			text = withoutStrings(text)
		}
		if hash, err := laxjson.Hash(text); err == nil {
			d.has, d.parts[i] = d.has|1<<i, shorten(hash)
		}
	}
	if m.Detail == nil {
		return d // a game that pulls may yet supply it
	}
	if s.Tick-tick <= 1 && s.documents[tick] == nil {
		s.keep(m) // it is nearly always fetched too
	}
	s.Twins.add(twin, d)
	s.remember(key, d)
	return d
}

func (s *Side) remember(key digestKey, d digests) {
	if s.digests == nil || len(s.digests) >= 4*maxCompared {
		s.digests = map[digestKey]digests{}
	}
	s.digests[key] = d
}

// withoutStrings empties every string and name but "local", which the hash must still leave out.
func withoutStrings(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for {
		before, rest, opens := bytes.Cut(text, []byte{'"'})
		if out = append(out, before...); !opens {
			return out
		}
		end := 0
		for ; rest[end] != '"'; end++ {
			if rest[end] == '\\' {
				end++
			}
		}
		if text = rest[end+1:]; string(rest[:end]) == "local" {
			out = append(out, `"local"`...)
		} else {
			out = append(out, `""`...)
		}
	}
}

// answerDigests stops short once it has cost as much as a whole search.
func (s *Side) answerDigests(in *reader, kind byte) ([]byte, error) {
	ticks := in.ticks()
	if in.err != nil {
		return nil, fmt.Errorf("the question was not understood: %w", in.err)
	} else if kind == askSums {
		return s.sums(ticks, searchBudget), nil
	}
	return s.listDigests(ticks, kind == askBlindDigests, s.work+searchBudget), nil
}

func (s *Side) listDigests(ticks []model.Tick, blind bool, workLimit int) (out []byte) {
	for _, tick := range ticks {
		if s.work > workLimit {
			break
		}
		d := s.digestsAt(tick, blind)
		out = append(out, d.has)
		for i, part := range d.parts {
			if d.has>>i&1 != 0 {
				out = append(out, part[:]...)
			}
		}
	}
	return out
}

// sums has one digest for the digests of each sumTicks ticks, as far as budget bytes of work go.
func (s *Side) sums(ticks []model.Tick, budget int) (out []byte) {
	limit := s.work + budget
	for group := range slices.Chunk(ticks, sumTicks) {
		sum := shorten(xxhash.Sum64(s.listDigests(group, false, limit)))
		if s.work > limit {
			break
		}
		out = append(out, sum[:]...)
	}
	return out
}

func (r *reader) digests() (d digests) {
	if has := r.bytes(1); has != nil {
		d.has = has[0]
	}
	for i := range d.parts {
		if d.has>>i&1 != 0 {
			copy(d.parts[i][:], r.bytes(digestSize))
		}
	}
	return d
}

// against compares the parts that both have.
func (d digests) against(other digests) (shared, differs bool) {
	for i := range d.parts {
		if (d.has&other.has)>>i&1 != 0 {
			shared, differs = true, differs || d.parts[i] != other.parts[i]
		}
	}
	return shared, differs
}

// reallyDiffer is false for a difference that redaction alone may have made:
// each machine replaces its own user's name, and not the other's.
func (s *Side) reallyDiffer(theirs model.Moment) bool {
	for i, our := range compared(s.moment(theirs.Tick)) {
		their := compared(theirs)[i]
		if our == nil || their == nil {
			continue
		}
		if !bytes.ContainsRune(our, '%') && !bytes.ContainsRune(their, '%') {
			// Without a placeholder the hash decides, at a fraction of the cost.
			if hash, err := laxjson.Hash(their); err == nil && shorten(hash) != s.digestsAt(theirs.Tick, false).parts[i] {
				return true
			}
		} else if result, err := diff.Compare(our, their, diff.Options{}); err == nil && result.Total > 0 {
			return true
		}
	}
	return false
}
