package wsr

import (
	"io"
	"iter"

	"github.com/wsxd/wsxd/internal/model"
)

// States yields each state and watch up to any damage, in the file's order. A tick may come
// more than once. A moment lasts until the next.
func States(src io.Reader) iter.Seq2[model.Moment, error] {
	return func(yield func(model.Moment, error) bool) {
		s, err := newScanner(src)
		if err != nil {
			yield(model.Moment{}, err)
			return
		}
		var reader stateReader
		wanted := true
		readState := func(stored *storedState) error {
			if !wanted {
				return nil
			}
			reader.take(stored)
			text, err := reader.rebuild(stored)
			if err == nil {
				detail, watch, _ := text.JSON() // a record that the game wrote badly is no state
				wanted = yield(model.Moment{Tick: stored.tick, Detail: detail, Watch: watch}, nil)
			}
			return err
		}
		for wanted && s.next() {
			switch s.tag {
			case tagStates:
				s.eachState(readState)
			case tagDetail:
				if d, ok := s.detail(); ok {
					wanted = yield(model.Moment{Tick: d.Tick, Detail: d.State}, nil)
				}
			}
		}
	}
}
