package client

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
)

const startOfTick = -1

// breakpoint is where a replay asked the game to stop, once.
type breakpoint struct {
	set   bool
	tick  int64
	entry int64 // of the trace without its local entries, or startOfTick
}

func parseBreak(event *Event) breakpoint {
	m := struct{ Entry int64 }{startOfTick}
	err := json.Unmarshal(event.Line, &m)
	return breakpoint{set: err == nil, tick: int64(event.Tick), entry: max(m.Entry, startOfTick)}
}

// breakAtStart stops once the game has the tick's input and has sent the ticks before it.
func (c *Client) breakAtStart() {
	if r := &c.replay; r.stop.set && r.stop.entry == startOfTick && r.next == r.stop.tick && r.owesTicks() {
		c.breakHere("the start")
	}
}

func (c *Client) breakAtEntry() {
	if r := &c.replay; r.next == r.stop.tick && r.stop.entry == c.match.entries {
		c.breakHere(fmt.Sprint("trace entry ", r.stop.entry))
	}
}

func (c *Client) breakAtEnd(tick uint32) {
	if r := &c.replay; r.stop.set && r.stop.tick == int64(tick) {
		c.breakHere("the end")
	}
}

func (c *Client) breakHere(place string) {
	c.replay.stop.set = false
	c.writeQueue()
	if noDebugger() {
		fmt.Fprintf(os.Stderr, "wsxd: no debugger is attached to stop at %s of tick %d\n", place, c.replay.stop.tick)
		return
	}
	fmt.Fprintf(os.Stderr, "wsxd: stopping at %s of tick %d\n", place, c.replay.stop.tick)
	runtime.Breakpoint() // the game's own call is a few frames up
}
