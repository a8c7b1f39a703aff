package proto

const (
	// fnvBasis is Melange's: the standard offset basis with its last digit
	// missing. Go's hash/fnv therefore gives other values.
	fnvBasis = 1469598103934665603
	fnvPrime = 1099511628211
)

type fnv uint64

func (h fnv) text(s string) fnv {
	for i := range len(s) {
		h = (h ^ fnv(s[i])) * fnvPrime
	}
	return h
}

// integer feeds in the low size bytes of v, little-endian.
func (h fnv) integer(v uint64, size int) fnv {
	for range size {
		h = (h ^ fnv(byte(v))) * fnvPrime
		v >>= 8
	}
	return h
}

// FNV returns Melange's variant of the FNV-1a-64 hash of text.
func FNV(text string) uint64 { return uint64(fnv(fnvBasis).text(text)) }

// MatchKey returns WSX1's key for every match of a lobby. It is never 0.
func MatchKey(owner, lobby uint64) uint64 {
	return max(1, uint64(fnv(fnvBasis).integer(owner, 8).integer(lobby, 8)))
}

// ExtendedMatchKey returns the key that extended peers use for one match, from
// the lobby's MatchKey and the game's match id. It is never 0.
func ExtendedMatchKey(lobbyKey uint64, matchID string) uint64 {
	return max(1, uint64(fnv(fnvBasis).integer(lobbyKey, 8).text(matchID)))
}

// ContributorListHash returns WSX1's hash of the contributors' names and versions.
func ContributorListHash(list []Contributor) uint64 {
	h := fnv(fnvBasis)
	for _, c := range list {
		h = h.text(c.Name).integer(0, 1).integer(uint64(c.Version), 4)
	}
	return uint64(h)
}

// ExtendedListHash is ContributorListHash between extended peers: it also
// covers the periods above 1, and is the same when there are none.
func ExtendedListHash(list []Contributor) uint64 {
	h := fnv(ContributorListHash(list))
	for i, c := range list {
		if c.Every > 1 {
			h = h.integer(uint64(i), 1).integer(uint64(c.Every), 4)
		}
	}
	return uint64(h)
}

// FoldEngine returns the engine hash of the components.
func FoldEngine(components [NumComponents]uint64) uint64 {
	h := fnv(fnvBasis)
	for _, c := range components {
		h = h.integer(c, 8)
	}
	return uint64(h)
}

// FoldMods returns the mods hash of the contributors' hashes, which are in the
// list's order. Hashes that are 0 or missing are skipped; an empty list gives 0.
func FoldMods(list []Contributor, hashes []uint64) uint64 {
	if len(list) == 0 {
		return 0
	}
	h := fnv(fnvBasis)
	for i, hash := range hashes[:min(len(hashes), len(list))] {
		if hash != 0 {
			h = h.integer(FNV(list[i].Name), 8).integer(hash, 8)
		}
	}
	return uint64(h)
}
