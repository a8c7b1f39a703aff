package integration

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub"
	"github.com/wsxd/wsxd/internal/hub/blobs/s3test"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

var (
	crashUploads = flag.Int("crash-uploads", 1000, "how many bundles TestAClusterOutlastsCrashes uploads")
	crashRounds  = flag.Int("crash-rounds", 1, "how often it kills each of the hubs, PostgreSQL and SeaweedFS")
	crashSeed    = flag.Uint64("crash-seed", 0, "its seed, for the order of uploads and the moments of the kills (default: any)")
)

// parcel is a bundle, with what the hubs must say of it in the end.
type parcel struct {
	zip                       []byte
	id, incident, bug, tester string
}

// crashingCluster is the set-up of deploy/cluster.
type crashingCluster struct {
	*twoHubs
	store  *s3test.Server
	tokens map[string]string
	// hubEpoch is odd while a hub is down.
	hubEpoch                        atomic.Int64
	acknowledged, refused, brokeOff atomic.Int64
	// told holds each bug that the webhook was told of.
	told sync.Map
}

// Each kill comes just after the first bundles of a new bug were acknowledged, while more are on their way.
// What was acknowledged is never sent again. In full it takes -crash-uploads 5000 -crash-rounds 3.
func TestAClusterOutlastsCrashes(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*crashSeed, rand.Uint64())
	t.Log("-crash-seed", seed)
	random, c := rand.New(rand.NewPCG(seed, 0)), startCrashingCluster(t)
	outages := []func(parcel){
		func(parcel) { c.crashHub(0) },
		func(p parcel) { c.postgres.Crash(t); c.mustRefuse(p); c.postgres.Restart(t) },
		func(parcel) { c.crashHub(1) },
		func(p parcel) { c.store.Kill(); c.mustRefuse(p); c.store.Restart() },
	}
	byBug := c.parcels(random, *crashUploads, *crashRounds*len(outages))
	for turn, parcels := range byBug {
		goal := c.acknowledged.Load() + 1 + random.Int64N(int64(min(len(parcels)/2, 30)))
		wait := c.deliver(parcels[1:])
		for c.acknowledged.Load() < goal && !t.Failed() {
			time.Sleep(time.Millisecond)
		}
		outages[turn%len(outages)](parcels[0])
		c.deliver(parcels[:1])()
		if wait(); t.Failed() {
			t.FailNow()
		}
	}
	t.Logf("%d kills, %d refusals with 503, %d uploads broke off with a hub", len(byBug), c.refused.Load(), c.brokeOff.Load())

	all := slices.Concat(byBug...)
	c.mustHaveEachOnce(all)
	c.mustCountRight(all)
	for _, parcels := range byBug {
		waitFor(t, "the webhook of "+parcels[0].bug, func() bool { _, told := c.told.Load(parcels[0].bug); return told })
	}
	c.mustKeepNothingElse(all)
}

func startCrashingCluster(t *testing.T) *crashingCluster {
	c := &crashingCluster{store: s3test.Start(t), twoHubs: &twoHubs{t: t, postgres: indextest.Start(t)}, tokens: map[string]string{}}
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post struct{ Event, Bug string }
		if json.NewDecoder(r.Body).Decode(&post) == nil && post.Event == "bug.new" {
			c.told.Store(post.Bug, true)
		}
	}))
	t.Cleanup(chat.Close)
	flags := []string{"--behind-proxy", "--database", c.postgres.Database(t), "--blobs", c.store.URL("crashes"),
		"--webhook", chat.URL, "--public-url", "http://127.0.0.1", "--tester-rate", "0"}
	c.hubs = [2]*bundleHub{startBundleHub(t, flags...), startBundleHub(t, flags...)}
	c.front = &bundleHub{process: &process{t: t}, url: startNginx(t, c.hubs[0].url, c.hubs[1].url)}
	c.waitLinked()
	return c
}

// parcels makes incidents of three bundles from three testers, and groups them by bug.
func (c *crashingCluster) parcels(random *rand.Rand, count, bugs int) [][]parcel {
	byBug := make([][]parcel, bugs)
	for i, zip := range distinctBundles(c.t, count, 3, bugs, 0) {
		p := parcel{tester: fmt.Sprint("qa-", i%16)}
		if c.tokens[p.tester] == "" {
			c.tokens[p.tester] = c.front.token(p.tester)
		}
		noise := 0
		if random.IntN(30) == 0 { // More than a socket holds, so that a refusal may come while it is being sent.
			noise = random.IntN(2 << 20)
		}
		p.zip = hubtest.Vary(c.t, zip, noise, func(r *bundle.Report) { p.incident, p.bug = r.Incident, r.Signature })
		p.id = fmt.Sprintf("%x", sha256.Sum256(p.zip))
		bug := bugOf(i/3, (count+2)/3, bugs)
		byBug[bug] = append(byBug[bug], p)
	}
	for _, parcels := range byBug {
		if len(parcels) < 2 {
			c.t.Fatal("-crash-uploads is too small for so many rounds")
		}
		// An incident's bundles stay close, and so meet on both hubs.
		for near := range slices.Chunk(parcels, 24) {
			random.Shuffle(len(near), func(i, j int) { near[i], near[j] = near[j], near[i] })
		}
	}
	return byBug
}

func (c *crashingCluster) crashHub(i int) {
	c.hubEpoch.Add(1)
	defer c.hubEpoch.Add(1)
	c.hubs[i].kill()
	c.hubs[i].start(c.t)
	c.waitLinked()
}

