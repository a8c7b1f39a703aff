package hub

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/lobby"
)

func TestWhileTheDatabaseIsAwayAllMayTryAgain(t *testing.T) {
	if !indextest.OnPostgres() {
		t.Skip("it runs on PostgreSQL")
	}
	testenv.Long(t)
	server := indextest.Start(t)
	gate := indextest.NewGate(t, server.Database(t))
	core, logged := observer.New(zap.DebugLevel)
	h := startHub(t, Config{Store: store.Config{Database: gate.URL}, Log: zap.New(core)})
	token, zips := h.tester("qa"), hubtest.Desync{}.Bundles(t)
	receipt := h.add(token, zips[0])
	form := []string{"Content-Type", "application/x-www-form-urlencoded"}
	cookie, _, _ := strings.Cut(h.want(303, "POST /login", "", "token="+admin, form...).header.Get("Set-Cookie"), ";")

	for i, outage := range []struct{ begin, end func() }{{server.Kill, func() { server.Restart(t) }}, {gate.Freeze, gate.Cut}} {
		outage.begin()
		var requests sync.WaitGroup
		refused := func(route, token, body string, headers ...string) {
			requests.Go(func() {
				if answer := h.want(503, route, token, body, headers...); answer.header.Get("Retry-After") == "" || strings.Contains(answer.body, indextest.Password) {
					t.Errorf("%s gave %+v", route, answer)
				}
			})
		}
		refused("POST /api/v1/bundles", token, string(zips[i+1]))
		refused("POST /api/v1/bundles", "unknown", string(zips[i+1]))
		refused("GET "+lobby.Path, token, "")
		refused("POST /login", "", "token="+admin, form...)
		for _, path := range []string{"/", "/incidents?q=gold", "/incidents/" + receipt.Incident, "/bugs/none", "/testers"} {
			refused("GET "+path, "", "", "Cookie", cookie)
			refused("GET "+path, admin, "")
		}
		for _, path := range []string{"bugs", "bugs/none", "incidents/none", "testers"} {
			refused("GET /api/v1/"+path, admin, "")
		}
		requests.Wait()
		h.want(200, "GET /healthz", "", "")

		outage.end()
		// Each connection that was in use a moment ago may fail once more.
		for tries := 0; !h.stores(token, zips[i+1]); tries++ {
			if tries == 50 {
				t.Fatal("the hub has not recovered")
			}
		}
		contains(t, h.want(200, "GET /api/v1/incidents/"+receipt.Incident, admin, "").body, fmt.Sprintf(`"bundleCount":%d`, i+2))
	}
	if said := fmt.Sprint(logged.All()); strings.Contains(said, indextest.Password) || !strings.Contains(said, "unavailable") {
		t.Errorf("the log has %s", said)
	}
}

func (h *testHub) stores(token string, zip []byte) bool {
	request, _ := http.NewRequest(http.MethodPost, h.URL()+"/api/v1/bundles", strings.NewReader(string(zip)))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := h.client.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode/100 == 2
}
