package client

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"unsafe"
)

// scratch holds copies of what has no address: a map's entries, or an interface's value.
type scratch struct {
	keys, values reflect.Value // slices
	order        []int
	value        reflect.Value
}

func (w *walker) borrow(p *plan) *scratch {
	spare := w.spare[p]
	if len(spare) == 0 {
		return &scratch{}
	}
	w.spare[p] = spare[:len(spare)-1]
	return spare[len(spare)-1]
}

func (w *walker) giveBack(p *plan, used *scratch) {
	if w.spare == nil {
		w.spare = map[*plan][]*scratch{}
	}
	w.spare[p] = append(w.spare[p], used)
}

// entries writes a map in the order of its keys: as an object if they are text or integers, or else as pairs.
func (w *walker) entries(p *plan, name string, m reflect.Value, in pass) {
	s, sorted := w.s, w.borrow(p)
	sorted.fill(m)
	named := p.key.kind == reflect.String || p.key.kind >= reflect.Int && p.key.kind <= reflect.Uint64
	if named {
		s.Object(name)
	} else {
		s.Array(name)
	}
	for _, i := range sorted.order {
		key, value := sorted.keys.Index(i), sorted.values.Index(i)
		if named {
			w.value(p.elem, w.keyName(key), value.Addr().UnsafePointer(), in)
		} else {
			s.Object("")
			w.value(p.key, "key", key.Addr().UnsafePointer(), wholePass)
			w.value(p.elem, "value", value.Addr().UnsafePointer(), in)
			s.End()
		}
		key.SetZero()
		value.SetZero()
	}
	s.End()
	w.giveBack(p, sorted)
}

// keyName's result lasts until its next call, and a name is written before any value within it.
func (w *walker) keyName(key reflect.Value) string {
	var digits []byte
	switch {
	case key.CanInt():
		digits = strconv.AppendInt(w.digits[:0], key.Int(), 10)
	case key.CanUint():
		digits = strconv.AppendUint(w.digits[:0], key.Uint(), 10)
	default:
		return key.String()
	}
	return unsafe.String(&digits[0], len(digits))
}

func (c *scratch) fill(m reflect.Value) {
	if n := m.Len(); !c.keys.IsValid() || c.keys.Len() < n {
		c.keys = reflect.MakeSlice(reflect.SliceOf(m.Type().Key()), 2*n, 2*n)
		c.values = reflect.MakeSlice(reflect.SliceOf(m.Type().Elem()), 2*n, 2*n)
	}
	c.order = c.order[:0]
	var entry reflect.MapIter
	for entry.Reset(m); len(c.order) < c.keys.Len() && entry.Next(); {
		i := len(c.order)
		c.keys.Index(i).SetIterKey(&entry)
		c.values.Index(i).SetIterValue(&entry)
		c.order = append(c.order, i)
	}
	slices.SortFunc(c.order, func(a, b int) int { return compareKeys(c.keys.Index(a), c.keys.Index(b)) })
}

func compareKeys(a, b reflect.Value) (order int) {
	switch kind := a.Kind(); {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case kind == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case kind == reflect.Bool:
		return cmp.Compare(strconv.FormatBool(a.Bool()), strconv.FormatBool(b.Bool()))
	case kind == reflect.Array:
		for i := 0; order == 0 && i < a.Len(); i++ {
			order = compareKeys(a.Index(i), b.Index(i))
		}
	default:
		for i := 0; order == 0 && i < a.NumField(); i++ {
			order = compareKeys(a.Field(i), b.Field(i))
		}
	}
	return order
}
