package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
)

// maxForm has room for the longest note, at 12 bytes a character.
const maxForm = 64 << 10

// cookieName differs between hubs, since a browser sends a host's cookies to all its ports
// and prefixes. Hubs that serve one store at one address agree on it.
func (v *visit) cookieName() string {
	digest := sha256.Sum256([]byte(v.pages.Identity + " " + v.host()))
	return "wsxd_hub_" + hex.EncodeToString(digest[:6])
}

func (v *visit) session() string {
	if cookie, err := v.r.Cookie(v.cookieName()); err == nil {
		return cookie.Value
	}
	return ""
}

// signedIn admits the admin's token, or a session. A session's changes must carry
// its CSRF token as well, since a browser sends the cookie by itself.
func (p *Pages) signedIn(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		if v.r.Method == http.MethodPost && v.r.URL.Path != "/upload" {
			// What cannot be read would pass for empty fields.
			if v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm); v.r.ParseForm() != nil {
				return store.BadInput("the form is damaged or larger than 64 KiB, so nothing was changed")
			}
		}
		if token := p.Bearer(v.r); token != "" {
			if err := p.CheckAdmin(v.r, token); err != nil {
				return err
			}
			v.SignedIn = true
			return serve(v)
		}
		reading := v.r.Method == http.MethodGet || v.r.Method == http.MethodHead
		if valid, err := v.hasSession(); !valid {
			switch {
			case err != nil:
				return err
			case reading:
				return v.loginPage(http.StatusUnauthorized, strings.TrimPrefix(v.r.URL.RequestURI(), "/"), "")
			case v.r.URL.Path == "/logout":
				return v.loginPage(http.StatusUnauthorized, "", "")
			}
			return v.loginPage(http.StatusUnauthorized, v.cameFrom(), "you were signed out, so nothing was changed; sign in, and do it again")
		}
		digest := sha256.Sum256([]byte("csrf " + v.session()))
		v.SignedIn, v.CSRF = true, hex.EncodeToString(digest[:16])
		if !reading && subtle.ConstantTimeCompare([]byte(v.givenCSRF()), []byte(v.CSRF)) != 1 {
			return v.render(http.StatusForbidden, "error", "Not changed", "this form is from another site or an earlier sign-in; load the page again")
		}
		return serve(v)
	}
}

// cameFrom is the page that sent a form, without a proxy's prefix.
func (v *visit) cameFrom() string {
	from, err := url.Parse(v.r.Referer())
	if err != nil {
		return ""
	}
	for rest, more := from.EscapedPath(), true; more; {
		_, rest, more = strings.Cut(rest, "/")
		page, err := url.Parse("/" + rest)
		if err != nil {
			break
		}
		if _, route := v.pages.mux.Handler(&http.Request{Method: http.MethodGet, URL: page}); strings.HasPrefix(route, "GET ") {
			return strings.TrimSuffix(rest+"?"+from.RawQuery, "?")
		}
	}
	return ""
}

func (v *visit) givenCSRF() string {
	if token := v.r.Header.Get("X-CSRF-Token"); token != "" {
		return token
	}
	return v.r.PostFormValue("csrf")
}

func (v *visit) loginPage(status int, next, problem string) error {
	return v.render(status, "login", "Sign in", struct{ Next, Problem string }{next, problem})
}

func (p *Pages) login(v *visit) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	next := v.r.PostFormValue("next")
	if target, err := url.Parse(next); err != nil || strings.Contains(target.Path, "..") || strings.HasPrefix(next, "/") {
		next = ""
	}
	if err := p.CheckAdmin(v.r, strings.TrimSpace(v.r.PostFormValue("token"))); err != nil {
		status, message := p.Explain(v.w.Header(), err)
		return v.loginPage(status, next, message)
	}
	return p.admit(v, next)
}

func (p *Pages) loginByLink(v *visit) error {
	valid, err := p.links().Spend(v.r.Context(), v.r.PathValue("code"), time.Now())
	if err == nil && !valid {
		valid, err = v.hasSession()
	}
	if err != nil {
		return err
	}
	if !valid {
		return v.loginPage(http.StatusUnauthorized, "", "that link was used already, or has expired")
	}
	return p.admit(v, "")
}

// admit leaves a browser the session that it has: a second one would outlive signing out.
func (p *Pages) admit(v *visit, next string) error {
	valid, err := v.hasSession()
	if err != nil {
		return err
	}
	if !valid {
		code, err := p.sessions().Issue(v.r.Context(), time.Now().Add(sessionLife))
		if err != nil {
			return err
		}
		v.setCookie(code, sessionLife)
	}
	return v.redirect(next)
}

func (p *Pages) logout(v *visit) error {
	if _, err := p.sessions().Spend(v.r.Context(), v.session(), time.Now()); err != nil {
		return err
	}
	v.setCookie("", -time.Second)
	return v.redirect("login")
}

func (v *visit) secure() bool {
	return v.r.TLS != nil || strings.EqualFold(v.r.Header.Get("X-Forwarded-Proto"), "https")
}

func (v *visit) setCookie(value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	})
}
