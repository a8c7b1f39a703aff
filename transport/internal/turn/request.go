package turn

import (
	"context"
	"fmt"
	"net"
	"net/netip"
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

// request runs one authenticated transaction, fetching a nonce if need be.
func (c *Client) request(ctx context.Context, method stun.Method, attributes ...stun.Setter) (*stun.Message, error) {
	for try := 0; ; try++ {
		request, err := c.credentials.sign(method, attributes...)
		if err != nil {
			return nil, err
		}
		response, err := c.conn.Load().exchange(ctx, request)
		if err != nil || response.Type.Class == stun.ClassSuccessResponse {
			return response, err
		}
		var code stun.ErrorCodeAttribute
		_ = code.GetFrom(response) // without one, the code is 0
		challenged := code.Code == stun.CodeUnauthorized || code.Code == stun.CodeStaleNonce
		if !challenged || try == 2 || !c.credentials.learnNonce(response) {
			return nil, refusal{code.Code}
		}
	}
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
func (c *credentials) sign(method stun.Method, attributes ...stun.Setter) (*stun.Message, error) {
	parts := append([]stun.Setter{stun.TransactionID, stun.NewType(method, stun.ClassRequest)}, attributes...)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nonce != nil {
		parts = append(parts, stun.NewUsername(c.username), c.realm, c.nonce,
			stun.NewLongTermIntegrity(c.username, c.realm.String(), c.password))
	}
	return stun.Build(append(parts, stun.Fingerprint)...)
}

// addressAttribute returns the first usable address of that kind: coturn puts
// an empty IPv4 one before an IPv6 allocation's.
func addressAttribute(message *stun.Message, kind stun.AttrType) (netip.AddrPort, error) {
	for _, raw := range message.Attributes {
		if raw.Type != kind || !udp.Readable(raw) {
			continue
		}
		var decoded stun.XORMappedAddress
		err := decoded.GetFromAs(&stun.Message{TransactionID: message.TransactionID, Attributes: stun.Attributes{raw}}, kind)
		if address := udp.AddrPort(&net.UDPAddr{IP: decoded.IP, Port: decoded.Port}); err == nil && udp.Usable(address.Addr()) {
			return address, nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("its answer has no usable %s", kind)
}
