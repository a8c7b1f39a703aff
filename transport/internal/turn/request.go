package turn

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/pion/stun/v2"

	"github.com/wsxd/wsxd/internal/udp"
)

// refusal is a TURN server's error response.
type refusal struct{ code stun.ErrorCode }

func (r refusal) Error() string {
	switch r.code {
	case stun.CodeBadRequest, stun.CodeUnauthorized, stun.CodeWrongCredentials:
		return fmt.Sprintf("it refused the user name or password (TURN error %d)", r.code)
	case stun.CodeAllocQuotaReached, stun.CodeInsufficientCapacity:
		return fmt.Sprintf("it has no room for another allocation (TURN error %d)", r.code)
	}
	return fmt.Sprintf("it answered with TURN error %d", r.code)
}

// redirect is a TURN server's error 300, which names another server to ask.
type redirect struct{ to netip.AddrPort }

func (r redirect) Error() string {
	return fmt.Sprintf("it redirects to %s (TURN error 300)", r.to)
}

// request runs one authenticated transaction, fetching a nonce if need be.
func (c *Client) request(ctx context.Context, method stun.Method, attributes ...stun.Setter) (*stun.Message, error) {
	for try := 0; ; try++ {
		request, key, err := c.credentials.sign(method, attributes...)
		if err != nil {
			return nil, err
		}
		response, err := c.conn.Load().exchange(ctx, request, key, requestTries)
		if err != nil || response.Type.Class == stun.ClassSuccessResponse {
			return response, err
		}
		code := errorCode(response)
		if code == stun.CodeTryAlternate && method == stun.MethodAllocate {
			if to, err := addressAttribute(response, stun.AttrAlternateServer); err == nil {
				return nil, redirect{to}
			}
		}
		if !isChallenge(code) || try == 2 || !c.credentials.learnNonce(response) {
			return nil, refusal{code}
		}
	}
}

func errorCode(response *stun.Message) stun.ErrorCode {
	var code stun.ErrorCodeAttribute
	_ = code.GetFrom(response) // without one, the code is 0
	return code.Code
}

func isChallenge(code stun.ErrorCode) bool {
	return code == stun.CodeUnauthorized || code == stun.CodeStaleNonce
}

// authenticate reports whether response may answer a request signed with key, and
// removes what the signature does not cover. A refusal needs none: pion/turn, and
// so a hub, signs none, and whoever can forge one can as well drop the request.
func authenticate(response *stun.Message, key stun.MessageIntegrity) bool {
	code := errorCode(response)
	refuses := response.Type.Class == stun.ClassErrorResponse && code != stun.CodeTryAlternate
	at := slices.IndexFunc(response.Attributes, func(a stun.RawAttribute) bool { return a.Type == stun.AttrMessageIntegrity })
	if at < 0 || refuses && isChallenge(code) {
		return refuses
	}
	if !udp.Readable(response.Attributes[at]) || key.Check(response) != nil {
		return false
	}
	response.Attributes = response.Attributes[:at]
	return true
}

// credentials are STUN's long-term ones.
type credentials struct {
	mu                 sync.Mutex
	username, password string
	realm              stun.Realm
	nonce              stun.Nonce
}

func (c *credentials) set(username, password string) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = username != c.username || password != c.password
	c.username, c.password = username, password
	return changed
}

func (c *credentials) get() [2]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return [2]string{c.username, c.password}
}

func (c *credentials) learnNonce(challenge *stun.Message) bool {
	var realm stun.Realm
	var nonce stun.Nonce
	if challenge.Parse(&realm, &nonce) != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.realm, c.nonce = realm, nonce
	return true
}

func (c *credentials) forgetNonce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nonce = nil
}

// sign builds a request. Without a nonce it stays unsigned, and draws the challenge that has one.
func (c *credentials) sign(method stun.Method, attributes ...stun.Setter) (request *stun.Message, key stun.MessageIntegrity, err error) {
	parts := append([]stun.Setter{stun.TransactionID, stun.NewType(method, stun.ClassRequest)}, attributes...)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nonce != nil {
		key = stun.NewLongTermIntegrity(c.username, c.realm.String(), c.password)
		parts = append(parts, stun.NewUsername(c.username), c.realm, c.nonce, key)
	}
	request, err = stun.Build(append(parts, stun.Fingerprint)...)
	return request, key, err
}

// addressAttribute returns the first usable address of that kind: coturn puts
// an empty IPv4 one before an IPv6 allocation's.
func addressAttribute(message *stun.Message, kind stun.AttrType) (netip.AddrPort, error) {
	for _, raw := range message.Attributes {
		if raw.Type != kind || !udp.Readable(raw) {
			continue
		}
		var decoded stun.XORMappedAddress
		decode := decoded.GetFromAs
		if kind == stun.AttrAlternateServer {
			decode = (*stun.MappedAddress)(&decoded).GetFromAs
		}
		err := decode(&stun.Message{TransactionID: message.TransactionID, Attributes: stun.Attributes{raw}}, kind)
		if address := udp.AddrPort(&net.UDPAddr{IP: decoded.IP, Port: decoded.Port}); err == nil && udp.Usable(address.Addr()) {
			return address, nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("its answer has no usable %s", kind)
}
