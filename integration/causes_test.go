package integration

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/peer"
)

var (
	casesDir    = flag.String("cases", "", "play the cases in this `folder` instead of ../shared/data/reports")
	keepDir     = flag.String("keep", "", "copy the cases' bundles to this `folder`, as CASE/match-N/MACHINE.zip; with noise, under match-N-seed-S")
	noiseRounds = flag.Int("rounds", 1, "how often the cases are played with noise, each time with the next seed")
	noiseSeed   = flag.Uint64("seed", 1, "the seed of the first round of noise")
)

// matchSlots bounds the matches that these tests play at once.
var matchSlots = make(chan struct{}, 4)

func TestReportedDesyncsLeadToTheirCause(t *testing.T) {
	t.Parallel()
	judgeCases(t, *casesDir, []round{{}})
}

// These cases are model-labelled simulations after the public reports that expected.json
// names. They were written without sight of the rules, so fit no rule to one of them.
func TestFurtherDesyncsAreExplained(t *testing.T) {
	t.Parallel()
	judgeCases(t, filepath.Join("testdata", "cases"), []round{{}})
}

func TestReportedDesyncsLeadToTheirCauseAmidNoise(t *testing.T) {
	t.Parallel()
	if *noiseRounds < 1 {
		t.Fatal("-rounds must be 1 or more")
	}
	var rounds []round
	for i := range uint64(*noiseRounds) {
		rounds = append(rounds, round{noisy: true, seed: *noiseSeed + i})
	}
	judgeCases(t, *casesDir, rounds)
}

// round is one pass over all matches.
type round struct {
	noisy bool
	seed  uint64
}

// reportedCase is an entry of expected.json, and what came of playing it.
type reportedCase struct {
	Ticks      []int // one for each match
	OddMachine string
	Kinds      []string
	Says       *regexp.Regexp

	name, dir string
	mu        sync.Mutex
	outcomes  []outcome
}

// causeReport is what is judged of a report.json.
type causeReport struct {
	Tick                         int
	Suspect, Headline, Signature string
	Leads                        []reportedLead
}

type reportedLead struct{ Kind, Confidence, Text string }

// grade rises with the harm.
type grade int

const (
	gradeRight grade = iota
	gradeSignature
	gradeWrong
	gradeConfidentlyWrong
)

var gradeNames = [...]string{"right", "signature split", "wrong", "confidently wrong"}

// outcome is the judgement of one bundle, or of a match that gave none.
type outcome struct {
	where  string
	report causeReport
	grade  grade
	faults []string
}

func (o *outcome) fault(g grade, format string, args ...any) {
	o.grade, o.faults = max(o.grade, g), append(o.faults, fmt.Sprintf(format, args...))
}

func readCases(t *testing.T, dir string) (cases []*reportedCase) {
	t.Helper()
	if dir == "" {
		dir = testenv.DataPath(t, "reports")
	}
	var byName map[string]*reportedCase
	text, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if err == nil {
		err = json.Unmarshal(text, &byName)
	}
	if err != nil || len(byName) == 0 {
		t.Fatalf("no cases in %s: %v", dir, err)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		c := byName[name]
		if c == nil || len(c.Ticks) == 0 || len(c.Kinds) == 0 || c.Says == nil {
			t.Fatalf("expected.json: %s needs ticks, kinds and says", name)
		}
		c.name, c.dir = name, filepath.Join(dir, name)
		cases = append(cases, c)
	}
	return cases
}

// judgeCases plays every match in every round, and logs a line for each case and the score.
func judgeCases(t *testing.T, dir string, rounds []round) {
	testenv.Long(t)
	cases := readCases(t, dir)
	wsxdBinary(t)
	var playing sync.WaitGroup
	for _, r := range rounds {
		for _, c := range cases {
			for number := range c.Ticks {
				matchSlots <- struct{}{}
				playing.Go(func() {
					defer func() { <-matchSlots }()
					c.playAndJudge(t, number, r)
				})
			}
		}
	}
	playing.Wait()

	// -run may have left cases out.
	cases = slices.DeleteFunc(cases, func(c *reportedCase) bool { return len(c.outcomes) == 0 })
	judgeSignatures(cases)
	var lines []string
	var score [len(gradeNames)]int
	for _, c := range cases {
		worst := slices.MaxFunc(c.outcomes, func(a, b outcome) int { return cmp.Compare(a.grade, b.grade) })
		score[worst.grade]++
		first := "no lead"
		if leads := worst.report.Leads; len(leads) > 0 {
			first = fmt.Sprintf("%s, %s: %q", leads[0].Kind, leads[0].Confidence, leads[0].Text)
		}
		lines = append(lines, fmt.Sprintf("%-26s %-17s %s", c.name, gradeNames[worst.grade], first))
		for _, o := range c.outcomes {
			if o.grade != gradeRight {
				t.Errorf("%s/%s: %s", c.name, o.where, strings.Join(o.faults, "; "))
			}
		}
	}
	t.Logf("\n%s\nscore: %d of %d right; %d wrong, %d confidently wrong, %d signature split", strings.Join(lines, "\n"),
		score[gradeRight], len(cases), score[gradeWrong], score[gradeConfidentlyWrong], score[gradeSignature])
}

