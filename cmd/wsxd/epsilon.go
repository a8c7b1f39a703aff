package main

import (
	"errors"
	"math"
)

// epsilon is the distance below which two floats are called drift.
type epsilon float64

// Validate is called by kong.
func (e epsilon) Validate() error {
	if !(e >= 0) || math.IsInf(float64(e), 0) {
		return errors.New("must be a finite number, zero or more")
	}
	return nil
}
