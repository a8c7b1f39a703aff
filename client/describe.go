package client

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

const (
	// maxNesting stays below the depth at which a state loses its detail.
	maxNesting = 240
	// maxFollowed bounds the walk of values that share their parts many times over.
	maxFollowed = 1 << 20
	maxReported = 100

	nullText   = "<null>"
	typeMember = "$type"
)

// Describe closes what is open, and writes the fields of the struct that state
// points to as top-level members, unexported ones too. Call it once for a tick.
// It hashes as the same calls made by hand do. A tag changes a field:
//
//	X     float32 `wsxd:"x"`      // another name
//	cache []int   `wsxd:"-"`      // left out
//	frame int     `wsxd:",local"` // shown under "local", never hashed
//	plan  []int   `wsxd:",watch"` // in the watch
//
// What cannot be described, and a cycle, raise an EventError once, and the tick is shed.
func (s *State) Describe(state any) {
	if !s.active {
		return
	}
	s.closeAll()
	w := &s.walker
	w.s, w.marks, w.at = s, 0, nil
	v := reflect.ValueOf(state)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		w.report("Describe needs a pointer to a struct, and not nil")
		return
	}
	root := reference{v.UnsafePointer(), v.Type(), 0}
	p := planOf(v.Type()).elem
	w.start(root)
	for i := range p.fields[hashedPass] {
		f := &p.fields[hashedPass][i]
		if c := s.contributorIndex(f.name); c < 0 || s.due(c) {
			w.fields(p.fields[hashedPass][i:i+1], root.to)
		}
	}
	found := w.marks | p.own
	if s.recording && found.has(localPass) {
		w.start(root)
		s.Object("local")
		w.fields(p.fields[localPass], root.to)
		s.End()
	}
	if s.recording && found.has(watchPass) {
		w.start(root)
		s.Watch()
		w.fields(p.fields[watchPass], root.to)
		s.End()
	}
	w.start(reference{}) // holds on to none of the game's memory
}

// reference is what a pointer, slice or map refers to.
type reference struct {
	to     unsafe.Pointer
	typ    reflect.Type
	length int
}

// walker writes values by their plans.
type walker struct {
	s        *State
	marks    marks  // of the fields met so far
	at       *field // the innermost one that holds other values, for errors
	path     []reference
	followed int
	reported map[problem]bool
	spare    map[*plan][]*scratch
	digits   [20]byte
}

type problem struct {
	at   *field
	text string
}

func (w *walker) start(root reference) {
	clear(w.path[:cap(w.path)])
	w.path, w.followed = append(w.path[:0], root), 0
}

// fail spoils the description, and is true once for each problem. While an error waits to be polled, others wait for a later tick.
func (w *walker) fail(text string) bool {
	w.s.cut = true
	key := problem{w.at, text}
	if w.s.client.complaint != "" || w.reported[key] || len(w.reported) >= maxReported {
		return false
	}
	if w.reported == nil {
		w.reported = map[problem]bool{}
	}
	w.reported[key] = true
	return true
}

func (w *walker) report(text string) {
	if w.fail(text) {
		w.complain(text)
	}
}

func (w *walker) complain(text string) {
	if w.at != nil {
		text = fmt.Sprintf("the state's field %s: %s", w.at.where, text)
	}
	text += ". Such ticks are shed."
	w.s.client.complaint = text
	w.s.client.Log(text)
}

func (w *walker) fields(fields []field, base unsafe.Pointer) {
	s, outer := w.s, w.at
	for i := range fields {
		f := &fields[i]
		// The usual kinds are spelled out, which spares them a call.
		switch at := unsafe.Add(base, f.offset); f.plan.kind {
		case reflect.Float32:
			s.Float32(f.name, *(*float32)(at))
		case reflect.Float64:
			s.Float64(f.name, *(*float64)(at))
		case reflect.Int32:
			s.Int(f.name, int64(*(*int32)(at)))
		case reflect.Int:
			s.Int(f.name, int64(*(*int)(at)))
		case reflect.Uint32:
			s.Uint(f.name, uint64(*(*uint32)(at)))
		default:
			if w.at = f; f.problem != "" {
				w.report(f.problem)
			} else {
				w.value(f.plan, f.name, at, f.pass)
			}
			w.at = outer
		}
	}
}