// deliver sends from 16 clients, each bundle until it is acknowledged.
func (c *crashingCluster) deliver(parcels []parcel) (wait func()) {
	var next atomic.Int64
	var clients sync.WaitGroup
	for range 16 {
		clients.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(parcels)); i = next.Add(1) - 1 {
				for deadline := time.Now().Add(2 * patience); !c.t.Failed() && c.t.Context().Err() == nil && !c.send(parcels[i]); {
					if time.Sleep(100 * time.Millisecond); time.Now().After(deadline) {
						c.t.Errorf("%s is refused for ever", parcels[i].id)
					}
				}
			}
		})
	}
	c.t.Cleanup(clients.Wait)
	return clients.Wait
}

// send reports whether the bundle was acknowledged. Only a hub's death excuses anything but that and 503.
func (c *crashingCluster) send(p parcel) bool {
	asked, _ := http.NewRequest(http.MethodPost, c.front.url+"/api/v1/bundles", bytes.NewReader(p.zip))
	asked.Header.Set("Authorization", "Bearer "+c.tokens[p.tester])
	epoch := c.hubEpoch.Load()
	var reply hubReply
	response, err := hubLoadClient.Do(asked)
	if err == nil {
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		reply = hubReply{response.StatusCode, response.Header.Get("Retry-After"), string(body)}
	}
	switch hubDied := epoch%2 == 1 || epoch != c.hubEpoch.Load(); {
	case reply.code/100 == 2:
		c.acknowledged.Add(1)
		return true
	case reply.code == http.StatusServiceUnavailable && reply.retryAfter != "":
		c.refused.Add(1)
	case hubDied && (err != nil || reply.code == http.StatusBadGateway):
		c.brokeOff.Add(1)
	default:
		c.t.Errorf("an upload of %d bytes got %+v, %v", len(p.zip), reply, err)
	}
	return false
}

func (c *crashingCluster) mustRefuse(p parcel) {
	for range 2 * len(c.hubs) {
		if c.send(p) {
			c.t.Error("an upload was acknowledged during an outage")
		}
	}
}

func (c *crashingCluster) mustHaveEachOnce(all []parcel) {
	var want, listed []string
	for _, p := range all {
		want = append(want, fmt.Sprintln(p.id, len(p.zip), p.incident, p.bug, p.tester))
		if code, zip := hubRequest(http.MethodGet, c.front.url+"/api/v1/bundles/"+p.id, bundleHubAdmin, nil); !bytes.Equal(zip, p.zip) {
			c.t.Errorf("the download of %s gave %d, and %d of %d bytes", p.id, code, len(zip), len(p.zip))
		}
	}
	for _, incident := range c.front.incidents() {
		for _, stored := range incident.Bundles {
			listed = append(listed, fmt.Sprintln(stored.ID, stored.Size, incident.ID, incident.Signature, stored.Tester))
		}
		if n := len(incident.Bundles); incident.BundleCount != n || len(incident.Testers) != n || incident.Complete != (n == 3) {
			c.t.Errorf("miscounted: %+v", incident)
		}
	}
	mustBeEqualCounts(c.t, "the listing of", tallyOf(listed), tallyOf(want))
}

func (c *crashingCluster) mustCountRight(all []parcel) {
	want, got, seen := map[string]int{}, map[string]int{}, map[string]bool{}
	for _, p := range all {
		want["bundles"]++
		want["stored_bytes"] += len(p.zip)
		if want[p.tester]++; !seen[p.incident] {
			want["incidents"]++
			want[p.bug]++
		}
		if !seen[p.bug] {
			want["open_bugs"]++
		}
		seen[p.incident], seen[p.bug] = true, true
	}
	for _, name := range []string{"bundles", "stored_bytes", "incidents", "open_bugs"} {
		got[name] = c.front.gauge(name)
	}
	for _, bug := range c.front.bugs() {
		got[bug.Signature] += bug.Incidents
	}
	var list hub.Testers
	c.front.call(http.MethodGet, "api/v1/testers", nil, &list)
	for _, tester := range list.Testers {
		got[tester.Name] += tester.Uploads
	}
	mustBeEqualCounts(c.t, "the count of", got, want)
}

func (c *crashingCluster) mustKeepNothingElse(all []parcel) {
	want, got := map[string]int{"wsxd-hub": 0}, map[string]int{}
	for _, p := range all {
		want[p.id+".zip"] = len(p.zip)
	}
	for key, size := range c.store.Sizes("crashes") {
		got[path.Base(key)] += int(size)
	}
	mustBeEqualCounts(c.t, "the size of", got, want)
	// What a killed hub was receiving goes once it is too old to be another hub's.
	for _, h := range c.hubs {
		h.kill()
		incoming, yesterday := filepath.Join(h.dir, "incoming", "*"), time.Now().AddDate(0, 0, -1)
		left, _ := filepath.Glob(incoming)
		for _, file := range left {
			if err := os.Chtimes(file, yesterday, yesterday); err != nil {
				c.t.Fatal(err)
			}
		}
		h.start(c.t)
		if left, _ = filepath.Glob(incoming); len(left) > 0 {
			c.t.Errorf("a hub has left %v", left)
		}
	}
}

func tallyOf(items []string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[strings.TrimSpace(item)]++
	}
	return counts
}

func mustBeEqualCounts(t *testing.T, what string, got, want map[string]int) {
	t.Helper()
	both := maps.Clone(got)
	maps.Copy(both, want)
	for key := range both {
		have, found := got[key]
		if wanted, expected := want[key]; have != wanted || found != expected {
			t.Errorf("%s %s is %d (found: %t), want %d", what, key, have, found, wanted)
		}
	}
}
