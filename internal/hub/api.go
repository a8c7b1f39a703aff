package hub

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.uber.org/zap"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/cluster"
	"github.com/wsxd/wsxd/internal/hub/index"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/hub/web"
	"github.com/wsxd/wsxd/internal/matchline"
	"github.com/wsxd/wsxd/lobby"
)

const (
	defaultPage = 100
	maxPage     = 1000
)

// refusal is an error with its HTTP answer.
type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return r.message }

var errDatabaseAway = &refusal{status: http.StatusServiceUnavailable, message: "the hub's database is away or busy; try again in a moment", retryAfter: 5 * time.Second}

// endpoint answers with JSON, or returns an error before it has written anything.
type endpoint func(http.ResponseWriter, *http.Request) error

func (h *Hub) routes() http.Handler {
	pages := web.New(web.Config{
		Store: h.store, CheckAdmin: h.checkAdmin, AdminKey: h.adminKey, Bearer: bearer, Revoke: h.revoke, Explain: h.explain,
		Upload: h.answer(newDropBox(h).receive), Identity: h.identity, PublicURL: h.public,
		Relay: h.relay != nil, RelayOnLoopback: h.relay != nil && h.relay.Loopback(),
		TesterFile: func(c web.TesterChoices) string { return TesterConfig(c).TOML() }, AdminTokenDir: h.adminTokenDir(),
	})
	api := http.NewServeMux()
	api.Handle("POST /api/v1/bundles", h.answer(h.addBundle))
	api.Handle("POST /"+matchline.Route, h.answer(h.matches.add))
	for route, serve := range map[string]endpoint{
		"POST /api/v1/testers":                    h.addTester,
		"GET /api/v1/testers":                     h.listTesters,
		"DELETE /api/v1/testers":                  h.revokeTester,
		"GET /api/v1/bundles/{id}":                pages.Download,
		"GET /api/v1/incidents":                   h.listIncidents,
		"GET /api/v1/incidents/{id}":              h.showIncident,
		"GET /api/v1/builds":                      h.matches.listBuilds,
		"GET /api/v1/bugs":                        h.listBugs,
		"GET /api/v1/bugs/{signature}":            h.showBug,
		"PUT /api/v1/bugs/{signature}/fixed":      h.markBug,
		"DELETE /api/v1/bugs/{signature}/fixed":   h.markBug,
		"POST /api/v1/bugs/{signature}/merge":     h.mergeBug,
		"DELETE /api/v1/bugs/{signature}/merge":   h.mergeBug,
		"PUT /api/v1/bugs/{signature}/ignored":    h.ignoreBug,
		"DELETE /api/v1/bugs/{signature}/ignored": h.ignoreBug,
		"PUT /api/v1/bugs/{signature}/notes":      h.annotateBug,
		"POST /api/v1/login-links": func(w http.ResponseWriter, r *http.Request) error {
			path, err := pages.LoginLink(r.Context())
			if err != nil {
				return err
			}
			return reply(w, http.StatusCreated, struct {
				Path string `json:"path"`
			}{path})
		},
	} {
		api.Handle(route, h.forAdmin(serve))
	}

	routes := http.NewServeMux()
	routes.HandleFunc("GET "+lobby.Path, h.serveLobby)
	routes.Handle(cluster.Route, h.cluster)
	routes.Handle("GET /readyz", h.tracked(http.HandlerFunc(h.serveReadiness)))
	routes.Handle("/api/", h.tracked(api))
	routes.Handle("/", h.tracked(pages))
	routes.Handle("GET /metrics", h.tracked(h.forAdmin(func(w http.ResponseWriter, r *http.Request) error {
		h.metrics.ServeHTTP(w, r)
		return nil
	})))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	return routes
}

// tracked bounds a request's time, and lets Close wait for it.
func (h *Hub) tracked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.RLock()
		defer h.requests.RUnlock()
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(stallAfter))
		_ = control.SetWriteDeadline(time.Now().Add(longestTransfer))
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (h *Hub) forAdmin(serve endpoint) http.Handler {
	return h.answer(func(w http.ResponseWriter, r *http.Request) error {
		if err := h.checkAdmin(r, bearer(r)); err != nil {
			return err
		}
		return serve(w, r)
	})
}

