package hub

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/store"
)

const formType = "application/x-www-form-urlencoded"

func TestSignInAndForms(t *testing.T) {
	h := startHub(t, Config{})
	contains(t, h.want(401, "GET /incidents?game=x", "", "").body, `name="next" value="incidents?game=x"`)
	h.want(401, "POST /login", "", "token=wrong", "Content-Type", formType)
	h.want(403, "POST /login", "", "token="+h.tester("qa"), "Content-Type", formType)
	for next, want := range map[string]string{"testers": "./testers", "//example.com": "./", "../other": "./", "https://example.com": "./https://example.com"} {
		if got := h.want(303, "POST /login", "", "token="+admin+"&next="+next, "Content-Type", formType).header.Get("Location"); got != want {
			t.Errorf("next=%s leads to %s", next, got)
		}
	}
	set := h.want(303, "POST /login", "", "token="+admin, "Content-Type", formType, "X-Forwarded-Proto", "https").header.Get("Set-Cookie")
	contains(t, set, "HttpOnly", "Secure", "SameSite=Lax")
	cookie, _, _ := strings.Cut(set, ";")
	page := h.want(200, "GET /", "", "", "Cookie", cookie)
	contains(t, page.body, "No desyncs yet")
	contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	h.want(401, "GET /api/v1/bugs", "", "", "Cookie", cookie)

	csrf := "csrf=" + regexp.MustCompile(`data-csrf="(\w+)"`).FindStringSubmatch(page.body)[1]
	form := []string{"Cookie", cookie, "Content-Type", formType}
	h.want(403, "POST /testers", "", "name=new", form...)
	h.want(403, "POST /upload", "", "PK", "Cookie", cookie)
	h.want(403, "POST /testers", "", "name=new&"+csrf, append(form, "Sec-Fetch-Site", "same-site")...)
	contains(t, h.want(200, "POST /testers", "", "name=new&"+csrf, append(form, "Referer", "https://example.com/wsxd/testers")...).body,
		"relay-only = true", "upload = &#39;https://example.com/wsxd&#39;")
	h.want(303, "POST /testers/revoke", "", "name=new&"+csrf, form...)
	contains(t, h.want(200, "GET /testers", admin, "").body, "Revoked")
	h.want(303, "POST /logout", "", csrf, form...)
	h.want(401, "GET /", "", "", "Cookie", cookie)
}

func TestALoginLinkWorksOnce(t *testing.T) {
	h := startHub(t, Config{})
	link := "GET " + regexp.MustCompile(`/login/\w+`).FindString(h.want(201, "POST /api/v1/login-links", admin, "").body)
	cookie, _, _ := strings.Cut(h.want(303, link, "", "").header.Get("Set-Cookie"), ";")
	h.want(200, "GET /", "", "", "Cookie", cookie)
	h.want(401, link, "", "")
}

var linkPattern = regexp.MustCompile(`href="(?:\./)(?:\.\./)*([^"]*)"`)

// crawl follows every link from the first page, and returns the pages by path.
func (h *testHub) crawl() map[string]string {
	pages := map[string]string{}
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		path := strings.ReplaceAll(queue[0], "&amp;", "&")
		if _, seen := pages[path]; seen {
			continue
		}
		got := h.want(200, "GET /"+path, admin, "")
		if pages[path] = ""; strings.HasPrefix(got.header.Get("Content-Type"), "text/html") {
			pages[path] = got.body
		}
		for _, link := range linkPattern.FindAllStringSubmatch(pages[path], -1) {
			queue = append(queue, link[1])
		}
	}
	return pages
}

func TestPagesShowTheFinding(t *testing.T) {
	h := startHub(t, Config{})
	var incident string
	for i, zip := range (hubtest.Desync{Match: "m7", OneSided: true}).Bundles(t) {
		incident = h.add(h.tester(fmt.Sprint("qa-", i)), zip).Incident
	}
	pages := h.crawl()
	contains(t, pages[""], "1 open bug", "locale = sv_SE", "on 1 of 1 suspect, and on 0 of 2 other machines", `<rect class="series-0"`)
	contains(t, pages["incidents/"+incident], "Desync at tick 40", "3 of 3 bundles", "Suspect (qa-0)", "another player's bundle",
		`<mark class="first">101</mark>`, `<mark class="second">100</mark>`, "Majority (qa-1)", "<mark>sv_SE</mark>", "logs/game.log?part=end")
	for path, page := range pages {
		if strings.Contains(page, "No field can be named") {
			t.Errorf("/%s overlooks the other side's bundle", path)
		}
	}
	contains(t, h.want(200, "GET /?build=none", admin, "").body, "No open bug matches this filter")
	h.want(404, "GET /incidents/none", admin, "")
}

