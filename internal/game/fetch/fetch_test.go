package fetch

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/timeline"
)

// played makes each moment when it is read.
type played struct {
	ticks []model.Tick
	at    func(model.Tick) (detail, watch string)
}

func (p played) Ticks() []model.Tick { return p.ticks }

func (p played) At(tick model.Tick) model.Moment {
	if _, kept := slices.BinarySearch(p.ticks, tick); !kept {
		return model.Moment{Tick: tick}
	}
	detail, watch := p.at(tick)
	return timeline.Parts(tick, []byte(detail+"\x00"+watch))
}

func upTo(last model.Tick) (ticks []model.Tick) {
	for tick := range last + 1 {
		ticks = append(ticks, tick)
	}
	return ticks
}

func sideOf(user string, verdict model.Tick, kept timeline.Kept) *Side {
	return &Side{Tick: verdict, Kept: kept, Redactor: redact.Outbound(redact.Identities{Users: []string{user}}), Notes: func(*redact.Redactor) []byte { return []byte("notes") }}
}

func units(count int, change func(id int) string) string {
	var text strings.Builder
	for id := range count {
		if changed := change(id); changed != "gone" {
			fmt.Fprintf(&text, `,{"id":%d,"x":%d,"y":%d%s}`, id, id*7919%100003, id*id%65521, changed)
		}
	}
	return "[" + text.String()[1:] + "]"
}

func only(tick model.Tick, detail string) timeline.List {
	return timeline.List{{Tick: tick, Detail: []byte(detail)}}
}

// converse returns the result and all that was said. tamper may change an answer's content.
func converse(ours, theirs *Side, tamper func(question, content []byte) []byte) (result Result, said [][]byte) {
	f, server := New(ours, true), new(Server)
	defer f.Stop()
	for question := f.Step(nil, nil); question != nil; {
		answer := server.Answer(0, theirs, question)
		if content, err := openAnswer(answer); err == nil && tamper != nil {
			answer = Compress([]byte{granted}, tamper(question, content))
		}
		said = append(said, question, answer)
		question = f.Step(answer, nil)
	}
	return f.Result, said
}

func TestAStateCostsWhatDiffersAndComesWholeWithoutOurs(t *testing.T) {
	theirs := units(30_000, func(id int) string { return map[int]string{5: "gone", 20_000: `,"new":1`, 29_000: "gone"}[id] })
	whole := len(Compress(nil, []byte(theirs)))
	for name, c := range map[string]struct {
		ours timeline.List
		most int
	}{"near": {only(9, units(30_000, func(int) string { return "" })), whole / 20}, "none": {nil, whole * 12 / 10}} {
		got, said := converse(sideOf("ann", 9, c.ours), sideOf("bob", 9, only(9, theirs)), nil)
		if cost := len(slices.Concat(said...)); got.Err != nil || string(got.State.Detail) != theirs || string(got.Notes) != "notes" || cost > c.most {
			t.Errorf("%s: %v after %d bytes, of %d", name, got.Err, cost, whole)
		}
	}
}

// A peer of another build must cut and hash as this one does.
func TestAnswersKeepTheirLayout(t *testing.T) {
	side := sideOf("ann", 9, timeline.List{{Tick: 9, Detail: []byte(units(500, func(int) string { return "" })), Watch: []byte(`{"a":"b"}`)}})
	for question, want := range map[string]string{"\x01\x09": "7d0572b8950c93fc", "\x02\x09\x05": "8d45100b5b113783", "\x03\x09\x08\x01\x01\x01": "47b39b65aa617063", "\x04\x09\x09\x01": "fe28255b6966d8fc", "\x06\x09\x01\x50": "cf6f8318ad5516eb"} {
		content, err := side.answer([]byte(question), workBurst)
		if got := fmt.Sprintf("%.8x", sha256.Sum256(content)); err != nil || got != want {
			t.Errorf("%q: %v, %s", question, err, got)
		}
	}
}

