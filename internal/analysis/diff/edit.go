package diff

// The search for a shortest edit script gives up beyond this many edits.
const editsMost = 256

// shortestEdit pairs a longest common subsequence by Myers's greedy algorithm,
// or returns nil if that would take more than linear time.
func shortestEdit(a, b []uint64) []int32 {
	budget := 3*(len(a)+len(b)) + 4096
	// reach[d][k] is how far into a one gets with k deletions among d edits.
	var reach [][]int
	for d := 0; d <= editsMost && budget > 0; d++ {
		row := make([]int, d+1)
		reach = append(reach, row)
		for k := range row {
			x, _ := editStart(reach, d, k)
			y, from := x-(2*k-d), x
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x, y = x+1, y+1
			}
			row[k] = x
			budget -= 1 + x - from
			if x == len(a) && y == len(b) {
				return editPairs(reach, k, len(a))
			}
		}
	}
	return nil
}

// editStart returns where the run of equal elements after edit d starts, and the path's k before that edit.
func editStart(reach [][]int, d, k int) (x, earlier int) {
	switch {
	case d == 0:
		return 0, 0
	case k == 0 || k < d && reach[d-1][k-1] < reach[d-1][k]:
		return reach[d-1][k], k
	}
	return reach[d-1][k-1] + 1, k - 1
}

func editPairs(reach [][]int, k, ours int) []int32 {
	partners := inOrder(ours, 0)
	for d := len(reach) - 1; d >= 0; d-- {
		start, earlier := editStart(reach, d, k)
		for x := start; x < reach[d][k]; x++ {
			partners[x] = int32(x - (2*k - d))
		}
		k = earlier
	}
	return partners
}

// FirstEdit says how two sequences part: the index of their first difference,
// and whether an element there is only in a (+1), only in b (-1) or changed (0).
// The index is -1 if they are equal.
func FirstEdit(a, b []string) (index, onlyIn int) {
	for index < len(a) && index < len(b) && a[index] == b[index] {
		index++
	}
	switch {
	case index == len(a) && index == len(b):
		return -1, 0
	case index == len(a):
		return index, -1
	case index == len(b):
		return index, +1
	}
	// An element that one side has more often than the other is the extra one.
	surplus := func(element string) (n int) {
		for _, x := range a[index:] {
			if x == element {
				n++
			}
		}
		for _, x := range b[index:] {
			if x == element {
				n--
			}
		}
		return n
	}
	extraInA, extraInB := surplus(a[index]) > 0, surplus(b[index]) < 0
	switch {
	case extraInA && extraInB && len(a) == len(b), !extraInA && !extraInB:
		return index, 0
	case extraInA && (!extraInB || len(a) > len(b)):
		return index, +1
	}
	return index, -1
}
