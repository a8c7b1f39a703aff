// Package render turns typed findings into words, for a stated viewpoint.
package render

import (
	"fmt"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
)

// Where follows "differ" with the tick, or the window that holds the cause.
func Where(w model.Window) string {
	switch {
	case w.FromStart():
		return fmt.Sprintf("from their first common tick, %d", w.Tick)
	case w.Exact:
		return fmt.Sprintf("first at tick %d", w.Tick)
	case w.LastAgreedTick == nil:
		return fmt.Sprintf("at tick %d; the cause lies there or earlier", w.Tick)
	}
	return fmt.Sprintf("at tick %d; the cause lies after tick %d", w.Tick, *w.LastAgreedTick)
}

// during says when the cause ran.
func during(r *analysis.Report) string {
	switch {
	case r.Exact:
		return fmt.Sprintf("in tick %d", r.Tick)
	case r.LastAgreedTick != nil:
		return fmt.Sprintf("in ticks %d..%d", *r.LastAgreedTick+1, r.Tick)
	}
	return fmt.Sprintf("at or before tick %d", r.Tick)
}