// playAndJudge plays one match in a subtest, which fails only if there is nothing to judge.
func (c *reportedCase) playAndJudge(t *testing.T, number int, r round) {
	match := fmt.Sprint("match-", number+1)
	label := match
	if r.noisy {
		label += fmt.Sprint("-seed-", r.seed)
	}
	var outcomes []outcome
	played := t.Run(c.name+"/"+label, func(t *testing.T) {
		machines := readMachines(t, filepath.Join(c.dir, match))
		if c.OddMachine != "" && !slices.ContainsFunc(machines, func(m *caseMachine) bool { return m.name == c.OddMachine }) {
			t.Fatalf("the odd machine %q has no lines", c.OddMachine)
		}
		if r.noisy {
			addNoise(t, machines, c, number, r.seed)
		}
		for i, path := range playMachines(t, machines, c.Ticks[number]) {
			if path == "" {
				continue
			}
			name := machines[i].name
			o := outcome{where: label + "/" + name}
			if err := json.Unmarshal([]byte(readZip(t, path)["report.json"]), &o.report); err != nil {
				t.Fatal(err)
			}
			c.judge(&o, c.Ticks[number], name, len(machines))
			outcomes = append(outcomes, o)
			if *keepDir != "" {
				keepBundle(t, path, filepath.Join(*keepDir, c.name, label, name+".zip"))
			}
		}
	})
	if !played {
		outcomes = append(outcomes, outcome{where: label, grade: gradeWrong, faults: []string{"not played to its bundles"}})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes = append(c.outcomes, outcomes...)
	slices.SortFunc(c.outcomes, func(a, b outcome) int { return cmp.Compare(a.where, b.where) })
}

// playMachines gives each machine a daemon, and returns the path of each one's first bundle.
// One that did not play the desync's tick has none.
func playMachines(t *testing.T, machines []*caseMachine, tick int) (bundles []string) {
	var daemons []*sidecar
	var games []*rawGame
	for i, m := range machines {
		lobby := []string{"--host", "127.0.0.1:0"}
		if i > 0 {
			lobby = []string{"--join", daemons[0].lobbyAddress()}
		}
		args := append(lobby, "--name", fmt.Sprint("player-", i+1), "--linger", patience.String())
		daemons = append(daemons, startSidecarIn(t, m.daemonEnv, wsxdBinary(t), args...))
	}
	waitLinked(daemons...)
	for i, m := range machines {
		game := daemons[i].dial()
		m.lines[0]["token"] = jsonText(daemons[i].address.Token)
		game.send("%s\n%s", m.lines[0], m.lines[1])
		game.expect("welcome", nil)
		games = append(games, game)
	}
	// The ticks come in one burst, so the vote could otherwise close before a member is known to play.
	for _, s := range daemons {
		s.waitStatus("all members to begin", func(now *status.Status) bool {
			return !slices.ContainsFunc(now.Peers, func(p status.Peer) bool { return p.State == string(peer.Waiting) })
		})
	}
	for i, m := range machines {
		for _, line := range m.lines[2:] {
			games[i].send("%s", line)
		}
	}
	for i, game := range games {
		var reply struct{ Path string }
		if slices.ContainsFunc(machines[i].lines, func(line rawObject) bool { return line["tick"] == fmt.Sprint(tick) }) {
			game.expect("bundle", &reply)
		}
		bundles = append(bundles, reply.Path)
	}
	return bundles
}

func keepBundle(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o700)); err == nil {
		err = os.WriteFile(to, content, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (c *reportedCase) judge(o *outcome, tick int, machine string, machines int) {
	report := o.report
	if report.Tick != tick {
		o.fault(gradeWrong, "tick %d, want %d", report.Tick, tick)
	}
	suspect := model.SuspectThem
	if machine == c.OddMachine {
		suspect = model.SuspectUs
	}
	if machines >= 3 && c.OddMachine != "" && report.Suspect != suspect {
		o.fault(gradeWrong, "the suspect is %q, want %q", report.Suspect, suspect)
	}
	if len(report.Leads) == 0 {
		o.fault(gradeWrong, "no leads")
		return
	}
	first := report.Leads[0]
	if !slices.Contains(c.Kinds, first.Kind) {
		o.fault(gradeWrong, "the first lead is %s, want one of %v: %q", first.Kind, c.Kinds, first.Text)
	}
	if !c.Says.MatchString(first.Text) && !c.Says.MatchString(report.Headline) {
		o.fault(gradeWrong, "`%s` matches neither the first lead %q nor the headline %q", c.Says, first.Text, report.Headline)
	}
	for i, lead := range report.Leads {
		if (lead.Confidence == "likely" || lead.Confidence == "shown") && !slices.Contains(c.Kinds, lead.Kind) {
			o.fault(gradeConfidentlyWrong, "lead %d calls %s %s: %q", i+1, lead.Kind, lead.Confidence, lead.Text)
		}
	}
}

// judgeSignatures demands one signature for each case, and for that case alone.
func judgeSignatures(cases []*reportedCase) {
	casesOf := map[string][]string{}
	for _, c := range cases {
		for _, o := range c.outcomes {
			if signature := o.report.Signature; !slices.Contains(casesOf[signature], c.name) {
				casesOf[signature] = append(casesOf[signature], c.name)
			}
		}
	}
	for _, c := range cases {
		first := c.outcomes[0]
		for i := range c.outcomes {
			o := &c.outcomes[i]
			switch signature := o.report.Signature; {
			case signature == "":
				o.fault(gradeWrong, "no signature")
			case len(casesOf[signature]) > 1:
				o.fault(gradeWrong, "the cases %v share the signature %s", casesOf[signature], signature)
			case signature != first.report.Signature:
				o.fault(gradeSignature, "signature %s, but %s has %s", signature, first.where, first.report.Signature)
			}
		}
	}
}
