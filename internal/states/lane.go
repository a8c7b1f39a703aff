package states

import (
	"cmp"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
)

// entryOverhead charges each kept tick for its bookkeeping, so that millions of
// tiny inputs respect the limit too.
const entryOverhead = 112

// Key names a tick of one of a daemon's matches.
type Key struct {
	Serial int
	Tick   model.Tick
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Serial, other.Serial), cmp.Compare(k.Tick, other.Tick))
}

// entry never changes, since Spans share it.
type entry struct {
	Key
	state        *State
	refusal      string
	trace, input []byte
}

func (e *entry) size() int { return entryOverhead + len(e.refusal) + len(e.trace) + len(e.input) }

func search(entries []*entry, key Key) (index int, found bool) {
	if n := len(entries); n == 0 || entries[n-1].compare(key) < 0 {
		return n, false
	}
	return slices.BinarySearchFunc(entries, key, func(e *entry, key Key) int { return e.compare(key) })
}

// within returns the entries from one key to another, with both.
func within(entries []*entry, from, to Key) []*entry {
	start, _ := search(entries, from)
	end, found := search(entries, to)
	if found {
		end++
	}
	return entries[start:max(start, end)]
}

// tally counts the memory of some entries.
type tally struct {
	ledger Ledger
	own    int
}

func (t *tally) bytes() int { return t.own + t.ledger.Bytes() }

func (t *tally) add(e *entry) {
	t.own += e.size()
	t.ledger.Add(e.state)
}

func (t *tally) remove(e *entry) {
	t.own -= e.size()
	t.ledger.Remove(e.state)
}

// lane holds entries in the order of their keys. The oldest of recent is the
// next to go; if it is held, it is set aside instead.
type lane struct {
	aside, recent []*entry
	all, setAside tally
	// unswept says that some in aside may no longer be held.
	unswept bool
}

// find returns the half that a key belongs in, and its place there.
func (l *lane) find(key Key) (half *[]*entry, index int, found bool) {
	if index, found = search(l.aside, key); index < len(l.aside) {
		return &l.aside, index, found
	}
	index, found = search(l.recent, key)
	return &l.recent, index, found
}

func (l *lane) get(key Key) *entry {
	if half, index, found := l.find(key); found {
		return (*half)[index]
	}
	return nil
}

// put replaces any entry with the same key.
func (l *lane) put(e *entry) {
	half, index, found := l.find(e.Key)
	if l.all.add(e); half == &l.aside {
		l.setAside.add(e)
	}
	if !found {
		*half = slices.Insert(*half, index, e)
		return
	}
	if l.all.remove((*half)[index]); half == &l.aside {
		l.setAside.remove((*half)[index])
	}
	(*half)[index] = e
}

// between copies the entries from one key to another.
func (l *lane) between(from, to Key) []*entry {
	return slices.Concat(within(l.aside, from, to), within(l.recent, from, to))
}

func (l *lane) shift() *entry {
	e := l.recent[0]
	l.recent[0], l.recent = nil, l.recent[1:]
	return e
}

func (l *lane) dropAside(goes func(*entry) bool) (some bool) {
	before := len(l.aside)
	l.aside = slices.DeleteFunc(l.aside, func(e *entry) bool {
		if !goes(e) {
			return false
		}
		l.all.remove(e)
		l.setAside.remove(e)
		return true
	})
	return len(l.aside) < before
}

// dropUnheld reports whether it found something that is not held. A quarter of
// the lane is never set aside: it is left to the newest ticks, which peers that
// keep up may dispute while another never returns.
func (l *lane) dropUnheld(held func(Key) bool, gone func(Key)) bool {
	goes := func(e *entry) bool {
		if held(e.Key) {
			return false
		}
		gone(e.Key)
		return true
	}
	if l.unswept {
		if l.unswept = false; l.dropAside(goes) {
			return true
		}
	}
	for len(l.recent) > 0 {
		if goes(l.recent[0]) {
			l.all.remove(l.shift())
			return true
		}
		if l.setAside.bytes() >= l.all.bytes()/4*3 {
			break
		}
		l.setAside.add(l.recent[0])
		l.aside = append(l.aside, l.shift())
	}
	return false
}

// dropHeld takes what follows the oldest ticks, among which a first mismatch is likeliest.
func (l *lane) dropHeld(gone func(Key)) {
	var e *entry
	if n := len(l.aside); len(l.recent) > 0 {
		e = l.shift()
	} else {
		e = l.aside[n-1]
		l.aside = slices.Delete(l.aside, n-1, n)
		l.setAside.remove(e)
	}
	l.all.remove(e)
	gone(e.Key)
}

func (l *lane) forget(serial int) {
	l.dropAside(func(e *entry) bool { return e.Serial == serial })
	l.recent = slices.DeleteFunc(l.recent, func(e *entry) bool {
		if e.Serial == serial {
			l.all.remove(e)
		}
		return e.Serial == serial
	})
}
