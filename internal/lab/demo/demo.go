// Package demo lets real daemons catch a bug of the sample game on loopback.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/private"
	"github.com/wsxd/wsxd/internal/lab/launcher"
	"github.com/wsxd/wsxd/internal/lab/samplegame"
)

// Config describes a demo.
type Config struct {
	// Binary is wsxd itself.
	Binary string
	// Dir receives bundles, recordings and logs. Empty makes a temporary folder.
	Dir string
	// Bug defaults to the stale value.
	Bug samplegame.Bug
	// Progress is told each step.
	Progress io.Writer

	temporary bool
}

// Result is what the daemons found, beside what was planted.
type Result struct {
	Bug     samplegame.Bug `json:"bug"`
	BugTick uint32         `json:"bugTick"`
	Culprit string         `json:"culprit"`
	// Found means that every player has a bundle, that the vote blames the
	// culprit, and that the evidence shows a difference at the bug's tick.
	Found bool `json:"found"`
	// Shortfall says why not.
	Shortfall string `json:"shortfall,omitempty"`

	// These are from the culprit's bundle, so "ours" is the wrong side.
	Tick           *uint32             `json:"tick"`
	Exact          bool                `json:"exact"`
	LastAgreedTick *uint32             `json:"lastAgreedTick"`
	Differing      []string            `json:"differing"`
	Contrib        string              `json:"contrib"`
	Headline       string              `json:"headline"`
	Differences    []bundle.Difference `json:"differences"`
	Hints          []string            `json:"hints"`

	Dir     string   `json:"dir"`
	Bundles []Bundle `json:"bundles"`
	Seconds float64  `json:"seconds"`
}

// Bundle is one player's evidence.
type Bundle struct {
	Player  string `json:"player"`
	Path    string `json:"path"`
	Suspect string `json:"suspect"`
}

// Run plays one match with the bug on one machine. It returns only when all
// its processes have ended, also if ctx is cancelled.
func Run(ctx context.Context, config Config) (*Result, error) {
	if err := config.prepare(); err != nil {
		return nil, err
	}
	result, err := newMatch(config, config.Bug, 1).play(ctx)
	if ctx.Err() != nil {
		config.abandon()
		return nil, ctx.Err()
	}
	return result, err
}

func (c *Config) prepare() (err error) {
	if c.Bug = cmp.Or(c.Bug, samplegame.StaleValue); c.Bug == samplegame.Race {
		return errors.New("race strikes only in some runs, so one match cannot show it; " +
			"replay a recording several times instead: wsxd replay FILE --repeat 10 -- wsxd sample-game --bug race")
	}
	if c.Dir == "" {
		c.temporary = true
		c.Dir, err = os.MkdirTemp("", "wsxd-demo-")
		return err
	}
	if c.Dir, err = filepath.Abs(c.Dir); err == nil {
		err = private.MkdirAll(c.Dir)
	}
	if err != nil {
		return fmt.Errorf("cannot use the folder for bundles: %w; name another with --dir", err)
	}
	return nil
}

// abandon removes a folder that the user was never told of.
func (c *Config) abandon() {
	if c.temporary {
		os.RemoveAll(c.Dir)
	}
}

const (
	lastTick = 200
	// leaveTick is where the extra player of the lost input goes.
	leaveTick = samplegame.DefaultBugTick - 20
	tickTime  = 20 * time.Millisecond
	// Three players are the fewest among whom a vote can blame one.
	stayingPlayers = 3
)

func newMatch(config Config, bug samplegame.Bug, seed int) *match {
	m := &match{config: config, bug: bug, id: "demo-" + strings.ToLower(rand.Text()[:8]), speed: 1, culprit: stayingPlayers - 1}
	count := stayingPlayers
	if bug == samplegame.LostInput {
		count++
	}
	for i := range count {
		p := &player{Daemon: launcher.Daemon{Name: fmt.Sprint("player-", i+1), Dir: config.Dir}}
		p.gameArgs = []string{"--match", m.id, "--seed", fmt.Sprint(seed), "--players", fmt.Sprint(count), "--player", fmt.Sprint(i)}
		if bug == samplegame.RollbackLeak {
			p.gameArgs = append(p.gameArgs, "--rollback")
		}
		if i == stayingPlayers {
			p.gameArgs = append(p.gameArgs, "--ticks", fmt.Sprint(leaveTick), "--leave")
		} else {
			p.gameArgs = append(p.gameArgs, "--ticks", fmt.Sprint(lastTick))
		}
		m.players = append(m.players, p)
	}
	return m
}

// judge reads the culprit's bundle, and checks it against what was planted.
func (m *match) judge(finals []*status.Status) (*Result, error) {
	result := &Result{
		Bug: m.bug, BugTick: samplegame.DefaultBugTick, Culprit: m.players[m.culprit].Name, Dir: m.config.Dir,
		Differing: []string{}, Differences: []bundle.Difference{}, Hints: []string{}, Bundles: []Bundle{},
	}
	for i, final := range finals[:stayingPlayers] {
		name := m.players[i].Name
		switch {
		case len(final.Findings) == 0:
			result.Shortfall = name + " saw no desync: " + final.Summary
		case final.Findings[0].Bundle == "":
			result.Shortfall = name + " wrote no bundle: " + final.Findings[0].Error
		default:
			result.Bundles = append(result.Bundles, Bundle{name, final.Findings[0].Bundle, final.Findings[0].Suspect})
		}
	}
	own, ok := result.culpritsBundle()
	if !ok {
		return result, nil
	}
	evidence, err := bundle.Open(own.Path)
	if err != nil {
		return nil, err
	}
	defer evidence.Close()
	report := evidence.Report
	result.Tick, result.Exact, result.LastAgreedTick = &report.Tick, report.Exact, report.LastAgreedTick
	result.Contrib, result.Headline = report.Contrib, report.Headline
	result.Differing = append(result.Differing, report.Differing...)
	result.Differences = append(result.Differences, report.Differences...)
	result.Hints = append(result.Hints, report.Hints...)
	result.Shortfall = cmp.Or(result.Shortfall, shortfall(report, result.BugTick))
	result.Found = result.Shortfall == ""
	return result, nil
}

func shortfall(report *bundle.Report, bugTick uint32) string {
	inWindow := !report.Exact && report.Tick > bugTick && report.LastAgreedTick != nil && *report.LastAgreedTick < bugTick
	switch {
	case report.Tick != bugTick && !inWindow:
		return fmt.Sprintf("the bug struck at tick %d, but the report names tick %d", bugTick, report.Tick)
	case report.Suspect != bundle.SuspectUs:
		return "the vote did not blame the machine with the bug"
	case len(report.Differences) == 0:
		return "the bundle names no field"
	}
	return ""
}

func (r *Result) culpritsBundle() (Bundle, bool) {
	i := slices.IndexFunc(r.Bundles, func(b Bundle) bool { return b.Player == r.Culprit })
	if i < 0 {
		return Bundle{}, false
	}
	return r.Bundles[i], true
}
