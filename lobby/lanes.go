package lobby

import "encoding/json"

// lane holds what waits for a link on one member's behalf. Lanes take
// turns, so a member with much to send or to get holds up no other.
type lane struct {
	messages []json.RawMessage
	bytes    int
	inLine   bool
	// overrun means that messages were dropped, so the member must get no later ones.
	overrun bool
}

func (l *lane) clear() { l.messages, l.bytes = nil, 0 }

// lanes are those that wait for a turn.
type lanes []*lane

func (line *lanes) add(l *lane, message []byte) {
	l.messages, l.bytes = append(l.messages, message), l.bytes+len(message)
	if !l.inLine {
		*line, l.inLine = append(*line, l), true
	}
}

func (line *lanes) take(bytes int) (taken []json.RawMessage) {
	for len(*line) > 0 && bytes > 0 {
		l := (*line)[0]
		*line = (*line)[1:]
		if len(l.messages) > 0 {
			next := l.messages[0]
			taken, bytes = append(taken, next), bytes-len(next)
			l.messages, l.bytes = l.messages[1:], l.bytes-len(next)
		}
		if l.inLine = len(l.messages) > 0; l.inLine {
			*line = append(*line, l)
		} else {
			l.clear()
		}
	}
	return taken
}
