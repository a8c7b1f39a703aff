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
