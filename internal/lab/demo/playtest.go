package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"

	"github.com/wsxd/wsxd/internal/hub"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/lab/launcher"
	"github.com/wsxd/wsxd/internal/lab/samplegame"
	"github.com/wsxd/wsxd/internal/render/term"
)

// playtestSpeed keeps six matches within about ten seconds.
const playtestSpeed = 4

// Playtest is a running hub that real matches have filled.
type Playtest struct {
	URL string `json:"url"`
	// LoginURL signs one browser in.
	LoginURL   string `json:"loginUrl"`
	AdminToken string `json:"adminToken"`
	// Dir is the hub's folder.
	Dir string `json:"dir"`
	// Bugs and Incidents are as the hub counts them.
	Bugs      int       `json:"bugs"`
	Incidents int       `json:"incidents"`
	Matches   []*Result `json:"matches"`

	hub   *hub.Hub
	admin *upload.Client
}

// StartPlaytest starts a hub on loopback, and has three testers play in its
// lobbies and upload their bundles. The caller closes it.
func StartPlaytest(ctx context.Context, config Config) (*Playtest, error) {
	if err := config.prepare(); err != nil {
		return nil, err
	}
	p := &Playtest{Dir: filepath.Join(config.Dir, "hub")}
	var err error
	if p.AdminToken, _, err = hub.AdminTokenIn(p.Dir); err != nil {
		return nil, err
	}
	p.hub, err = hub.Start(hub.Config{Listen: launcher.AnyPort, AdminToken: p.AdminToken, Store: store.Config{Dir: p.Dir}})
	if err != nil {
		return nil, err
	}
	p.URL = p.hub.URL()
	fmt.Fprintf(config.Progress, "A hub is up at %s. Three testers play in its lobbies and upload their bundles.\n", p.URL)
	err = p.fill(ctx, config)
	if err == nil {
		return p, nil
	}
	if err = errors.Join(err, p.Close()); ctx.Err() != nil {
		config.abandon()
		return nil, ctx.Err()
	}
	return nil, err
}

func (p *Playtest) fill(ctx context.Context, config Config) (err error) {
	if p.admin, err = upload.NewClient(p.URL, p.AdminToken, false); err != nil {
		return err
	}
	defer p.admin.Close()
	const swedishTester = 2
	schedule := []struct {
		bug     samplegame.Bug
		culprit int
	}{
		{samplegame.Locale, swedishTester}, {config.Bug, 0}, {samplegame.Locale, swedishTester},
		{samplegame.ExtraDraw, 1}, {config.Bug, 1}, {samplegame.Locale, swedishTester},
	}
	progress, tokens := config.Progress, map[string]string{}
	config.Progress = io.Discard
	for i, planned := range schedule {
		m := newMatch(config, planned.bug, i+1)
		m.hub, m.speed, m.culprit = p.URL, playtestSpeed, planned.culprit
		for seat, tester := range m.players {
			if tokens[tester.Name] == "" {
				var added hub.NewTester
				if err := p.admin.Call(ctx, http.MethodPost, "api/v1/testers", hub.NewTester{Name: tester.Name}, &added); err != nil {
					return err
				}
				tokens[tester.Name] = added.Token
			}
			locale := english
			if seat == swedishTester {
				locale = swedish
			}
			tester.Dir = filepath.Join(config.Dir, tester.Name)
			tester.env = []string{"WSXD_HUB_TOKEN=" + tokens[tester.Name], locale}
		}
		result, err := m.play(ctx)
		if err != nil {
			return err
		}
		if !result.Found {
			return fmt.Errorf("match %d missed the %s bug: %s", i+1, planned.bug, result.Shortfall)
		}
		fmt.Fprintf(progress, "Match %d of %d: %s\n", i+1, len(schedule), term.Safe(result.Headline))
		p.Matches = append(p.Matches, result)
	}
	return p.readBack(ctx)
}

// readBack asks the hub what it made of the bundles.
func (p *Playtest) readBack(ctx context.Context) error {
	var list struct{ Bugs []store.Bug }
	if err := p.admin.Call(ctx, http.MethodGet, "api/v1/bugs", nil, &list); err != nil {
		return err
	}
	for _, bug := range list.Bugs {
		p.Bugs, p.Incidents = p.Bugs+1, p.Incidents+bug.Incidents
	}
	if p.Incidents < len(p.Matches) {
		return fmt.Errorf("the hub has %d incidents after %d matches", p.Incidents, len(p.Matches))
	}
	var link struct{ Path string }
	err := p.admin.Call(ctx, http.MethodPost, "api/v1/login-links", nil, &link)
	p.LoginURL = p.URL + link.Path
	return err
}

// Print tells a person where to look. command is how they start wsxd.
func (p *Playtest) Print(w io.Writer, command string) {
	paint := term.PaletteFor(w)
	fmt.Fprintf(w, "\n%s\n\n", paint.Bold(fmt.Sprintf("The hub has sorted %d incidents into %d bugs.", p.Incidents, p.Bugs)))
	fmt.Fprintf(w, "Next: open %s\n", paint.Cyan(p.LoginURL))
	fmt.Fprintf(w, "That link works once; after it, sign in with the admin token %s\n", p.AdminToken)
	fmt.Fprintf(w, "Ctrl-C stops the hub. To see it again: %s\n", term.Safe(command+" hub --dir "+quoted(p.Dir)))
}

// Serve keeps the hub up until ctx is cancelled.
func (p *Playtest) Serve(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-p.hub.Failed():
		return err
	}
}

// Close stops the hub, and leaves its folder.
func (p *Playtest) Close() error { return p.hub.Close() }
