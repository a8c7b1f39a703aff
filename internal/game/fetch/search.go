package fetch

import (
	"bytes"
	"maps"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
)

// One search compares at most searchBudget bytes of JSON on each side, in maxCompared ticks and maxRounds questions.
const (
	searchBudget = 128 << 20
	maxCompared  = 1 << 14
	maxRounds    = 48
)

// search looks for the first differing tick. States may differ and meet again, so only
// comparing all earlier ticks proves one to be the first. If the budget does not allow that, it
// compares the newest, then samples the rest, and closes in on the earliest difference that it met.
type search struct {
	*Fetcher
	blind bool
	// open are our ticks before first that were not asked about, rising.
	open  []model.Tick
	equal map[model.Tick]bool
	first *model.Tick
	// sawVerdict says that both had the state of the verdict's tick.
	sawVerdict bool
	// summed is the work that our sums took. It has its own searchBudget, since a peer may leave what we summed unanswered.
	summed int

	asked, compared, spent int
	from                   model.Tick
}

func (f *Fetcher) search(blind bool) (*model.Search, error) {
	ticks := f.ours.ticks()
	start, _ := slices.BinarySearch(ticks, f.oldest)
	s := search{Fetcher: f, blind: blind, equal: map[model.Tick]bool{}, from: f.ours.Tick}
	if s.open = slices.DeleteFunc(slices.Clone(ticks[start:]), func(tick model.Tick) bool { return tick > f.ours.Tick }); len(s.open) == 0 {
		return nil, nil
	}
	size := f.ours.digestsAt(s.open[len(s.open)/2], blind).size
	for round := range maxRounds {
		picked := s.pick(round, min((searchBudget-s.spent)/size, maxCompared-s.asked))
		if len(picked) == 0 {
			break
		}
		if err := s.compare(picked); err != nil {
			return nil, err
		}
		size = max(s.spent/max(s.compared, 1), tickOverhead)
	}
	if s.compared == 0 {
		return nil, nil
	}
	found := &model.Search{First: s.first, Compared: s.compared, From: s.from}
	if !blind {
		// A game that pulls may supply the verdict's state after the search, and the bundle then shows it to differ.
		found.LastEqual, found.Proven = s.lastEqual(), len(s.open) == 0 && (s.first != nil || s.sawVerdict)
	}
	switch {
	case blind:
		found.Doubt = model.DoubtStrings
	case len(s.open) > 0:
		found.Doubt = model.DoubtBudget
	case !found.Proven:
		found.Doubt = model.DoubtNoState
	}
	return found, nil
}

func (s *search) lastEqual() *model.Tick {
	if len(s.equal) == 0 {
		return nil
	}
	return new(slices.Max(slices.Collect(maps.Keys(s.equal))))
}

// pick chooses at most affordable ticks.
func (s *search) pick(round, affordable int) []model.Tick {
	switch {
	case affordable <= 0:
		return nil
	case len(s.open) <= affordable:
		return s.open
	case round == 0:
		return s.open[len(s.open)-min(affordable, max(2, affordable/3)):]
	case round == 1:
		return spread(s.open, max(1, affordable/4), false)
	}
	gap := s.open
	if equal := s.lastEqual(); equal != nil {
		after, _ := slices.BinarySearch(gap, *equal)
		gap = gap[after:]
	}
	if s.first == nil || len(gap) <= affordable {
		return gap[:min(len(gap), affordable)]
	}
	return spread(gap, max(1, affordable/4), true)
}

// spread picks count of more ticks at even steps: from the first on, or between both ends.
func spread(ticks []model.Tick, count int, between bool) (picked []model.Tick) {
	start, step := 0, len(ticks)/count
	if between {
		step = len(ticks) / (count + 1)
		start = step
	}
	for i := range count {
		picked = append(picked, ticks[start+i*step])
	}
	return picked
}

// theirDigests asks about as many of picked as one question and its answer hold. Most
// ticks are equal, so it asks first for sums, and where one is ours takes our digests for theirs.
func (s *search) theirDigests(picked []model.Tick) (map[model.Tick]digests, error) {
	known, kind := map[model.Tick]digests{}, byte(askDigests)
	if s.blind {
		kind = askBlindDigests
	} else if len(picked) > 4*sumTicks && s.summed < searchBudget {
		asking, count := appendTicks(question(askSums, s.ours.Tick), picked)
		theirs, err := s.ask(asking)
		if err != nil {
			return nil, err
		}
		before := s.ours.work
		ours := s.ours.sums(picked[:count], searchBudget-s.summed)
		for i, tick := range picked[:count] {
			if from := i / sumTicks * digestSize; from < len(ours) && from < len(theirs) && bytes.HasPrefix(theirs[from:], ours[from:from+digestSize]) {
				known[tick] = s.ours.digestsAt(tick, false)
			}
		}
		s.summed += s.ours.work - before
		picked = slices.DeleteFunc(slices.Clone(picked[:count]), func(tick model.Tick) bool { _, equal := known[tick]; return equal })
		if len(picked) == 0 {
			return known, nil
		}
	}
	asking, count := appendTicks(question(kind, s.ours.Tick), picked)
	answer, err := s.ask(asking)
	if err != nil {
		return nil, err
	}
	in := reader{rest: answer}
	for i := 0; i < count && len(in.rest) > 0; i++ {
		known[picked[i]] = in.digests()
	}
	return known, in.err
}

func (s *search) compare(picked []model.Tick) error {
	known, err := s.theirDigests(picked)
	if err != nil {
		return err
	}
	answered := map[model.Tick]bool{}
	for _, tick := range picked {
		theirs, told := known[tick]
		if !told || s.spent > searchBudget || s.first != nil && tick > *s.first {
			break
		}
		if answered[tick] = true; theirs.has == 0 {
			continue
		}
		ours := s.ours.digestsAt(tick, s.blind)
		s.spent += ours.size
		shared, differs := ours.against(theirs)
		if !shared {
			continue
		}
		s.sawVerdict = s.sawVerdict || tick == s.ours.Tick && ours.has&theirs.has&1 != 0
		if s.compared, s.from = s.compared+1, min(s.from, tick); differs {
			s.first = &tick
		} else {
			s.equal[tick] = true
		}
	}
	s.asked += max(len(known), 1)
	late := func(tick model.Tick) bool { return s.first != nil && tick > *s.first }
	maps.DeleteFunc(s.equal, func(tick model.Tick, _ bool) bool { return late(tick) })
	s.open = slices.DeleteFunc(s.open, func(tick model.Tick) bool { return answered[tick] || late(tick) })
	return nil
}