func TestPagesWordFindingsFromTypedKeysAlone(t *testing.T) {
	h := startHub(t, Config{})
	zip := hubtest.Vary(t, hubtest.Desync{Field: "the peer"}.Bundles(t)[0], 0, func(r *bundle.Report) {
		r.Headline, r.Hints, r.Leads = "stored headline", []string{"stored hint"}, nil
		r.FirstTick, r.LastAgreedTick = &r.Tick, nil
	})
	incident := "incidents/" + h.add(admin, zip).Incident
	pages := h.crawl()
	contains(t, pages[incident], "</span> The suspect joined or resumed at tick 40", "first tick; [&#34;the peer&#34;] is 101 on the majority, 100 on the suspect")
	for path, page := range pages {
		if strings.Contains(page, "stored h") {
			t.Errorf("/%s shows a stored sentence", path)
		}
	}
}

func TestUnheardVotesBlameNobodyUntilABundleHasHeardThem(t *testing.T) {
	h := startHub(t, Config{})
	zips := hubtest.Desync{}.Bundles(t)
	incident := "incidents/" + h.add(h.tester("qa-0"), hubtest.Vary(t, zips[0], 0, func(r *bundle.Report) {
		r.Suspect, r.Unheard, r.Leads = bundle.SuspectUnknown, 2, nil
	})).Incident
	page := h.crawl()[incident]
	contains(t, page, "2 votes were not heard")
	if blame := regexp.MustCompile(`No majority|outvoted|Suspect|badge bad`).FindString(page); blame != "" {
		t.Errorf("the page says %q", blame)
	}
	h.add(admin, zips[1])
	contains(t, h.crawl()[incident], `<span class="badge bad">qa-0</span>  outvoted`)
}

func TestMelangesBundlesAreJoinedAndDiffed(t *testing.T) {
	h := startHub(t, Config{})
	incident := "incidents/" + h.add(admin, hubtest.Melange(t, "aa", "bb", `{"worms":[{"energy":100}]}`)).Incident
	contains(t, h.crawl()[incident], "1 of 2 bundles", "No bundle so far has the state of both sides")
	h.add(admin, hubtest.Melange(t, "bb", "aa", `{"worms":[{"energy":1}]}`))
	pages := h.crawl()
	contains(t, pages[""], "1 open bug", "worms[].energy differs", "1077")
	contains(t, pages[incident], "2 of 2 bundles", "No majority", `<mark class="first">1</mark>`)
}

func TestWhatABundleSaysStaysText(t *testing.T) {
	const markup = `"'></title></pre><i>x</i>`
	h := startHub(t, Config{})
	original := hubtest.Desync{Match: markup, Field: markup, Game: markup, Build: markup, Locales: []string{markup, "C", "C"}}.Bundles(t)[0]
	receipt := h.add(h.tester(markup), hubtest.Vary(t, original, 0, func(r *bundle.Report) {
		r.Incident, r.Signature, r.Cause, r.Contrib, r.Hints = markup, markup, markup, markup, []string{markup}
	}))
	h.add(admin, hubtest.Vary(t, original, 0, func(r *bundle.Report) {
		change := diff.Change{Path: markup, Ours: markup, Entity: markup, Notes: []string{markup}}
		r.Origin = &analysis.Origin{Differences: []diff.Change{change}, Unhashed: []string{markup}}
		r.Cause, r.Leads = markup, []analysis.Lead{{Kind: markup, Confidence: markup, Text: markup, Next: markup, RestsOn: analysis.Grounds{
			System: markup, Step: &analysis.StepDifference{Site: markup, Scope: markup, Entity: markup},
		}}}
	}))
	shown := 0
	for path, page := range h.crawl() {
		if shown += strings.Count(page, "&lt;i&gt;x"); strings.Contains(page, "<i>x") {
			t.Errorf("/%s holds a bundle's markup", path)
		}
	}
	if shown < 20 {
		t.Errorf("the text is shown only %d times", shown)
	}
	log := h.want(200, "GET /bundles/"+receipt.ID+"/entries/logs/game.log", admin, "")
	contains(t, fmt.Sprint(log.header), "text/plain", "nosniff", "sandbox")
}

func withUnheardSpectator(r *bundle.Report) {
	r.Unheard, r.Peers = 1, append(r.Peers, bundle.Peer{Peer: "hash:0badf00d", Spectator: true})
}

