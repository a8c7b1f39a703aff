// Package bounded keeps lists from growing for ever.
package bounded

import "slices"

// Append appends, and drops the oldest beyond limit.
func Append[T any](list []T, item T, limit int) []T {
	return append(slices.Delete(list, 0, max(0, len(list)+1-limit)), item)
}
