package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/internal/hub/cluster"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/lobby"
)

// strongToken is the length from which guessing the admin token is hopeless, so
// that a stranger's failures need not lock its owner out.
const strongToken = 24

var (
	errNoToken      = &refusal{status: http.StatusUnauthorized, message: "this needs a token: Authorization: Bearer TOKEN"}
	errUnknownToken = &refusal{status: http.StatusUnauthorized, message: "this hub does not know the token"}
	errRevoked      = &refusal{status: http.StatusUnauthorized, message: "the token was revoked; ask the developer for a new config file"}
	errNotAdmin     = &refusal{status: http.StatusForbidden, message: "a tester's token can only upload and join lobbies; this needs the admin token"}
	errGuessing     = &refusal{status: http.StatusTooManyRequests, message: "too many wrong tokens from this address; wait a moment", retryAfter: 5 * time.Second}
)

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// identify returns the holder of a token, who may be store.Admin.
func (h *Hub) identify(r *http.Request, token string) (store.Tester, error) {
	if token == "" {
		return store.Tester{}, errNoToken
	}
	right := h.adminKey().Fits(token)
	if right && len(token) >= strongToken {
		return store.Admin, nil
	}
	tester, err := h.store.TesterWith(r.Context(), token)
	switch {
	case err == nil && !tester.Revoked.IsZero():
		return store.Tester{}, errRevoked
	case !errors.Is(err, store.ErrNotFound):
		return tester, err
	}
	client := h.clientOf(r)
	if !h.guesses.allow(client, right) {
		return store.Tester{}, errGuessing
	}
	if !right {
		h.metrics.wrongTokens.Inc()
		h.cluster.Tell(cluster.Key{Kind: cluster.WrongToken, Of: client.String()}, 1)
		return store.Tester{}, errUnknownToken
	}
	return store.Admin, nil
}

func (h *Hub) sender(r *http.Request) (store.Tester, error) { return h.identify(r, bearer(r)) }

// lobbyAccount refuses only a token that is known to be bad: a daemon may take 401 as final.
func (h *Hub) lobbyAccount(r *http.Request) (string, error) {
	// A member's pings wait for this, and it gives up on a hub after ten seconds.
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
	defer cancel()
	tester, err := h.sender(r.WithContext(ctx))
	if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
		err = fmt.Errorf("%w, as its database is away", lobby.ErrUnavailable)
	}
	return account(tester), err
}

func (h *Hub) checkAdmin(r *http.Request, token string) error {
	holder, err := h.identify(r, token)
	if err == nil && holder.ID != store.Admin.ID {
		return errNotAdmin
	}
	return err
}

// forwarded returns what the proxy in front of the hub put last in a header.
func (h *Hub) forwarded(r *http.Request, header string) string {
	if !h.config.BehindProxy {
		return ""
	}
	all := strings.Join(r.Header.Values(header), ",")
	return strings.TrimSpace(all[strings.LastIndexByte(all, ',')+1:])
}

// clientOf returns the client's network: an IPv6 household has a whole /64.
func (h *Hub) clientOf(r *http.Request) netip.Prefix {
	client, err := netip.ParseAddr(h.forwarded(r, "X-Forwarded-For"))
	if err != nil {
		remote, _ := netip.ParseAddrPort(r.RemoteAddr)
		client = remote.Addr()
	}
	client = client.Unmap()
	network, _ := client.Prefix(min(client.BitLen(), 64))
	return network
}

// guessLimiter slows down the guessing of a typed admin token.
type guessLimiter struct {
	mu      sync.Mutex
	clients map[netip.Prefix]*rate.Limiter
}

// of returns the limiter that a client's wrong tokens are charged to.
func (g *guessLimiter) of(client netip.Prefix) *rate.Limiter {
	const maxClients, freeGuesses = 4096, 60
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.clients[client] == nil {
		if g.clients == nil || len(g.clients) >= maxClients {
			g.clients = map[netip.Prefix]*rate.Limiter{}
		}
		g.clients[client] = rate.NewLimiter(1, freeGuesses)
	}
	return g.clients[client]
}

// allow reports whether the client may learn if its token was right, and charges it for a wrong one.
func (g *guessLimiter) allow(client netip.Prefix, right bool) bool {
	if !right {
		return g.of(client).Allow()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.clients[client] == nil || g.clients[client].Tokens() >= 1
}

// charge may leave a limiter in debt, so what several hubs let through at one moment is paid back.
func charge(limiter *rate.Limiter, times int64) {
	limiter.ReserveN(time.Now(), int(max(0, min(times, int64(limiter.Burst())))))
}
