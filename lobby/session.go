package lobby

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	// maxChannels bounds the seats met on one connection. None may be
	// forgotten, or its messages could be replayed, so we connect anew.
	maxChannels   = 1024
	maxLeft       = 2 * MaxMembers
	maxICEServers = 8
)

// session is one connection to the server.
type session struct {
	*Client
	out      outbox
	exchange *ecdh.PrivateKey
	seat     seat
	// listed is the latest roster, us included.
	listed   []uint64
	namesake bool
	contacts map[string]*contact // by both keys of a seat

	mu      sync.Mutex // guards present and its channels, for Signal
	present map[uint64]*contact
}

// contact is another member's seat.
type contact struct {
	key     ed25519.PublicKey
	channel *channel
}

func newSession(c *Client, conn *websocket.Conn) *session {
	ctx, hangUp := context.WithCancel(context.Background())
	return &session{Client: c, out: outbox{conn: conn, ctx: ctx, hangUp: hangUp}, contacts: map[string]*contact{}}
}

// attend connects, and returns why the connection ended.
func (c *Client) attend() error {
	conn, err := c.dial()
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	s := newSession(c, conn)
	var background sync.WaitGroup
	background.Go(s.keepAlive)
	defer func() {
		c.session.Store(nil)
		s.out.hangUp()
		background.Wait()
		s.out.flush()
	}()
	c.session.Store(s)
	for {
		m, err := receive(s.out.ctx, conn, serverSilence)
		if err != nil {
			return fmt.Errorf("lost the lobby at %s: %w", c.server.Address(), rootCause(err))
		}
		if err := s.handle(m); err != nil {
			return err
		}
	}
}

// keepAlive pings until the session ends, and ends it with a goodbye on Leave.
func (s *session) keepAlive() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.out.ctx.Done():
			return
		case <-s.leaving.Done():
			s.sayGoodbye()
			return
		case <-ticker.C:
			s.mu.Lock()
			if s.present != nil {
				s.out.send(encode(message{Type: typePing}))
			}
			s.mu.Unlock()
		}
	}
}

func (s *session) sayGoodbye() {
	giveUp := time.AfterFunc(goodbyeTimeout, s.out.hangUp)
	s.mu.Lock()
	for id := range s.present {
		s.relay(id, kindGoodbye, nil)
	}
	// The server answers in order, so the echo of this shows that it has passed the goodbyes on.
	s.out.send(encode(message{Type: typePing, Code: codeLast}))
	s.mu.Unlock()
	<-s.out.ctx.Done()
	giveUp.Stop()
}

func (s *session) handle(m message) error {
	switch {
	case s.exchange == nil:
		return s.enter(m)
	case m.Type == typeRefused && m.Code == codeWrongSecret:
		return refusal{ErrWrongSecret}
	case m.Type == typeRefused:
		return s.refused(m.Text)
	case m.Type == typePing && m.Code == codeLast:
		return errors.New("left the lobby")
	case m.Type == typeRoster:
		return s.takeRoster(m)
	case m.Type == typeRelay:
		s.takeRelay(m)
	case m.Type == typeICE:
		s.view.ICEServers = m.Servers[:min(len(m.Servers), maxICEServers)]
		if s.view.Connected {
			s.publish()
		}
	}
	return nil
}

func (s *session) enter(greeting message) (err error) {
	if greeting.Type != typeGreeting {
		return s.refused(errMalformed.Error())
	}
	if s.view.Hub = greeting.Hub; greeting.Hub && s.cfg.Invite.Lobby == "" {
		return ErrUnnamed
	}
	if s.exchange, err = ecdh.X25519().GenerateKey(rand.Reader); err != nil {
		return err
	}
	identity, keys := s.cfg.Identity, s.keys()
	s.seat = newSignedSeat(identity, s.exchange, keys)
	entry := message{Type: typeEnter, Protocol: protocolVersion, Lobby: s.lobbyName(), Door: keys.doorPublic(), Seat: &s.seat}
	entry.DoorProof = ed25519.Sign(keys.door, entry.entryText(greeting.Challenge))
	entry.SeatProof = ed25519.Sign(identity.key, entry.entryText(greeting.Challenge))
	s.view.Lobby = entry.Lobby
	s.out.send(encode(entry))
	return nil
}