func (w *walker) value(p *plan, name string, at unsafe.Pointer, in pass) {
	switch s := w.s; p.kind {
	case reflect.Bool:
		s.Bool(name, *(*bool)(at))
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		unused := 64 - 8*p.size
		s.Int(name, int64(loadUint(at, p.size)<<unused)>>unused)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		s.Uint(name, loadUint(at, p.size))
	case reflect.Float32:
		s.Float32(name, *(*float32)(at))
	case reflect.Float64:
		s.Float64(name, *(*float64)(at))
	case reflect.String:
		s.String(name, *(*string)(at))
	case timeKind:
		s.Int(name, (*time.Time)(at).UnixNano())
	case reflect.Struct:
		w.object(p, name, at, in, "")
	case reflect.Array:
		w.elements(p.elem, name, at, p.typ.Len(), in)
	case reflect.Slice:
		slice := *(*[]struct{})(at)
		if to := unsafe.Pointer(unsafe.SliceData(slice)); w.enter(p, to, len(slice)) {
			w.elements(p.elem, name, to, len(slice), in)
			w.leave(p)
		}
	case reflect.Pointer:
		w.pointer(p, name, *(*unsafe.Pointer)(at), in, "")
	case reflect.Map:
		if m := reflect.NewAt(p.typ, at).Elem(); w.enter(p, m.UnsafePointer(), m.Len()) {
			w.entries(p, name, m, in)
			w.leave(p)
		}
	case reflect.Interface:
		w.dynamic(name, reflect.NewAt(p.typ, at).Elem().Elem(), in)
	}
}

func loadUint(at unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(at))
	case 2:
		return uint64(*(*uint16)(at))
	case 4:
		return uint64(*(*uint32)(at))
	}
	return *(*uint64)(at)
}

func (w *walker) object(p *plan, name string, at unsafe.Pointer, in pass, typeName string) {
	w.marks |= p.own
	if w.s.Object(name); typeName != "" {
		w.s.String(typeMember, typeName)
	}
	w.fields(p.fields[in], at)
	w.s.End()
}

func (w *walker) elements(elem *plan, name string, first unsafe.Pointer, count int, in pass) {
	if elem.kind == reflect.Uint8 {
		w.s.Bytes(name, unsafe.Slice((*byte)(first), count))
		return
	}
	w.s.Array(name)
	for i := range uintptr(count) {
		w.value(elem, "", unsafe.Add(first, i*elem.size), in)
	}
	w.s.End()
}

func (w *walker) pointer(p *plan, name string, to unsafe.Pointer, in pass, typeName string) {
	if to == nil {
		w.s.String(name, nullText)
	} else if w.enter(p, to, 0) {
		w.typed(p.elem, name, to, in, typeName)
		w.leave(p)
	}
}

func (w *walker) typed(p *plan, name string, at unsafe.Pointer, in pass, typeName string) {
	if p.kind == reflect.Struct {
		w.object(p, name, at, in, typeName)
	} else {
		w.value(p, name, at, in)
	}
}

// dynamic writes what an interface holds. A struct is named, since two kinds may have equal fields.
func (w *walker) dynamic(name string, v reflect.Value, in pass) {
	if !v.IsValid() {
		w.s.String(name, nullText)
		return
	}
	switch p := planOf(v.Type()); {
	case (in == localPass || in == watchPass) && !p.reach.has(in):
		w.s.Object(name)
		w.s.End()
	case p.kind == reflect.Invalid:
		if w.fail("") {
			w.complain(refusal(p.typ))
		}
	case p.kind == reflect.Pointer:
		w.pointer(p, name, v.UnsafePointer(), in, p.elem.typ.Name())
	case w.tooDeep():
	default:
		// What an interface holds has no address, so a copy is read.
		copied := w.borrow(p)
		if !copied.value.IsValid() {
			copied.value = reflect.New(p.typ).Elem()
		}
		copied.value.Set(v)
		w.typed(p, name, copied.value.Addr().UnsafePointer(), in, p.typ.Name())
		copied.value.SetZero()
		w.giveBack(p, copied)
	}
}

// enter reports whether to follow a reference, until leave.
func (w *walker) enter(p *plan, to unsafe.Pointer, length int) bool {
	if !p.mayCycle {
		return true
	}
	r := reference{to, p.typ, length}
	if length == 0 && p.kind != reflect.Pointer { // it leads nowhere, and may share its address by chance
		w.path = append(w.path, r)
		return true
	}
	if w.s.cut || w.tooDeep() {
		return false
	}
	if w.followed++; slices.Contains(w.path, r) {
		w.report(`it closes a cycle: hold an id in its place, or tag it wsxd:"-"`)
	} else if w.followed == maxFollowed {
		w.report(`the state has over a million references: tag those to shared values wsxd:"-"`)
	}
	if w.s.cut {
		return false
	}
	w.path = append(w.path, r)
	return true
}

func (w *walker) leave(p *plan) {
	if p.mayCycle {
		w.path = w.path[:len(w.path)-1]
	}
}

func (w *walker) tooDeep() bool {
	if w.s.depth < maxNesting && len(w.path) < 2*maxNesting {
		return false
	}
	w.report("it nests over 240 levels deep: keep a long chain in a slice")
	return true
}
