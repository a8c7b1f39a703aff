package client

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// EventKind says which fields of an Event are set.
type EventKind int

// The kinds of Event, each with its fields.
const (
	EventConnected    EventKind = iota + 1 // Keys
	EventDisconnected                      // none; the client keeps trying to reconnect
	EventError                             // Message: what the game did wrong, and the remedy
	EventDesync                            // Tick, Exact, Peers, Differing, Contributor, Message
	EventBundle                            // Tick, Path, Suspect
	EventWantDetail                        // Tick: answer with Client.Detail. Poll itself answers for states that the client keeps.
	EventPacket                            // Peer, Reliable, Data: send this to that player
	EventReplay                            // Match, Setup, Tick (the first), LastTick, TickMs: call Begin
	EventInput                             // Tick, Input, Data: run that tick
	EventReplayEnd                         // none: call End and exit
)

// The client handles these itself.
const (
	eventWantWhole EventKind = -1 - iota
	eventKeep
	eventSave
	eventLoad
	eventBreak
)

// Event is a message from the daemon.
type Event struct {
	Kind EventKind
	Tick uint32
	// Message of a desync is meant for the player's screen, and may be empty.
	Message string
	// Keys are the lobby member keys that a game carrying packets must publish.
	Keys map[string]string

	// Exact says that Tick is the first tick that differs.
	Exact bool
	// Peers are the players who disagree, and Differing the components that do.
	Peers, Differing []string
	// Contributor is the first differing one, or empty.
	Contributor string
	// Path is the bundle's file. Suspect is "us", "them" or "unknown".
	Path, Suspect string

	Peer     uint64
	Reliable bool
	// Data is a packet, or an input that was given to InputBytes.
	Data []byte

	Match    string
	Setup    []byte // JSON, or nil
	LastTick uint32
	TickMs   float64
	Input    []byte // JSON, or nil for a tick that had none

	// Line is the whole message, as JSON.
	Line []byte
}

// Poll flushes, and returns the next event if there is one. Call it every
// frame until it returns false.
func (c *Client) Poll() (Event, bool) { return c.poll(false) }

func (c *Client) poll(waiting bool) (Event, bool) {
	if c.complaint != "" {
		event := Event{Kind: EventError, Message: c.complaint}
		c.complaint = ""
		return event, true
	}
	if c.link == nil {
		c.redial()
	}
	c.serve(searchBytes)
	for c.link != nil {
		if c.Flush(); !c.runHeld(waiting) {
			break
		}
		select {
		case event, open := <-c.link.events:
			if c.deliver(&event, open) {
				return event, true
			}
		default:
			return Event{}, false
		}
	}
	return Event{}, false
}

// Next is Poll that waits up to timeout for an event. A negative timeout waits
// for as long as there is a daemon, which suits the loop of a replay.
func (c *Client) Next(timeout time.Duration) (Event, bool) {
	start := time.Now()
	for {
		if event, ok := c.poll(timeout != 0); ok {
			return event, true
		}
		pause := 100 * time.Millisecond
		if c.queue.size > 0 || len(c.match.history.wanted) > 0 {
			pause = time.Millisecond // until the socket may take more, or the search goes on
		}
		if timeout >= 0 {
			pause = min(pause, timeout-time.Since(start))
		}
		if pause <= 0 || timeout < 0 && c.link == nil {
			return Event{}, false
		}
		var events <-chan Event
		if c.link != nil {
			events = c.link.events
		}
		select {
		case event, open := <-events:
			if c.deliver(&event, open) {
				return event, true
			}
		case <-time.After(pause):
		}
	}
}

// deliver reports whether what came from the link is for the game.
func (c *Client) deliver(event *Event, open bool) bool {
	switch {
	case !open:
		c.detach()
		event.Kind = EventDisconnected
	case event.Kind == EventConnected:
		c.stream.offered = c.link.streams.Load()
	case event.Kind == eventWantWhole:
		c.stream.base = c.stream.base[:0]
		return false
	case event.Kind == eventKeep:
		c.match.history.keepFrom, c.match.history.full = int64(event.Tick), false
		return false
	case event.Kind == EventWantDetail && c.match.history.used:
		c.want(event.Tick)
		return false
	}
	return c.steerReplay(event)
}

var eventKinds = map[string]EventKind{
	"welcome": EventConnected, "error": EventError, "desync": EventDesync, "bundle": EventBundle,
	"want-detail": EventWantDetail, "packet": EventPacket, "want-whole": eventWantWhole, "keep": eventKeep,
	"replay": EventReplay, "input": EventInput, "replay-end": EventReplayEnd,
	"save": eventSave, "load": eventLoad, "break": eventBreak,
}

// parseEvent skips what it does not know, so that a newer daemon may say more.
func parseEvent(line []byte) (Event, bool) {
	if event, ok := parseLoad(line); ok {
		return event, true
	}
	var m struct {
		Type, Message, Contrib, Path, Suspect, Match, Data string
		Tick, FirstTick, LastTick                          uint32
		TickMs                                             float64
		Exact, Reliable                                    bool
		Keys                                               map[string]string
		Peers, Differing                                   []string
		Peer                                               json.Number
		Setup, Input                                       json.RawMessage
	}
	if json.Unmarshal(line, &m) != nil || eventKinds[m.Type] == 0 {
		return Event{}, false
	}
	event := Event{
		Kind: eventKinds[m.Type], Tick: m.Tick, Message: m.Message, Keys: m.Keys,
		Exact: m.Exact, Peers: m.Peers, Differing: m.Differing, Contributor: m.Contrib,
		Path: m.Path, Suspect: m.Suspect, Reliable: m.Reliable,
		Match: m.Match, Setup: unlessNull(m.Setup), LastTick: m.LastTick, TickMs: m.TickMs,
		Input: unlessNull(m.Input), Line: bytes.Clone(line),
	}
	switch event.Kind {
	case EventReplay:
		event.Tick = m.FirstTick
	case EventPacket:
		peer, err := strconv.ParseUint(m.Peer.String(), 10, 64)
		event.Peer, event.Data = peer, fromHex(m.Data)
		return event, err == nil && event.Data != nil
	case eventLoad:
		event.Data = fromBase64([]byte(m.Data))
	case EventInput:
		if n := len(m.Input); n > 1 && m.Input[0] == '"' {
			event.Data = fromHex(string(m.Input[1 : n-1]))
		}
	}
	return event, true
}

func offersStream(welcome []byte) bool {
	var m struct{ Features []string }
	return json.Unmarshal(welcome, &m) == nil && slices.Contains(m.Features, "stream")
}

func unlessNull(raw json.RawMessage) []byte {
	if string(raw) == "null" {
		return nil
	}
	return raw
}

func fromHex(text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		return nil
	}
	return data
}
