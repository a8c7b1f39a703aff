package analysis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/wsxd/wsxd/internal/model"
)

// story is a made-up match. The odd machine does something else than all the others.
type story struct {
	// tick is where the hashes differ; 100 if it is 0.
	tick model.Tick
	// shed is how many ticks before it were not compared.
	shed model.Tick
	// play returns a tick. Only the parts that matter to the story need be set.
	play func(odd bool, tick model.Tick) moment
	// players is 2 if it is 0.
	players         int
	oddEnv, goodEnv map[string]string
	oddStart        model.Tick
	oddRollbacks    []model.Rollback
	types           string
}

type moment struct{ detail, watch, trace, input string }

// at plays one thing at the desync's tick, and another before it.
func at(before, good, bad moment) func(bool, model.Tick) moment {
	return func(odd bool, tick model.Tick) moment {
		switch {
		case tick < 100:
			return before
		case odd:
			return bad
		}
		return good
	}
}

func states(before, good, bad string) func(bool, model.Tick) moment {
	return at(moment{detail: before}, moment{detail: good}, moment{detail: bad})
}

func orNil(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

func (s story) side(odd bool) (side Side, peer Peer) {
	start, environment := model.Tick(1), map[string]string{"build": "1.0", "os": "linux"}
	peer = Peer{Peer: "good", Engine: new(model.Hash(1)), Environment: environment, FirstTick: &start, Course: &model.Course{}}
	if maps.Copy(environment, s.goodEnv); odd {
		maps.Copy(environment, s.oddEnv)
		start, peer.Peer, *peer.Engine, peer.Course.Rollbacks = max(s.oddStart, 1), "odd", 2, s.oddRollbacks
	}
	var moments []model.Moment
	side = Side{Engine: *peer.Engine, StepsFrom: new(max(start, s.tick-min(s.tick, 127))), Past: &Past{Moments: func() []model.Moment { return moments }}}
	for tick := start; tick <= s.tick; tick++ {
		m := s.play(odd, tick)
		side.Detail = orNil(m.detail)
		moments = append(moments, model.Moment{Tick: tick, Detail: side.Detail, Watch: orNil(m.watch), Trace: orNil(m.trace), Input: orNil(m.input)})
		if tick < *side.StepsFrom || m == (moment{}) {
			continue
		}
		entries, _ := TraceEntries([]byte(cmp.Or(m.trace, "[]")))
		for _, entry := range append(entries, StepLine{Input: orNil(m.input)}) {
			entry.Tick = tick
			line, _ := json.Marshal(entry)
			side.Trace = append(append(side.Trace, line...), '\n')
		}
	}
	return side, peer
}

// seenBy analyses the story on the odd machine, or on a good one.
func (s story) seenBy(odd bool) *Report {
	s.tick, s.players = cmp.Or(s.tick, 100), cmp.Or(s.players, 2)
	ours, self := s.side(odd)
	theirs, peer := s.side(!odd)
	theirs.Past.Search = &model.Search{First: new(model.Tick(0)), Proven: true}
	peer.Differs, peer.Detail = true, "detail-peer.json"
	r := &Report{
		Tick: s.tick, Exact: s.shed == 0, LastAgreedTick: new(s.tick - 1 - s.shed), FirstTick: self.FirstTick, Course: self.Course, Environment: self.Environment,
		Peer: peer.Peer, Peers: []Peer{peer}, Engine: PairOf(self.Engine, peer.Engine), Suspect: model.SuspectUnknown, FieldTypes: orNil(s.types),
		Rollback: s.oddRollbacks != nil, Groups: []model.Group{{Engine: 1, Players: s.players - 1, Ours: !odd}, {Engine: 2, Players: 1, Ours: odd}},
	}
	for range s.players - 2 {
		_, third := s.side(false)
		if third.Peer, r.Suspect = "third", model.SuspectThem; odd {
			third.Differs, third.Detail, r.Suspect = true, peer.Detail, model.SuspectUs
		}
		r.Peers = append(r.Peers, third)
	}
	e := Evidence{Report: r, SignedGame: "game", Ours: ours, Theirs: theirs, Agreed: orNil(s.play(false, s.tick-1).detail)}
	if s.oddStart == s.tick {
		r.LastAgreedTick, e.Agreed = nil, nil
	}
	e.Analyze()
	return r
}

// summary is the first lead without its words.
func summary(r *Report) string {
	lead := r.Leads[0]
	g := lead.RestsOn
	parts := []string{string(lead.Kind), string(lead.Confidence), fmt.Sprint(g.Tick), g.System, string(g.Shape)}
	if g.Field != nil {
		parts = append(parts, g.Field.Pattern)
	}
	if g.Step != nil {
		parts = append(parts, g.Step.Scope, g.Step.Site)
	}
	if g.Count > 0 {
		parts = append(parts, fmt.Sprint("count=", g.Count))
	}
	for _, s := range g.Settings {
		parts = append(parts, s.Key)
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}