func (h *Hub) answer(serve endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		if err == nil {
			return
		}
		status, message := h.explain(w.Header(), err)
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		refuse(w, r, status, message)
	})
}

// explain says what a client may know of an error, and logs the hub's own troubles.
func (h *Hub) explain(header http.Header, err error) (status int, message string) {
	if errors.Is(err, index.ErrUnavailable) {
		h.log.Warn("a request must be tried again", zap.Error(err))
		err = errDatabaseAway
	} else if away := storageRefusal(err); away != nil {
		h.log.Warn("a request must be tried again", zap.Error(err))
		err = away
	}
	var refused *refusal
	var bad store.BadInput
	switch {
	case errors.Is(err, context.Canceled): // Nobody waits for the answer.
		return http.StatusServiceUnavailable, "the request was given up"
	case errors.As(err, &refused):
		if refused.retryAfter > 0 {
			header.Set("Retry-After", strconv.Itoa(int((refused.retryAfter+time.Second-1)/time.Second)))
		}
		return refused.status, refused.message
	case errors.As(err, &bad):
		return http.StatusBadRequest, bad.Error()
	case errors.Is(err, store.ErrNotFound):
		return http.StatusNotFound, "the hub has no such thing; old bundles are removed in time"
	case errors.Is(err, bundle.ErrTooLarge):
		return http.StatusRequestEntityTooLarge, err.Error()
	case errors.Is(err, bundle.ErrInvalid):
		return http.StatusBadRequest, err.Error()
	}
	h.log.Error("a request failed", zap.Error(err))
	return http.StatusInternalServerError, "the hub failed; its log says why"
}

func reply(w http.ResponseWriter, status int, body any) error {
	content, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	content = append(content, '\n')
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	w.WriteHeader(status)
	_, _ = w.Write(content) // A client that has gone cannot be told.
	return nil
}

// NewTester is the answer to POST /api/v1/testers.
type NewTester struct {
	Name  string `json:"name"`
	Token string `json:"token"`
	// Relay says whether the hub serves TURN.
	Relay bool `json:"relay"`
}

// Testers is the answer to GET /api/v1/testers, and to a revocation.
type Testers struct {
	Testers []store.Tester `json:"testers"`
}

func (h *Hub) addTester(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Name string `json:"name"`
	}
	body, err := io.ReadAll(transform.NewReader(http.MaxBytesReader(w, r.Body, 4096), unicode.BOMOverride(transform.Nop)))
	if err != nil || json.Unmarshal(body, &request) != nil {
		return store.BadInput(`the body must be JSON like {"name":"qa-1"}, of at most 4 KiB`)
	}
	tester, token, err := h.store.AddTester(r.Context(), request.Name, time.Now())
	if err != nil {
		return err
	}
	return reply(w, http.StatusCreated, NewTester{Name: tester.Name, Token: token, Relay: h.relay != nil})
}

func (h *Hub) listTesters(w http.ResponseWriter, r *http.Request) error {
	testers, err := h.store.Testers(r.Context())
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, Testers{testers})
}

func (h *Hub) revokeTester(w http.ResponseWriter, r *http.Request) error {
	revoked, err := h.revoke(r.Context(), r.URL.Query())
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, Testers{revoked})
}

// revoke ends the one token with this id, or else all of this name.
func (h *Hub) revoke(ctx context.Context, which url.Values) (revoked []store.Tester, err error) {
	ctx = context.WithoutCancel(ctx) // The seats must go with the token, though the caller has left.
	key := "name"
	if which.Has("id") {
		key = "id"
		id, invalid := strconv.ParseInt(which.Get(key), 10, 64)
		if invalid != nil {
			return nil, store.BadInput("a token's id is a number, as the list of testers shows it")
		}
		revoked, err = h.store.RevokeToken(ctx, id, time.Now())
	} else {
		revoked, err = h.store.Revoke(ctx, which.Get(key), time.Now())
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, &refusal{status: http.StatusNotFound, message: "no tester has that " + key}
	}
	for _, tester := range revoked {
		h.expel(tester)
	}
	return revoked, err
}
