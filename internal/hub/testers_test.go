package hub

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/hub/relay"
)

func (h *testHub) post(status int, path, form string) string {
	h.t.Helper()
	return h.want(status, "POST "+path, admin, form, "Content-Type", formType).body
}

func (h *testHub) tokens() (valid, revoked int) {
	testers, _ := h.store.Testers(h.t.Context())
	for _, tester := range testers {
		if tester.Revoked.IsZero() {
			valid++
		}
	}
	return valid, len(testers) - valid
}

func TestThePagesFileHasWhatWasChosen(t *testing.T) {
	for _, c := range []struct{ relay, form, keys string }{
		{"", "meet=lobby&lobby=friday&links=relayed&secret=sent", "join lobby relay-only upload hub-token"},
		{"", "meet=lobby&lobby=friday&links=direct", "join lobby upload hub-token"},
		{"", "meet=game&lobby=friday", "join relay-only upload hub-token"},
		{"", "meet=elsewhere&lobby=friday", "upload hub-token"},
		{RelayOff, "meet=lobby&lobby=friday", "join lobby upload hub-token"},
	} {
		page := startHub(t, Config{Relay: relay.Config{Listen: c.relay}}).post(200, "/testers", "name=qa&"+c.form)
		var keys []string
		for _, line := range regexp.MustCompile(`(?m)^([\w-]+) = `).FindAllStringSubmatch(page, -1) {
			keys = append(keys, line[1])
		}
		if strings.Join(keys, " ") != c.keys {
			t.Errorf("%+v gives %q", c, keys)
		}
		if exposed := strings.HasPrefix(c.keys, "join lobby upload"); strings.Contains(page, "With this file, testers see each other") != exposed {
			t.Errorf("%+v: the warning about addresses is wrong", c)
		}
	}
}

func TestAFileThatFailsOnOtherMachinesComesWithAWarning(t *testing.T) {
	h := startHub(t, Config{})
	contains(t, h.post(200, "/testers", "name=qa"), "works only on this machine")
	for form, warned := range map[string]bool{"name=qa": true, "name=qa&links=direct": false, "name=qa&meet=elsewhere": false} {
		page := h.want(200, "POST /testers", admin, form, "Content-Type", formType, "X-Forwarded-Host", "hub.test").body
		if strings.Contains(page, "relay listens on loopback") != warned || strings.Contains(page, "only on this machine") {
			t.Errorf("%s has the wrong warnings", form)
		}
	}
}

func TestARefusedTesterKeepsTheFormAndGetsNoToken(t *testing.T) {
	h := startHub(t, Config{})
	contains(t, h.post(400, "/testers", "name=+&meet=lobby&lobby=friday"), "A tester needs a name", `value="friday"`)
	contains(t, h.post(400, "/testers", "name=Admin"), "is taken", "Add tester")
	for _, lobby := range []string{"+", "a%09b", "%ff", strings.Repeat("ö", 65)} {
		contains(t, h.post(400, "/testers", "name=qa&meet=lobby&lobby="+lobby), "The lobby needs a name", `value="qa"`)
	}
	if valid, _ := h.tokens(); valid != 0 {
		t.Errorf("%d tokens were made", valid)
	}
}

func TestAFormMakesOneTokenWhichCanBeRevokedAlone(t *testing.T) {
	h := startHub(t, Config{})
	contains(t, h.post(200, "/testers", "name=qa&newest=0"), `name="newest" value="1"`)
	contains(t, h.post(409, "/testers", "name=QA&newest=0"), "added already")
	h.post(200, "/testers", "name=other&newest=0")
	second := regexp.MustCompile(`wsxd_\w+`).FindString(h.post(200, "/testers", "name=qa&newest=2"))
	h.post(303, "/testers/revoke", "id=3")
	h.post(404, "/testers/revoke", "id=4")
	h.post(400, "/testers/revoke", "id=qa")
	h.want(401, "POST /api/v1/bundles", second, "")
	if valid, revoked := h.tokens(); valid != 2 || revoked != 1 {
		t.Errorf("%d are valid, and %d revoked", valid, revoked)
	}
}

func TestAChangeFromASignedOutTabIsSaidToBeLost(t *testing.T) {
	h := startHub(t, Config{})
	h.tester("qa")
	for from, next := range map[string]string{"/testers": "testers", "/wsxd/testers": "testers", "/wsxd/bugs/ab?game=x": "bugs/ab?game=x", "/wsxd/": "", "/x": ""} {
		page := h.want(401, "POST /testers/revoke", "", "id=1", "Content-Type", formType, "Referer", h.URL()+from).body
		contains(t, page, "nothing was changed", fmt.Sprintf(`name="next" value=%q`, next))
	}
	if valid, _ := h.tokens(); valid != 1 {
		t.Error("the token was revoked")
	}
}

func TestABrowserHasOneSessionOnEachHub(t *testing.T) {
	jar, _ := cookiejar.New(nil)
	h, other := startHub(t, Config{}), startHub(t, Config{})
	h.client.Jar, other.client.Jar = jar, jar
	link := "GET " + regexp.MustCompile(`/login/\w+`).FindString(h.want(201, "POST /api/v1/login-links", admin, "").body)
	first, _ := http.ParseSetCookie(h.want(303, link, "", "").header.Get("Set-Cookie"))
	other.post(303, "/login", "token="+admin)
	h.want(303, link, "", "")
	h.post(303, "/login", "token="+admin)

	csrf := regexp.MustCompile(`data-csrf="(\w+)"`).FindStringSubmatch(h.want(200, "GET /", "", "").body)[1]
	h.want(303, "POST /logout", "", "", "X-CSRF-Token", csrf)
	other.want(200, "GET /", "", "")
	h.want(401, "GET /", "", "", "Cookie", first.Name+"="+first.Value)
	h.want(401, link, "", "")

	// Behind one proxy, two hubs have the same host and port.
	name := func(h *testHub) string {
		cookie, _ := http.ParseSetCookie(h.want(303, "POST /login", "", "token="+admin, "Content-Type", formType, "X-Forwarded-Host", "hub.test").header.Get("Set-Cookie"))
		return cookie.Name
	}
	if name(h) == name(other) {
		t.Error("two hubs behind one proxy share a cookie")
	}
}

func TestThePagesNameTheHubByItsPublicURL(t *testing.T) {
	h := startHub(t, Config{PublicURL: "hub.test/wsxd/"})
	contains(t, h.post(200, "/testers", "name=qa"), "join = &#39;https://hub.test/wsxd&#39;", "upload = &#39;https://hub.test/wsxd&#39;", "relay listens on loopback")
	contains(t, h.want(200, "GET /", admin, "").body, "--url https://hub.test/wsxd ")
}

func TestALongListOfTestersHasPagesAndASearch(t *testing.T) {
	h := startHub(t, Config{})
	for i := range 201 {
		if _, _, err := h.store.AddTester(t.Context(), fmt.Sprintf("Åsa-%03d", i), time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	for query, want := range map[string]int{"": 200, "page=2": 1, "page=3": 0, "q=åSA-19": 10, "q=%25": 0} {
		page := h.want(200, "GET /testers?"+query, admin, "").body
		if got := strings.Count(page, "<strong>Åsa-"); got != want {
			t.Errorf("%q lists %d, want %d", query, got, want)
		}
		contains(t, page, `name="q"`)
	}
	contains(t, h.want(200, "GET /testers?page=2", admin, "").body, "201–201 of 201", `testers/revoke?page=2"`)
}