func TestTheFirstDifferingTickIsFoundByMeaning(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 2))
		verdict, gaps := 1+random.Uint32N(1200), []int{3, 200}[seed/2%2]
		some := func() []model.Tick {
			oldest := random.Uint32N(verdict)
			return slices.DeleteFunc(upTo(verdict+20), func(tick model.Tick) bool { return tick != verdict && (tick < oldest || random.IntN(gaps) == 0) })
		}
		// The sides may differ for a while, in the state or in watch, and meet again.
		from, length, inWatch := random.Uint32N(verdict), random.Uint32N(9), seed%2 == 0
		odd := func(tick model.Tick) bool { return tick == verdict || tick-from < length }
		ours := played{some(), func(tick model.Tick) (string, string) {
			return fmt.Sprintf(`{"t":%d,"v":1,"local":1}`, tick), `{"w":1}`
		}}
		theirs := played{some(), func(tick model.Tick) (string, string) {
			v := map[bool]string{false: "1.0", true: "2"}
			return fmt.Sprintf(`{"local":2, "v":%s,"t":%d}`, v[odd(tick) && !inWatch], tick), `{"w":` + v[odd(tick) && inWatch] + "}"
		}}
		both := slices.DeleteFunc(slices.Clone(ours.ticks), func(tick model.Tick) bool { return !slices.Contains(theirs.ticks, tick) })
		at := slices.IndexFunc(both, odd)
		want := model.Search{First: &both[at], Proven: true, Compared: at + 1, From: both[0]}
		if at > 0 {
			want.LastEqual = &both[at-1]
		}
		got, _ := converse(sideOf("ann", verdict, ours), sideOf("bob", verdict, theirs), nil)
		if !reflect.DeepEqual(got.History.Search, &want) || got.History.Cut != "" {
			t.Fatalf("seed %d: %+v, want %+v; %s", seed, got.History.Search, want, got.History.Cut)
		}
		for _, tick := range theirs.ticks {
			if tick >= both[max(at-1, 0)] && tick <= verdict+timeline.Aftermath && !reflect.DeepEqual(got.History.Kept.At(tick), theirs.At(tick)) {
				t.Fatalf("seed %d: tick %d is %q", seed, tick, got.History.Kept.At(tick).Detail)
			}
		}
	}
}

func TestALongEqualPastCostsTheLinkLittle(t *testing.T) {
	const verdict, first = 10_000, 9_990
	side := func(user string, change uint32) *Side {
		return sideOf(user, verdict, played{upTo(verdict), func(tick model.Tick) (string, string) {
			return fmt.Sprintf(`{"rng":%d,"hp":%d}`, tick*2654435761, change*(tick/first)), ""
		}})
	}
	got, said := converse(side("ann", 0), side("bob", 1), nil)
	if found, cost := got.History.Search, len(slices.Concat(said...)); *found.First != first || !found.Proven || found.Compared != first+1 || cost > 3000 {
		t.Errorf("%+v after %d bytes", found, cost)
	}
}

// Ticks without a state are read anew for each sum.
func TestAPeerThatAnswersShortCannotHaveUsSumAgainAndAgain(t *testing.T) {
	side := func(user, watch string) *Side {
		return sideOf(user, 300, played{upTo(300), func(model.Tick) (string, string) { return "", watch }})
	}
	ours := side("ann", "1"+strings.Repeat(" ", 20<<10))
	got, _ := converse(ours, side("bob", "2"), func(question, content []byte) []byte {
		return map[bool][]byte{false: content}[question[0] == askDigests]
	})
	if got.Err != nil || got.History.Search != nil || ours.work > searchBudget+1<<20 {
		t.Errorf("%v, %+v after %d MiB of work", got.Err, got.History.Search, ours.work>>20)
	}
}

func TestBeyondTheBudgetALastingDifferenceIsFoundButNotCalledProven(t *testing.T) {
	const verdict, first = 100_000, 31_337
	side := func(user string, change uint32) *Side {
		return sideOf(user, verdict, played{upTo(verdict), func(tick model.Tick) (string, string) {
			return fmt.Sprint(tick + change*min(tick/first, 1)), ""
		}})
	}
	got, _ := converse(side("ann", 0), side("bob", 1), nil)
	if s := got.History.Search; s == nil || *s.First != first || *s.LastEqual != first-1 || s.Proven || s.Doubt != model.DoubtBudget || s.Compared > maxCompared {
		t.Errorf("%+v", s)
	}
	if !strings.Contains(got.History.Cut, "left out") || got.History.Kept.At(first-1).Detail == nil || got.History.Kept.At(verdict-1).Detail == nil {
		t.Errorf("%q", got.History.Cut)
	}
}