func TestAnUnheardSpectatorChangesNoVote(t *testing.T) {
	h := startHub(t, Config{})
	outvoted := h.add(h.tester("qa-0"), hubtest.Vary(t, hubtest.Desync{}.Bundles(t)[0], 0, withUnheardSpectator))
	var tied store.Receipt
	for _, match := range []string{"a", "b"} {
		tied = h.add(admin, hubtest.Vary(t, hubtest.Desync{Match: match, Field: "wind", Locales: []string{"fi_FI", "nb_NO"}}.Bundles(t)[0], 0, withUnheardSpectator))
	}
	pages := h.crawl()
	contains(t, pages["incidents/"+outvoted.Incident], "<th>Majority</th><th>Suspect (qa-0)</th>", "<h3><span>Majority")
	contains(t, pages["incidents/"+tied.Incident], "No majority")
	contains(t, pages[""], "locale = sv_SE", "locale = fi_FI")
}

func TestStatesThatWereNotComparedAreNotCalledEqual(t *testing.T) {
	h := startHub(t, Config{})
	h.add(admin, hubtest.Melange(t, "aa", "bb", `{"energy":100}`))
	unreadable := h.add(admin, hubtest.Melange(t, "bb", "aa", `{"energy":`))
	unlisted := h.add(admin, hubtest.Vary(t, hubtest.Desync{}.Bundles(t)[0], 0, func(r *bundle.Report) { r.Differences, r.Leads = nil, nil }))
	pages := h.crawl()
	contains(t, pages["incidents/"+unreadable.Incident], "</span> No field can be named, since a state cannot be read")
	contains(t, pages["incidents/"+unlisted.Incident], "the states differ in 1 field")
	for path, page := range pages {
		if claim := regexp.MustCompile(`details are equal|no field of the two states does`).FindString(page); claim != "" {
			t.Errorf("/%s says %q", path, claim)
		}
	}
}

func TestPagesShowLeadsAndTheOrigin(t *testing.T) {
	h := startHub(t, Config{})
	var signature string
	incident := h.add(admin, hubtest.Vary(t, hubtest.Desync{}.Bundles(t)[0], 0, func(r *bundle.Report) {
		signature = r.Signature
		radius := diff.Change{Path: "things[3].radius", Ours: "20", Theirs: "16", Entity: "imp", New: true, Notes: []string{"bit 2", "imp", "new"}}
		r.Origin = &analysis.Origin{
			Tick: 20, Exact: true, Differences: []diff.Change{radius}, DifferenceCount: 1, Unhashed: []string{"things[].radius"}, MetAgain: new(uint32(25)),
		}
		r.MetAgain, r.Leads = new(uint32(44)), []analysis.Lead{{
			Kind: analysis.Branch, Confidence: analysis.Likely, Text: "Seen by a later wsxd.", Next: "Read on.",
			RestsOn: analysis.Grounds{System: "physics", Step: &analysis.StepDifference{Site: "spawn", Scope: "turn > crates", Entity: "7"}},
		}}
	})).Incident
	pages := h.crawl()
	for _, path := range []string{"incidents/" + incident, "bugs/" + signature} {
		contains(t, regexp.MustCompile(`(<[^>]*>|\s)+`).ReplaceAllString(pages[path], " "),
			"branch likely Seen by a later wsxd. Next: Read on.", "checkpoint After physics", "spawn for entity 7", "Scope turn &gt; crates",
			"At tick 20, in 1 field", "No hash covers things[].radius", "before the desync At tick 25", "equal again at tick 44", "things[3].radius bit 2; imp; new 16 20")
	}
}

func TestWhatWasNotSharedIsNoDifference(t *testing.T) {
	for _, othersShare := range []bool{false, true} {
		h := startHub(t, Config{})
		incident := h.add(admin, hubtest.Vary(t, hubtest.Desync{}.Bundles(t)[0], 0, func(r *bundle.Report) {
			r.Environment["args"], r.Environment["files"], r.Environment["file.patch"] = "-fast", "2 files", "abc"
			for _, peer := range r.Peers {
				if othersShare {
					peer.Environment["args"], peer.Environment["files"] = "-slow", "1 file"
				}
			}
		})).Incident
		pages := h.crawl()
		page, bugs := pages["incidents/"+incident], h.want(200, "GET /api/v1/bugs", admin, "").body
		for _, value := range []string{"-fast", "abc"} {
			if strings.Contains(page, "<mark>"+value) != othersShare || strings.Contains(bugs, `"value":"`+value) != othersShare {
				t.Errorf("the others share: %v; %s is judged wrongly", othersShare, value)
			}
		}
		if strings.Contains(page, ">not shared<") == othersShare {
			t.Errorf("the others share: %v; the page says otherwise", othersShare)
		}
	}
}
