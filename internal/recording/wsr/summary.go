package wsr

import (
	"bytes"
	"io"
	"os"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
)

// maxListed bounds each list in a Summary.
const maxListed = 4096

// Summary is what a recording holds, apart from its ticks' hashes.
type Summary struct {
	Header Header
	Setup  []byte
	Marks  Marks
	// Complete is true of a finished, undamaged file. Problem says what another lacks.
	Complete bool
	Problem  string
	// Ending is one of the End constants, or "" if the file stops before the match did.
	Ending string

	Ticks               int64
	FirstTick, LastTick uint32
	// Inputs counts ticks with an input that wsxd can replay.
	Inputs      int64
	DetailTicks []uint32
	// States counts those that were kept of every tick, apart from DetailTicks.
	States       int64
	Divergences  []Divergence
	ChecksPassed int
	ChecksFailed []model.Check
	Chunks       []ChunkCount
}

// ChunkCount sums up the chunks with one tag.
type ChunkCount struct {
	Tag   string `json:"tag"`
	Count int    `json:"count"`
	Bytes int64  `json:"bytes"`
}

// Summarize reads and checks a whole recording, in little memory. It fails only
// if not even the header can be read.
func Summarize(src io.Reader) (*Summary, error) {
	s, err := newScanner(src)
	if err != nil {
		return nil, err
	}
	sum := &Summary{Header: s.header}
	sum.count(s)
	for s.next() && sum.add(s) {
		sum.count(s)
	}
	slices.Sort(sum.DetailTicks)
	sum.DetailTicks = slices.Compact(sum.DetailTicks)
	sum.Problem = s.problem()
	sum.Complete = sum.Problem == ""
	return sum, nil
}

// MissingTicks counts the ticks between the first and the last that are not there.
func (sum *Summary) MissingTicks() int64 {
	if sum.Ticks == 0 {
		return 0
	}
	return int64(sum.LastTick-sum.FirstTick) + 1 - sum.Ticks
}

// HasForeignInputs reports inputs in Melange's form, which only its own game can play.
func (sum *Summary) HasForeignInputs() bool {
	return slices.ContainsFunc(sum.Chunks, func(c ChunkCount) bool { return c.Tag == tagMelangeInputs })
}

func (sum *Summary) add(s *scanner) bool {
	switch s.tag {
	case tagTicks:
		_, span, count, ok := s.ticks()
		if ok && count > 0 {
			if sum.Ticks == 0 {
				sum.FirstTick = span.from
			}
			sum.Ticks, sum.LastTick = sum.Ticks+count, span.to
		}
		return ok
	case tagInputs:
		return s.inputs(func(Input) { sum.Inputs++ })
	case tagDetail:
		detail, ok := s.detail()
		if ok && detail.State != nil {
			sum.DetailTicks = appendBounded(sum.DetailTicks, detail.Tick)
		}
		return ok
	case tagStates:
		return s.eachState(func(state *storedState) error {
			if state.hasDetail() {
				sum.States++
			}
			return nil
		})
	case tagMarks:
		return s.decode(&sum.Marks)
	case tagDivergence, tagCheck, tagEnding:
		return sum.addEvent(s)
	}
	payload, ok := s.payload()
	if s.tag == tagSetup {
		sum.Setup = bytes.Clone(payload)
	}
	return ok
}

func (sum *Summary) addEvent(s *scanner) bool {
	var (
		divergence Divergence
		check      model.Check
		end        ending
	)
	switch {
	case s.tag == tagDivergence && s.decode(&divergence):
		sum.Divergences = appendBounded(sum.Divergences, divergence)
	case s.tag == tagCheck && s.decode(&check):
		if check.OK {
			sum.ChecksPassed++
		} else {
			sum.ChecksFailed = appendBounded(sum.ChecksFailed, check)
		}
	case s.tag == tagEnding && s.decode(&end):
		sum.Ending = end.Reason
	default:
		return false
	}
	return true
}

func (sum *Summary) count(s *scanner) {
	const maxTags = 64
	i := slices.IndexFunc(sum.Chunks, func(c ChunkCount) bool { return c.Tag == s.tag })
	if i < 0 {
		if i = len(sum.Chunks); i == maxTags {
			return
		}
		sum.Chunks = append(sum.Chunks, ChunkCount{Tag: s.tag})
	}
	sum.Chunks[i].Count++
	sum.Chunks[i].Bytes += int64(len(s.whole))
}

func appendBounded[T any](list []T, item T) []T {
	if len(list) == maxListed {
		return list
	}
	return append(list, item)
}

// IsFinished reports whether the file at path ends in a trailer, so that nothing writes to it any more.
func IsFinished(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if _, err := file.Seek(-int64(len(endMagic)), io.SeekEnd); err != nil {
		return false
	}
	end, _ := io.ReadAll(io.LimitReader(file, int64(len(endMagic))))
	return string(end) == endMagic
}