func TestANameThatOnlyOneSideReplacesIsNoDifference(t *testing.T) {
	side := func(user string, change uint32) *Side {
		return sideOf(user, 50, played{upTo(50), func(tick model.Tick) (string, string) {
			return fmt.Sprintf(`{"host":"marta","said":"\"hi\\","hp":%d,"local":%d}`, change*min(tick/20, 1), change), ""
		}})
	}
	got, _ := converse(side("jonas", 0), side("marta", 1), nil)
	if s := got.History.Search; s == nil || s.First == nil || *s.First != 20 || s.Proven || s.Doubt != model.DoubtStrings || s.LastEqual != nil {
		t.Errorf("%+v", s)
	}
}

func TestAStateThatComesLateIsServedAndItsLackProvesNothing(t *testing.T) {
	early := timeline.List{{Tick: 8, Detail: []byte("1"), Watch: []byte("0")}, {Tick: 9, Watch: []byte("0")}}
	late := func(detail string) timeline.List {
		return early.With(model.Moment{Tick: 9, Detail: []byte(detail), Watch: []byte("0")})
	}
	theirs := sideOf("bob", 9, early)
	if got, _ := converse(sideOf("ann", 9, late("2")), theirs, nil); got.State.Detail != nil || got.History.Search.Proven || got.History.Search.Doubt != model.DoubtNoState {
		t.Errorf("%s, %+v", got.State.Detail, got.History.Search)
	}
	theirs.Kept = late("3")
	if got, _ := converse(sideOf("ann", 9, late("2")), theirs, nil); string(got.State.Detail) != "3" || !got.History.Search.Proven || *got.History.Search.First != 9 {
		t.Errorf("%s, %+v", got.State.Detail, got.History.Search)
	}
}

// Or the last askers of a full lobby would find the allowance spent.
func TestFurtherAskersCostLittleWorkAndGetTheTicksPlayedSince(t *testing.T) {
	game := func(last, change uint32) played {
		return played{upTo(last), func(tick model.Tick) (string, string) {
			return units(3000, func(id int) string { return fmt.Sprint(`,"hp":`, uint32(id/2999)*change*(tick/10)) }), ""
		}}
	}
	theirs := sideOf("bob", 20, game(22, 1))
	ask := func() (last model.Tick, work int) {
		before := theirs.work
		got, _ := converse(sideOf("ann", 20, game(22, 0)), theirs, nil)
		return slices.Max(got.History.Kept.Ticks()), theirs.work - before
	}
	ask()
	if last, work := ask(); last != 22 || work > len(theirs.Kept.At(20).Detail)/10 {
		t.Errorf("up to tick %d for %d of work", last, work)
	}
	theirs.Kept = game(40, 1)
	if last, _ := ask(); last != 20+timeline.Aftermath {
		t.Errorf("up to tick %d", last)
	}
}

// If two machines differ only in what is private, nothing that they say may tell them apart.
func TestNothingSaidDependsOnWhatRedactionTakesOut(t *testing.T) {
	conversation := func(asker, server string) [][]byte {
		side := func(user string, hp uint32) *Side {
			var kept timeline.List
			for tick := range uint32(30) {
				text := fmt.Appendf(nil, `{"save":"/home/%s/a","%[1]s":1,"password":"%[1]s9","hp":%d}`, user, hp*(tick/10))
				kept = append(kept, model.Moment{Tick: tick, Detail: text, Watch: text, Trace: slices.Concat([]byte("["), text, []byte("]")), Input: text})
			}
			return sideOf(user, 25, kept)
		}
		got, said := converse(side(asker, 0), side(server, 1), nil)
		if len(got.History.Kept.Ticks()) != 30 {
			t.Errorf("%+v", got)
		}
		return said
	}
	if !reflect.DeepEqual(conversation("jonas", "marta"), conversation("wilhelmina", "bartholomew")) {
		t.Error("the conversations differ")
	}
}

func samplePair() (ours, theirs *Side) {
	side := func(user string, change uint32) *Side {
		return sideOf(user, 5, played{upTo(6), func(tick model.Tick) (string, string) {
			return units(30, func(id int) string { return fmt.Sprint(`,"hp":`, uint32(id/29)*change*(tick/3)) }), "1"
		}})
	}
	return side("ann", 0), side("bob", 1)
}

