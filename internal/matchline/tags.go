package matchline

import (
	"crypto/sha256"
	"encoding/binary"
)

// Match is what the members of a match agree on. Other matches may have the same.
type Match struct {
	LobbyKey uint64
	ID       string
}

// Member is one start of a daemon in one lobby. It plays a Match once at most, since a
// daemon refuses an id that it has had, and its peers of every release are told both numbers.
type Member struct {
	ID uint64
	// Instance is random. It also keeps a hub from trying out the names of matches and lobbies.
	Instance uint32
}

// Seat is the tag that a member gives itself, and that all who heard it in the match give it.
func (m Match) Seat(member Member) Tag { return m.tag(member) }

// Pair is the tag of two members of a lobby that could not exchange. Neither knows whether the
// other played the match, so it must be one that nobody else can make: a Seat for a
// member that sat idle would join every match of this id that was played beside it.
func (m Match) Pair(a, b Member) Tag {
	if a.ID > b.ID {
		a, b = b, a
	}
	return m.tag(a, b)
}

func (m Match) tag(members ...Member) Tag {
	text := binary.LittleEndian.AppendUint64(append([]byte("wsxd match 1\x00"), byte(len(members))), m.LobbyKey)
	for _, member := range members {
		text = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(text, member.ID), member.Instance)
	}
	sum := sha256.Sum256(append(text, m.ID...))
	return Tag(binary.BigEndian.Uint64(sum[:]))
}
