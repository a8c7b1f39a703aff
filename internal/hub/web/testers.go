package web

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	firstLobby   = "playtest"
	maxLobbyName = 128 // bytes, as daemons demand

	testersPerPage = 200
)

// TesterChoices is what goes into a tester's file.
type TesterChoices struct {
	Name, Hub, Token string
	// Lobby is empty if the game names its lobby. The pages never set Secret: their script adds it.
	Lobby, Secret string
	RelayOnly     bool
	// UploadOnly is for testers who meet elsewhere than on the hub.
	UploadOnly bool
	// ReportMatches is there on request only, since 0.1.0 refuses a file with a key that it does not know.
	ReportMatches bool
}

// testerForm is the form as it was sent. Meet is "lobby", "game" or "elsewhere".
type testerForm struct {
	Name, Meet, Lobby string
	Direct            bool
	ReportMatches     bool
}

type testersPage struct {
	Form    testerForm
	Problem string
	Relay   bool
	Testers []store.Tester
	Pager   pager
	// Long says that the list has a search and pages.
	Long bool
	// Newest comes back with the form, and shows whether that was sent before.
	Newest int64
	// Added is set once, right after a token was made.
	Added *addedTester
}

type addedTester struct {
	TesterChoices
	ID   int64
	File string
	// LocalOnly and RelayOutOfReach are why the file would fail on another machine.
	LocalOnly, RelayOutOfReach bool
}

func (p *Pages) testers(v *visit) error {
	return p.showTesters(v, http.StatusOK, testersPage{Form: testerForm{Meet: "lobby", Lobby: firstLobby}})
}

func (p *Pages) showTesters(v *visit, status int, page testersPage) (err error) {
	all, err := p.Store.Testers(v.r.Context())
	if err != nil {
		return err
	}
	sought, part := strings.ToLower(strings.TrimSpace(v.Param("q"))), v.page(testersPerPage)
	page.Long = len(all) > part.Limit || sought != "" || part.Skip > 0
	all = slices.DeleteFunc(all, func(t store.Tester) bool { return !strings.Contains(strings.ToLower(t.Name), sought) })
	end := min(part.Skip+part.Limit, len(all))
	page.Testers = all[min(part.Skip, end):end]
	page.Pager = v.pager("testers", part, len(page.Testers), len(all), end < len(all))
	page.Pager.Anchor = "tokens"
	if page.Newest, err = p.Store.NewestTester(v.r.Context()); err != nil {
		return err
	}
	page.Relay = p.Relay
	return v.render(status, "testers", "Testers", page)
}

func (p *Pages) addTester(v *visit) (err error) {
	field := func(name string) string { return strings.TrimSpace(v.r.PostFormValue(name)) }
	page := testersPage{Form: testerForm{
		Name: field("name"), Meet: cmp.Or(field("meet"), "game"), Lobby: field("lobby"), Direct: field("links") == "direct" || !p.Relay,
		ReportMatches: field("report-matches") != "",
	}}
	newest, invalid := strconv.ParseInt(field("newest"), 10, 64)
	if invalid != nil {
		newest = math.MaxInt64
	}
	status := http.StatusOK
	switch page.Added, err = p.issueFile(v.r.Context(), page.Form, newest, v.hubURL()); {
	case errors.Is(err, store.ErrAddedAlready):
		status, page.Problem = http.StatusConflict, "this tester was added already, so no second token was made; if the file is lost, revoke its token and add them again"
	case err != nil:
		status, page.Problem = p.Explain(v.w.Header(), err)
	default:
		page.Form.Name = ""
	}
	return p.showTesters(v, status, page)
}

func (f testerForm) check() error {
	switch {
	case f.Meet == "game" || f.Meet == "elsewhere":
		return nil
	case f.Meet != "lobby":
		return store.BadInput("choose where the testers meet")
	case f.Lobby == "" || len(f.Lobby) > maxLobbyName || !utf8.ValidString(f.Lobby) || strings.ContainsFunc(f.Lobby, unicode.IsControl):
		return store.BadInput("the lobby needs a name of printable characters, at most 128 bytes")
	}
	return nil
}

func (p *Pages) issueFile(ctx context.Context, form testerForm, newest int64, hubURL string) (*addedTester, error) {
	if err := form.check(); err != nil {
		return nil, err
	}
	tester, token, err := p.Store.AddTesterOnce(ctx, form.Name, newest, time.Now())
	if err != nil {
		return nil, err
	}
	choices := TesterChoices{Name: tester.Name, Hub: hubURL, Token: token, RelayOnly: !form.Direct, UploadOnly: form.Meet == "elsewhere"}
	choices.ReportMatches = form.ReportMatches
	if form.Meet == "lobby" {
		choices.Lobby = form.Lobby
	}
	address, err := url.Parse(hubURL)
	local := err == nil && upload.IsLoopback(address.Hostname())
	return &addedTester{
		TesterChoices: choices, ID: tester.ID, File: p.TesterFile(choices),
		LocalOnly: local, RelayOutOfReach: !local && p.RelayOnLoopback && choices.RelayOnly && !choices.UploadOnly,
	}, nil
}

func (p *Pages) revokeTester(v *visit) error {
	if _, err := p.Revoke(v.r.Context(), v.r.PostForm); err != nil {
		return err
	}
	return v.backTo("testers")
}

// TesterCommand adds a tester to this very hub from a terminal on its machine.
func (v *visit) TesterCommand() string {
	args := []string{"wsxd", "hub", "tester", "qa-1", "--lobby", firstLobby, "--url", v.hubURL()}
	if _, needsTLS := upload.ParseHub(v.hubURL(), false); needsTLS != nil {
		args = append(args, "--allow-insecure-hub")
	}
	if !v.pages.Relay {
		args = append(args, "--direct")
	}
	if dir := v.pages.AdminTokenDir; dir != "" {
		args = append(args, "--dir", dir)
	} else {
		args = append(args, "--admin-token", "YOUR-TOKEN")
	}
	return term.ShellCommand(args, runtime.GOOS) + " > wsxd.toml"
}

// hubURL is the hub's public address, or else the one that the admin's browser knows.
func (v *visit) hubURL() string {
	if public := v.pages.PublicURL; public != nil {
		return strings.TrimSuffix(public.String(), "/")
	}
	// Only the page that a form came from shows a proxy's prefix.
	if from, err := url.Parse(v.r.Referer()); err == nil && from.Host != "" && v.r.Method == http.MethodPost {
		return from.Scheme + "://" + from.Host + strings.TrimSuffix(from.Path, v.r.URL.Path)
	}
	scheme := "http://"
	if v.secure() {
		scheme = "https://"
	}
	return scheme + v.host()
}

func (v *visit) host() string { return cmp.Or(v.r.Header.Get("X-Forwarded-Host"), v.r.Host) }
