package rules

import "github.com/wsxd/wsxd/internal/model"

// Passes reports whether runs in which no difference was found may be said to
// agree. What a comparison did not cover cannot pass.
func Passes(c model.Coverage) bool {
	return c.Compared > 0 && c.Lost == 0 && !c.Cut && c.LostBy == ""
}
