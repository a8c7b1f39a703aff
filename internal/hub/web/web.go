// Package web renders the hub's pages. Whatever comes from a bundle passes through
// html/template as text, and the pages may load nothing but the hub's own files.
package web

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/version"
	"github.com/wsxd/wsxd/internal/view"
)

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed templates static
var files embed.FS

// Config is what the pages need from the hub.
type Config struct {
	Store *store.Store
	// Bearer returns a request's token, and CheckAdmin refuses all but the admin's.
	Bearer     func(*http.Request) string
	CheckAdmin func(r *http.Request, token string) error
	// AdminKey changes with the admin token, which ends all sessions.
	AdminKey func() store.AdminKey
	// Explain says what a browser may know of an error, and sets the headers that go with it.
	Explain func(http.Header, error) (status int, message string)
	// Upload stores a request's body as the admin's, and answers in JSON.
	Upload http.Handler
	// Revoke ends the token with an "id", or else those of a "name".
	Revoke     func(ctx context.Context, which url.Values) ([]store.Tester, error)
	TesterFile func(TesterChoices) string
	// Relay says whether the hub serves TURN.
	Relay, RelayOnLoopback bool
	// PublicURL is nil unless the hub was told its address.
	PublicURL *url.URL
	// Identity is the store's.
	Identity string
	// AdminTokenDir is empty unless the admin token is kept in the hub's folder.
	AdminTokenDir string
}

// Pages is the handler for all of them.
type Pages struct {
	Config
	routes    http.Handler
	mux       *http.ServeMux
	templates map[string]*template.Template
	timelines timelines
}

// New returns the pages.
func New(config Config) *Pages {
	p := &Pages{Config: config, templates: map[string]*template.Template{}}
	names, _ := fs.Glob(files, "templates/*.html")
	for _, name := range names {
		p.templates[strings.TrimSuffix(path.Base(name), ".html")] =
			template.Must(template.New("layout").Funcs(helpers()).ParseFS(files, "templates/shared/*.html", name))
	}
	routes := http.NewServeMux()
	for route, serve := range map[string]func(*visit) error{
		"GET /{$}":                            p.bugs,
		"GET /bugs/{signature}":               p.bug,
		"POST /bugs/{signature}/mark":         onBug(p.setState),
		"POST /bugs/{signature}/notes":        onBug(p.annotate),
		"POST /bugs/{signature}/merge":        onBug(p.merge),
		"POST /bugs":                          p.bulk,
		"GET /builds":                         p.builds,
		"GET /incidents":                      p.incidents,
		"GET /incidents/{id}":                 p.incident,
		"GET /incidents/{id}/timeline":        p.incidentTimeline,
		"GET /bundles/{id}":                   func(v *visit) error { return p.Download(v.w, v.r) },
		"GET /bundles/{id}/entries/{name...}": p.entry,
		"GET /upload":                         func(v *visit) error { return v.render(http.StatusOK, "upload", "Upload", nil) },
		"POST /upload":                        func(v *visit) error { p.Upload.ServeHTTP(v.w, v.r); return nil },
		"GET /testers":                        p.testers,
		"POST /testers":                       p.addTester,
		"POST /testers/revoke":                p.revokeTester,
		"POST /logout":                        p.logout,
		"/":                                   func(*visit) error { return store.ErrNotFound },
	} {
		routes.Handle(route, p.handle(p.signedIn(serve)))
	}
	routes.Handle("GET /login", p.handle(func(v *visit) error { return v.loginPage(http.StatusOK, "", "") }))
	routes.Handle("POST /login", p.handle(p.login))
	routes.Handle("GET /login/{code}", p.handle(p.loginByLink))
	routes.Handle("GET /static/timeline.js", asset("text/javascript", view.Script))
	routes.Handle("GET /static/timeline.css", asset("text/css", view.Style))
	routes.HandleFunc("GET /static/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		http.ServeFileFS(w, r, files, "static/"+path.Base(r.PathValue("name")))
	})
	p.mux, p.routes = routes, http.NewCrossOriginProtection().Handler(routes)
	return p
}

func (p *Pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	p.routes.ServeHTTP(w, r)
}

// visit is one request, and what every page's frame shows.
type visit struct {
	pages *Pages
	w     http.ResponseWriter
	r     *http.Request

	// Root leads from this page to the hub's top. Links are relative, so a proxy may add a prefix.
	Root     string
	Version  string
	Section  string
	Title    string
	SignedIn bool
	CSRF     string
	Filter   store.Filter
	Page     any
}

func (p *Pages) handle(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, steps := r.URL.Query(), strings.Split(r.URL.EscapedPath(), "/")[1:]
		v := &visit{
			pages: p, w: w, r: r, Root: "./" + strings.Repeat("../", len(steps)-1), Version: version.Number, Section: steps[0],
			Filter: store.ParseFilter(query),
		}
		if err := serve(v); err != nil {
			status, message := p.Explain(w.Header(), err)
			_ = v.render(status, "error", http.StatusText(status), message) // There is no simpler page to fall back on.
		}
	})
}

func (v *visit) render(status int, name, title string, page any) error {
	v.Title, v.Page = title, page
	var out bytes.Buffer
	if err := v.pages.templates[name].Execute(&out, v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = out.WriteTo(v.w)
	return nil
}

// redirect keeps the location relative, which http.Redirect would not.
func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", v.Root+to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// Link returns the address of a page under the current filter, with further keys and values.
func (v *visit) Link(page string, pairs ...string) string {
	query := url.Values{}
	for pairs = append(pairs, "game", v.Filter.Game, "build", v.Filter.Build); len(pairs) > 1; pairs = pairs[2:] {
		if pairs[1] != "" {
			query.Set(pairs[0], pairs[1])
		}
	}
	return strings.TrimSuffix(v.Root+page+"?"+query.Encode(), "?")
}

// With hands a shared template this visit together with a value.
func (v *visit) With(value any) any {
	return struct {
		*visit
		Value any
	}{v, value}
}
