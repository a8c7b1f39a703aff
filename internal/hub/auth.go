package hub

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/hub/store"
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

// AdminTokenIn returns the token kept in a hub's folder, making one up at the first start.
func AdminTokenIn(dir string) (token, path string, err error) {
	path = filepath.Join(dir, "admin-token")
	err = retain.WriteNew(path, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, rand.Text())
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", path, err
	}
	token, err = ReadAdminToken(dir)
	return token, path, err
}

// ReadAdminToken returns the token that AdminTokenIn made up.
func ReadAdminToken(dir string) (string, error) {
	content, err := os.ReadFile(filepath.Join(dir, "admin-token"))
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	token := strings.TrimSpace(string(content))
	if err == nil && (token == "" || !utf8.ValidString(token) || strings.Contains(token, "\x00")) {
		return "", errors.New("the file admin-token is empty or not in UTF-8; save it as that, or delete it to get a new token")
	}
	return token, err
}

// adminTokenDir is the hub's folder if its admin token is kept there, and else empty.
func (h *Hub) adminTokenDir() string {
	if kept, _ := ReadAdminToken(h.config.Store.Dir); kept != h.config.AdminToken {
		return ""
	}
	dir, _ := filepath.Abs(h.config.Store.Dir)
	return dir
}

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
	tester, err := h.store.TesterWith(r.Context(), token)
	switch {
	case err == nil && !tester.Revoked.IsZero():
		return store.Tester{}, errRevoked
	case !errors.Is(err, store.ErrNotFound):
		return tester, err
	}
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(h.config.AdminToken))
	right := subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
	if right && len(token) >= strongToken {
		return store.Admin, nil
	}
	if !h.guesses.allow(h.clientOf(r), right) {
		return store.Tester{}, errGuessing
	}
	if !right {
		h.metrics.wrongTokens.Inc()
		return store.Tester{}, errUnknownToken
	}
	return store.Admin, nil
}

func (h *Hub) sender(r *http.Request) (store.Tester, error) { return h.identify(r, bearer(r)) }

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

// allow reports whether the client may learn if its token was right, and charges it for a wrong one.
func (g *guessLimiter) allow(client netip.Prefix, right bool) bool {
	const maxClients, freeGuesses = 4096, 60
	g.mu.Lock()
	defer g.mu.Unlock()
	limiter := g.clients[client]
	if right {
		return limiter == nil || limiter.Tokens() >= 1
	}
	if limiter == nil {
		if g.clients == nil || len(g.clients) >= maxClients {
			g.clients = map[netip.Prefix]*rate.Limiter{}
		}
		limiter = rate.NewLimiter(1, freeGuesses)
		g.clients[client] = limiter
	}
	return limiter.Allow()
}
