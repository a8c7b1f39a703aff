package client

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// A pass is one walk over the game's state. Local and watched fields lie
// anywhere in it but are written at the top level, so each kind takes its own.
type pass uint8

const (
	hashedPass pass = iota // all but the marked fields
	localPass              // only what leads to a local field
	watchPass              // only what leads to a watched field
	wholePass              // everything within a marked field
	passCount
)

// marks is a set of passes.
type marks uint8

const anyMarks = 1<<localPass | 1<<watchPass

func (m marks) has(p pass) bool { return m&(1<<p) != 0 }

// plan says how values of one type are described.
type plan struct {
	typ       reflect.Type
	kind      reflect.Kind // Invalid if refused
	size      uintptr
	elem, key *plan
	fields    [passCount][]field
	own       marks // of its fields
	reach     marks // of all that it may lead to
	mayCycle  bool
}

type field struct {
	name    string
	offset  uintptr
	plan    *plan
	pass    pass   // in which its value is written
	where   string // "Type.field", for errors
	problem string // why it is left out
}

// timeKind stands for time.Time, whose fields hold the machine's clock and zone.
const timeKind = reflect.UnsafePointer + 1

var (
	plans sync.Map // reflect.Type to *plan, which no longer changes

	notState = []reflect.Type{
		reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](),
		reflect.TypeFor[*sync.Mutex](), reflect.TypeFor[*sync.RWMutex](), reflect.TypeFor[*Client](), reflect.TypeFor[*State](),
	}
)

func planOf(t reflect.Type) *plan {
	if known, ok := plans.Load(t); ok {
		return known.(*plan)
	}
	made := planner{}
	root := made.plan(t)
	for _, p := range made {
		p.survey(p, map[*plan]bool{})
	}
	for _, p := range made {
		p.sortFields()
	}
	known, _ := plans.LoadOrStore(t, root)
	return known.(*plan)
}

// planner holds the plans of one type and all that it refers to.
type planner map[reflect.Type]*plan

func (made planner) plan(t reflect.Type) *plan {
	if p := made[t]; p != nil {
		return p
	}
	p := &plan{typ: t, kind: t.Kind(), size: t.Size()}
	made[t] = p
	switch p.kind {
	case reflect.Chan, reflect.Func, reflect.Uintptr, reflect.UnsafePointer, reflect.Complex64, reflect.Complex128:
		p.kind = reflect.Invalid
	case reflect.Map:
		if !ordered(t.Key()) {
			p.kind = reflect.Invalid
			break
		}
		p.key = made.plan(t.Key())
		fallthrough
	case reflect.Pointer, reflect.Slice, reflect.Array:
		if p.elem = made.plan(t.Elem()); p.elem.kind == reflect.Invalid {
			p.kind = reflect.Invalid
		}
	case reflect.Struct:
		if t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
			p.kind = timeKind
			break
		}
		for member := range t.Fields() {
			made.addField(p, member)
		}
	}
	return p
}

func (made planner) addField(p *plan, member reflect.StructField) {
	tag := member.Tag.Get("wsxd")
	if tag == "-" || member.Name == "_" || slices.Contains(notState, member.Type) {
		return
	}
	name, option, _ := strings.Cut(tag, ",")
	f := field{name: strings.TrimSpace(name), offset: member.Offset, plan: made.plan(member.Type), where: p.typ.String() + "." + member.Name}
	if f.name == "" {
		f.name = member.Name
	}
	switch strings.ToLower(strings.TrimSpace(option)) {
	case "":
		if tag == "local" || tag == "watch" {
			f.problem = fmt.Sprintf(`its tag lacks a comma: write wsxd:",%s"`, f.name)
		}
	case "local":
		f.pass = localPass
	case "watch":
		f.pass = watchPass
	default:
		f.problem = fmt.Sprintf(`its tag has the option %q, which is neither "local" nor "watch"`, option)
	}
	if f.plan.kind == reflect.Invalid {
		f.problem = refusal(member.Type)
	}
	if f.problem != "" {
		f.pass, f.plan = hashedPass, &plan{}
	}
	p.own |= 1 << f.pass & anyMarks
	p.fields[wholePass] = append(p.fields[wholePass], f)
}

func refusal(t reflect.Type) string {
	if t.Kind() == reflect.Map && !ordered(t.Key()) {
		return fmt.Sprintf(`the keys of %v have no order that machines share: key it by an id, or tag it wsxd:"-"`, t)
	}
	return fmt.Sprintf(`%v cannot be described: tag it wsxd:"-"`, t)
}

// ordered reports whether keys of a type sort alike on all machines, with no ties.
func ordered(t reflect.Type) bool {
	switch k := t.Kind(); k {
	case reflect.Array:
		return ordered(t.Elem())
	case reflect.Struct:
		for member := range t.Fields() {
			if !ordered(member.Type) {
				return false
			}
		}
		return true
	default:
		return k == reflect.String || k >= reflect.Bool && k <= reflect.Float64 && k != reflect.Uintptr
	}
}

// survey notes what p may lead to by way of at.
func (p *plan) survey(at *plan, seen map[*plan]bool) {
	p.reach |= at.own
	if at.kind == reflect.Interface {
		p.reach, p.mayCycle = anyMarks, true
	}
	visit := func(next *plan) {
		if p.mayCycle = p.mayCycle || next == p; next != nil && !seen[next] {
			seen[next] = true
			p.survey(next, seen)
		}
	}
	visit(at.elem)
	for _, f := range at.fields[wholePass] {
		visit(f.plan)
	}
}

// sortFields gives each pass its fields.
func (p *plan) sortFields() {
	for i, f := range p.fields[wholePass] {
		mark := f.pass
		for _, in := range [...]pass{hashedPass, localPass, watchPass} {
			if f.pass = in; mark == in && in != hashedPass {
				f.pass = wholePass
			}
			if mark == in || mark == hashedPass && f.plan.reach.has(in) {
				p.fields[in] = append(p.fields[in], f)
			}
		}
		p.fields[wholePass][i].pass = wholePass
	}
}
