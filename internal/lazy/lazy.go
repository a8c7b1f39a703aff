// Package lazy has package variables that the compiler works out, so that nothing runs for them at
// the start. Whatever does run then costs every command time and resident pages, the sidecar too.
package lazy

import (
	"regexp"
	"sync"
)

// Value is sync.OnceValue for a package variable.
type Value[T any] struct {
	Make func() T

	once sync.Once
	made T
}

// Get calls Make the first time.
func (v *Value[T]) Get() T {
	v.once.Do(func() { v.made = v.Make() })
	return v.made
}

// Pattern is a regular expression.
type Pattern struct {
	text string

	once     sync.Once
	compiled *regexp.Regexp
}

// Regexp is regexp.MustCompile for a package variable.
func Regexp(text string) *Pattern { return &Pattern{text: text} }

// Get compiles the expression the first time.
func (p *Pattern) Get() *regexp.Regexp {
	p.once.Do(func() { p.compiled = regexp.MustCompile(p.text) })
	return p.compiled
}

// Error is a sentinel that reads as what Make returns, and wraps that.
type Error struct{ Make func() error }

func (e *Error) Error() string { return e.Make().Error() }

func (e *Error) Unwrap() error { return e.Make() }
