package diff

import "slices"

// likenessBytes bounds what is read of a line to tell how like another it is.
const likenessBytes = 256

// pairLines pairs equal lines in order, and then those between by likeness. Dumps repeat
// most of their lines, so those that each side has once, such as an entity's id, come first.
func pairLines(a, b *lineList) []int32 {
	partners := shortestEdit(a.hashes, b.hashes)
	if partners == nil {
		partners = pairUnique(a.hashes, b.hashes)
		for g := range gapsOf(partners, len(b.hashes)) {
			pairWithin(partners[g.i:g.ourEnd], a.hashes[g.i:g.ourEnd], b.hashes[g.j:g.theirEnd], g.j)
		}
	}
	pairGapsBy(partners, len(b.hashes), func(i, j int32) float64 {
		x, y := a.line(i, likenessBytes), b.line(j, likenessBytes)
		start := commonPrefix(x, y)
		return float64(start+commonSuffix(x[start:], y[start:])) / float64(max(len(x), len(y), 1))
	})
	return partners
}

// pairWithin pairs the equal lines of one gap, whose other side starts at offset.
func pairWithin(partners []int32, a, b []uint64, offset int32) {
	for i, j := range shortestEdit(a, b) {
		if j != unpaired {
			partners[i] = offset + j
		}
	}
}

// pairUnique pairs the longest ordered chain of hashes that each side has once.
func pairUnique(a, b []uint64) []int32 {
	candidates, _ := pairEqual(a, b)
	repeatedInA, repeatedInB := repeated(a), repeated(b)
	// ends[n] is the last of the best chain of n+1 pairs so far, and before leads back along it.
	var ends []int32
	before := make([]int32, len(a))
	for i, j := range candidates {
		if j == unpaired || repeatedInA[i] || repeatedInB[j] {
			continue
		}
		n := len(ends)
		if n > 0 && candidates[ends[n-1]] > j {
			n, _ = slices.BinarySearchFunc(ends, j, func(end, j int32) int { return int(candidates[end] - j) })
			ends[n] = int32(i)
		} else {
			ends = append(ends, int32(i))
		}
		if before[i] = unpaired; n > 0 {
			before[i] = ends[n-1]
		}
	}
	partners := inOrder(len(a), 0)
	if len(ends) > 0 {
		for i := ends[len(ends)-1]; i != unpaired; i = before[i] {
			partners[i] = candidates[i]
		}
	}
	return partners
}

func repeated(hashes []uint64) []bool {
	table, again := hashTable{hashes: hashes, slots: make([]int32, 16)}, make([]bool, len(hashes))
	for i, hash := range hashes {
		if slot := table.claim(hash); *slot == 0 {
			*slot = int32(i) + 1
		} else {
			again[i], again[*slot-1] = true, true
		}
	}
	return again
}

func commonSuffix(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