// takeRoster sends our card to each new seat. A seat becomes a member only
// when its own card arrives, which a server can neither forge nor replay.
func (s *session) takeRoster(m message) error {
	if len(m.Seats) > MaxMembers {
		return s.refused(errMalformed.Error())
	}
	if len(s.contacts) >= maxChannels {
		return errors.New("renewing the lobby's keys")
	}
	s.listed, s.namesake = nil, m.Namesake
	s.mu.Lock()
	s.present = make(map[uint64]*contact, len(m.Seats))
	for _, other := range m.Seats {
		id := memberID(other.Key)
		if id == s.cfg.Identity.ID() || s.meet(id, other) {
			s.listed = append(s.listed, id)
		}
	}
	s.mu.Unlock()
	s.view.Members = slices.DeleteFunc(s.view.Members, func(member Member) bool {
		current := s.present[member.ID]
		return current == nil || !bytes.Equal(current.key, member.PublicKey)
	})
	s.view.Connected = true
	s.publishMembers()
	return nil
}

func (s *session) meet(id uint64, other seat) bool {
	name := string(transcript("", other.Key, other.Exchange))
	if known := s.contacts[name]; known != nil {
		s.present[id] = known
		return true
	}
	if !other.valid(s.keys().doorPublic()) {
		return false
	}
	channel, err := newChannel(s.keys(), s.exchange, s.seat, other)
	if err != nil {
		return false
	}
	s.contacts[name] = &contact{key: other.Key, channel: channel}
	s.present[id] = s.contacts[name]
	s.relay(id, kindCard, s.card)
	return true
}

func (s *session) takeRelay(m message) {
	from := s.present[m.Peer]
	if from == nil {
		return
	}
	kind, body, ok := from.channel.open(m.Sealed)
	if !ok {
		return
	}
	isSender := func(member Member) bool { return member.ID == m.Peer }
	switch kind {
	case kindSignal:
		if s.cfg.OnSignal != nil && s.leaving.Err() == nil && slices.ContainsFunc(s.view.Members, isSender) {
			s.cfg.OnSignal(m.Peer, body)
		}
	case kindCard:
		var theirs card
		if len(body) > maxCard || json.Unmarshal(body, &theirs) != nil {
			return
		}
		member := Member{ID: m.Peer, Name: cutText(theirs.Name, maxMemberName), Keys: theirs.Keys, PublicKey: from.key}
		s.view.Members = append(slices.DeleteFunc(s.view.Members, isSender), member)
		s.view.Left = slices.DeleteFunc(s.view.Left, func(id uint64) bool { return id == m.Peer })
		s.publishMembers()
	case kindGoodbye:
		s.view.Members = slices.DeleteFunc(s.view.Members, isSender)
		s.view.Left = append(s.view.Left[max(0, len(s.view.Left)+1-maxLeft):], m.Peer)
		s.publishMembers()
	}
}

func (s *session) publishMembers() {
	view := &s.view
	rank := func(id uint64) int { return slices.Index(s.listed, id) }
	slices.SortFunc(view.Members, func(a, b Member) int { return cmp.Compare(rank(a.ID), rank(b.ID)) })
	view.Owner, view.Err = s.cfg.Identity.ID(), nil
	if len(view.Members) > 0 && rank(view.Members[0].ID) < rank(view.Owner) {
		view.Owner = view.Members[0].ID
	}
	if s.namesake && len(s.listed) == 1 {
		view.Err = fmt.Errorf("alone here, while others use this lobby's name with another secret: probably a %w", ErrWrongSecret)
	}
	s.publish()
}

func (s *session) signal(to uint64, signal []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.relay(to, kindSignal, signal)
}

// relay needs mu, so that counters leave in the order in which they rise.
func (s *session) relay(to uint64, kind byte, body []byte) {
	if receiver := s.present[to]; receiver != nil {
		s.out.send(encode(message{Type: typeRelay, Peer: to, Sealed: receiver.channel.seal(kind, body)}))
	}
}
