package replay

import (
	"slices"
	"sync"
)

// logTail keeps the end of the game's output.
type logTail struct {
	mu   sync.Mutex
	text []byte
}

func (l *logTail) Write(lines []byte) (int, error) {
	const kept = 256 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text = append(l.text, lines...); len(l.text) > 2*kept {
		// Half a line may hold half a name, which redaction would miss.
		end := l.text[len(l.text)-kept:]
		if cut := slices.Index(end, '\n'); cut >= 0 {
			l.text = slices.Clone(end[cut+1:])
		} else {
			l.text = nil
		}
	}
	return len(lines), nil
}

func (l *logTail) snapshot() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.text)
}
