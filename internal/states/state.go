// Package states keeps a game's states as their changes, and makes JSON only for who reads one.
package states

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
)

const (
	// MaxText bounds a Text of either form.
	MaxText = 2*record.MaxJSON + 1
	// stateOverhead charges a State for itself and its place in a Ledger.
	stateOverhead = 112
)

// Text is a whole state in the form in which it is kept.
type Text struct {
	// Record means the clients' compact form. Otherwise Bytes are the detail's
	// strict JSON and, if there is a watch, a NUL and that.
	Record bool
	Bytes  []byte
}

// TextOf shares detail's memory if there is no watch.
func TextOf(detail, watch []byte) Text {
	if watch == nil {
		return Text{Bytes: detail}
	}
	return Text{Bytes: slices.Concat(detail, []byte{0}, watch)}
}

// JSON returns copies, and nil for a part that is not there.
func (t Text) JSON() (detail, watch []byte, err error) {
	if t.Record {
		return record.JSON(t.Bytes)
	}
	detail, watch, _ = bytes.Cut(t.Bytes, []byte{0})
	return append([]byte(nil), detail...), append([]byte(nil), watch...), nil
}

// HasDetail is false for a watch alone.
func (t Text) HasDetail() bool {
	if !t.Record {
		return len(t.Bytes) > 0 && t.Bytes[0] != 0
	}
	var field record.Field
	for rest, depth := t.Bytes, 0; ; {
		n := field.Read(rest)
		switch {
		case n == 0:
			return len(rest) > 0
		case depth == 0 && field.Kind != record.Watch && field.Kind != record.WatchJSON:
			return true
		case field.Kind == record.End:
			depth--
		case field.Kind == record.Object, field.Kind == record.Array, field.Kind == record.Watch:
			depth++
		}
		rest = rest[n:]
	}
}

// State is one tick's detail and watch. It never changes, and holds on to all
// that is needed to rebuild it, so that nothing which happens later can make it
// wrong. Nil is no state.
type State struct {
	// data is the whole text if base is nil, and else a patch for base's.
	base *State
	data []byte
	// watch, if set, has the watch of a state whose detail is in base.
	watch          *State
	size           int
	record, detail bool
}

// Whole keeps strict JSON as it is, by reference. It returns nil for nothing.
func Whole(detail, watch []byte) *State {
	if detail == nil && watch == nil {
		return nil
	}
	text := TextOf(detail, watch)
	return newState(text, nil, text.Bytes)
}

func newState(text Text, base *State, data []byte) *State {
	return &State{base: base, data: data, size: len(text.Bytes), record: text.Record, detail: text.HasDetail()}
}

// Join completes a tick's state with one that came on another line. Of two details, the second counts.
func Join(first, second *State) *State {
	switch {
	case second == nil:
		return first
	case first == nil || first.detail == second.detail:
		return second
	case first.detail:
		first, second = second, first
	}
	if second.watch != nil {
		second = second.base
	}
	return &State{base: second, watch: first, size: first.size + second.size, detail: true}
}

// HasDetail is false for nil, and for a watch alone.
func (s *State) HasDetail() bool { return s != nil && s.detail }

// Size is the length of its Text.
func (s *State) Size() int {
	if s == nil {
		return 0
	}
	return s.size
}

// Weight is the memory that it takes beside the states that it builds on.
func (s *State) Weight() int {
	if s == nil {
		return 0
	}
	return stateOverhead + cap(s.data)
}

// Reader rebuilds states, and is quickest for each that follows the one before. Its zero value is ready.
type Reader struct {
	last    *State
	text    []byte
	scratch [2][]byte
	turn    int
}

// Text is valid until the next call, and must not be changed.
func (r *Reader) Text(s *State) (Text, error) {
	if s.watch != nil {
		detail, watch, err := r.JSON(s)
		return TextOf(detail, watch), err
	}
	err := r.moveTo(s)
	return Text{Record: s.record, Bytes: r.text}, err
}

// JSON returns the caller's own copies, and nil for a part that is not there.
func (r *Reader) JSON(s *State) (detail, watch []byte, err error) {
	if s == nil {
		return nil, nil, nil
	}
	if s.watch != nil {
		if detail, _, err = r.JSON(s.base); err == nil {
			_, watch, _ = r.JSON(s.watch) // a bad watch costs only itself
		}
		return detail, watch, err
	}
	text, err := r.Text(s)
	if err != nil {
		return nil, nil, err
	}
	return text.JSON()
}

func (r *Reader) moveTo(s *State) error {
	switch {
	case s == r.last:
	case s.base == nil:
		r.last, r.text = s, s.data
	default:
		if err := r.moveTo(s.base); err != nil {
			return err
		}
		r.turn ^= 1
		text, err := patch.Reapply(r.scratch[r.turn][:0], r.text, s.data, s.size)
		if err != nil {
			*r = Reader{}
			return fmt.Errorf("the state cannot be rebuilt: %w", err)
		}
		r.last, r.text, r.scratch[r.turn] = s, text, text
	}
	return nil
}

// Ledger counts the memory of a set of states, and what they share only once. Its zero value is ready.
type Ledger struct {
	users map[*State]int
	bytes int
}

// Bytes is the memory that would be freed with all of them.
func (l *Ledger) Bytes() int { return l.bytes }

// Add may be given a state more than once.
func (l *Ledger) Add(s *State) {
	if s == nil {
		return
	}
	if l.users == nil {
		l.users = map[*State]int{}
	}
	if l.users[s]++; l.users[s] == 1 {
		l.bytes += s.Weight()
		l.Add(s.base)
		l.Add(s.watch)
	}
}

// Remove undoes one Add.
func (l *Ledger) Remove(s *State) {
	if s == nil {
		return
	}
	if l.users[s]--; l.users[s] == 0 {
		delete(l.users, s)
		l.bytes -= s.Weight()
		l.Remove(s.base)
		l.Remove(s.watch)
	}
}
