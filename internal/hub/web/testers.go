package web

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
)

type testersPage struct {
	Testers []store.Tester
	// Added and Config are set once, right after a token was made.
	Added, Config string
}

func (p *Pages) testers(v *visit) error { return p.showTesters(v, testersPage{}) }

func (p *Pages) showTesters(v *visit, page testersPage) (err error) {
	if page.Testers, err = p.Store.Testers(); err != nil {
		return err
	}
	return v.render(http.StatusOK, "testers", "Testers", page)
}

func (p *Pages) addTester(v *visit) error {
	tester, token, err := p.Store.AddTester(v.r.PostFormValue("name"), time.Now())
	if err != nil {
		return err
	}
	return p.showTesters(v, testersPage{Added: tester.Name, Config: p.TesterConfig(tester.Name, v.hubURL(), token)})
}

func (p *Pages) revokeTester(v *visit) error {
	if _, err := p.Revoke(v.r.PostFormValue("name")); err != nil {
		return err
	}
	return v.redirect("testers")
}

// hubURL is the hub's address as the admin's browser knows it.
func (v *visit) hubURL() string {
	// Only the page that a form came from shows a proxy's prefix.
	if from, err := url.Parse(v.r.Referer()); err == nil && from.Host != "" && v.r.Method == http.MethodPost {
		return from.Scheme + "://" + from.Host + strings.TrimSuffix(from.Path, v.r.URL.Path)
	}
	scheme := "http://"
	if v.secure() {
		scheme = "https://"
	}
	return scheme + cmp.Or(v.r.Header.Get("X-Forwarded-Host"), v.r.Host)
}