func TestBadAnswersCostOnlyWhatTheyCarry(t *testing.T) {
	for name, c := range map[string]struct {
		kind     byte
		change   func([]byte) []byte
		err, cut string
	}{
		"a huge state":  {askManifest, func(b []byte) []byte { return binary.AppendUvarint(b[:33], maxDocument+1) }, "limit", ""},
		"a bomb":        {askChunks, func([]byte) []byte { return make([]byte, maxAnswer+1) }, "limit", ""},
		"another chunk": {askChunks, func(b []byte) []byte { b[len(b)-1]++; return b }, "checksum", ""},
		"short digests": {askDigests, func(b []byte) []byte { return b[:3] }, "", "malformed"},
		"a cut history": {askStretch, func(b []byte) []byte { return b[:len(b)-1] }, "", "cut short"},
	} {
		ours, theirs := samplePair()
		got, _ := converse(ours, theirs, func(question, content []byte) []byte {
			if question[0] == c.kind {
				return c.change(content)
			}
			return content
		})
		if (got.State == nil) != (c.err != "") || !strings.Contains(fmt.Sprint(got.Err), c.err) || !strings.Contains(got.History.Cut, c.cut) {
			t.Errorf("%s: %v; %q", name, got.Err, got.History.Cut)
		}
	}
}

func TestChunksThatShareADigestAreFetchedAgain(t *testing.T) {
	ours, theirs := samplePair()
	got, _ := converse(ours, theirs, func(question, content []byte) []byte {
		if question[0] == askManifest {
			copy(content[len(content)-digestSize:], content[len(content)-2*digestSize:])
		}
		return content
	})
	if got.Err != nil || !bytes.Equal(got.State.Detail, theirs.Kept.At(5).Detail) {
		t.Error(got.Err)
	}
}

func TestQuestionsUseUpTheHistorysShareFirstAndThenAreFree(t *testing.T) {
	_, side := samplePair()
	server := new(Server)
	refuses := func(now time.Duration, kind byte) bool {
		return server.Answer(now, side, question(kind, 5))[0] == refused
	}
	for _, kind := range []byte{askStretch, askManifest} {
		if refuses(0, kind) {
			t.Fatalf("question %d is refused early", kind)
		}
		left := server.work.TokensAt(time.Unix(0, 0))
		server.work.ReserveN(time.Unix(0, 0), min(int(left)+1, workBurst/2))
		if before := side.work; left >= workBurst || !refuses(0, kind) || side.work != before {
			t.Fatalf("question %d cost nothing, or is still worked on", kind)
		}
	}
	if refuses(time.Hour, askStretch) {
		t.Error("the allowance did not come back")
	}
}

func FuzzQuestion(f *testing.F) {
	ours, theirs := samplePair()
	_, said := converse(ours, theirs, nil)
	for exchange := range slices.Chunk(said, 2) {
		f.Add(exchange[0])
	}
	f.Add([]byte("\x04\x05\x01\xff\xff\xff\xff\x0f"))
	f.Fuzz(func(t *testing.T, question []byte) {
		_, side := samplePair()
		if content, _ := side.answer(question, workBurst); len(content) > maxCompared*(1+2*digestSize) || side.work > 2*maxCompared*tickOverhead {
			t.Errorf("%d bytes for %d of work", len(content), side.work)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	ours, theirs := samplePair()
	_, said := converse(ours, theirs, nil)
	for i := 1; i < len(said); i += 2 {
		content, _ := openAnswer(said[i])
		f.Add(said[i-1][0], content)
	}
	f.Fuzz(func(t *testing.T, kind byte, hostile []byte) {
		_, _ = openAnswer(hostile)
		ours, theirs := samplePair()
		got, _ := converse(ours, theirs, func(question, content []byte) []byte {
			return map[bool][]byte{false: content, true: hostile}[question[0] == kind]
		})
		if (got.State == nil) == (got.Err == nil) || got.State != nil && got.State.Detail != nil && !json.Valid(got.State.Detail) {
			t.Fatalf("%+v", got)
		}
		if s := got.History.Search; s != nil && s.First != nil && *s.First < 3 {
			t.Errorf("believed a difference at tick %d", *s.First)
		}
	})
}
