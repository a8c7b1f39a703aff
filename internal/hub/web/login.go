package web

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	cookieName  = "wsxd_hub"
	sessionLife = 7 * 24 * time.Hour
	linkLife    = 15 * time.Minute
	maxTickets  = 256
	maxForm     = 8 << 10
)

// tickets are random codes that expire. They live in memory, so a restart, which
// a new admin token needs, ends them all.
type tickets struct {
	mu      sync.Mutex
	expires map[[sha256.Size]byte]time.Time
}

func (t *tickets) issue(life time.Duration) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expires == nil {
		t.expires = map[[sha256.Size]byte]time.Time{}
	}
	if len(t.expires) == maxTickets {
		var oldest [sha256.Size]byte
		for key, at := range t.expires {
			if before, known := t.expires[oldest]; !known || at.Before(before) {
				oldest = key
			}
		}
		delete(t.expires, oldest)
	}
	code := rand.Text()
	t.expires[sha256.Sum256([]byte(code))] = time.Now().Add(life)
	return code
}

func (t *tickets) valid(code string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Now().Before(t.expires[sha256.Sum256([]byte(code))])
}

// spend ends a ticket, and reports whether it was valid.
func (t *tickets) spend(code string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := sha256.Sum256([]byte(code))
	defer delete(t.expires, key)
	return time.Now().Before(t.expires[key])
}

// LoginLink returns a path that signs one browser in, within a quarter of an hour.
func (p *Pages) LoginLink() string { return "/login/" + p.links.issue(linkLife) }

func (v *visit) session() string {
	if cookie, err := v.r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// signedIn admits the admin's token, or a session. A session's changes must carry
// its CSRF token as well, since a browser sends the cookie by itself.
func (p *Pages) signedIn(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		if v.r.URL.Path != "/upload" {
			v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
		}
		if token := p.Bearer(v.r); token != "" {
			if err := p.CheckAdmin(v.r, token); err != nil {
				return err
			}
			v.SignedIn = true
			return serve(v)
		}
		reading := v.r.Method == http.MethodGet || v.r.Method == http.MethodHead
		if !p.sessions.valid(v.session()) {
			next := ""
			if reading {
				next = strings.TrimPrefix(v.r.URL.RequestURI(), "/")
			}
			return v.loginPage(http.StatusUnauthorized, next, "")
		}
		digest := sha256.Sum256([]byte("csrf " + v.session()))
		v.SignedIn, v.CSRF = true, hex.EncodeToString(digest[:16])
		if !reading && subtle.ConstantTimeCompare([]byte(v.givenCSRF()), []byte(v.CSRF)) != 1 {
			return v.render(http.StatusForbidden, "error", "Not changed", "this form is from another site or an earlier sign-in; load the page again")
		}
		return serve(v)
	}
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
		status, message := p.Explain(err)
		return v.loginPage(status, next, message)
	}
	v.setCookie(p.sessions.issue(sessionLife), sessionLife)
	return v.redirect(next)
}

func (p *Pages) loginByLink(v *visit) error {
	if !p.links.spend(v.r.PathValue("code")) && !p.sessions.valid(v.session()) {
		return v.loginPage(http.StatusUnauthorized, "", "that link was used already, or has expired")
	}
	v.setCookie(p.sessions.issue(sessionLife), sessionLife)
	return v.redirect("")
}

func (p *Pages) logout(v *visit) error {
	p.sessions.spend(v.session())
	v.setCookie("", -time.Second)
	return v.redirect("login")
}

func (v *visit) secure() bool {
	return v.r.TLS != nil || strings.EqualFold(v.r.Header.Get("X-Forwarded-Proto"), "https")
}

func (v *visit) setCookie(value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	})
}
