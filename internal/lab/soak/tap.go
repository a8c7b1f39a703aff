package soak

import (
	"bufio"
	"io"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	maxLine      = 24 << 20
	drainTimeout = 10 * time.Second
)

// tap stands between a user's game and its daemon for one match, so that the
// game need know nothing of the soak. Its editor changes the game's lines.
type tap struct {
	address  string
	daemon   string
	listener net.Listener
	stopped  chan struct{}

	mu     sync.Mutex
	editor editor
	game   net.Conn // nil between connections
	closed bool
}

func startTap(address, daemon string, p *plan, faulty bool) (*tap, error) {
	network, where, _ := strings.Cut(address, ":")
	listener, err := net.Listen(network, where)
	if err != nil {
		return nil, err
	}
	t := &tap{
		address: network + ":" + listener.Addr().String(), daemon: daemon, listener: listener,
		stopped: make(chan struct{}), editor: editor{plan: p, faulty: faulty},
	}
	go t.accept()
	return t, nil
}

func (t *tap) accept() {
	defer close(t.stopped)
	for {
		game, err := t.listener.Accept()
		if err != nil {
			return
		}
		if t.setGame(game) {
			t.serve(game)
		}
		game.Close()
		t.setGame(nil)
	}
}

func (t *tap) setGame(game net.Conn) (open bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.game = game
	return !t.closed
}

// serve passes the end of either side on, as a direct connection would.
func (t *tap) serve(game net.Conn) {
	network, where, _ := strings.Cut(t.daemon, ":")
	daemon, err := net.Dial(network, where)
	if err != nil {
		return
	}
	defer daemon.Close()
	var replies sync.WaitGroup
	replies.Go(func() {
		_, _ = io.Copy(game, daemon)
		_, _ = io.Copy(io.Discard, daemon) // a game that has exited may have left lines to read
		closeWrite(game)
	})
	lines := bufio.NewScanner(game)
	lines.Buffer(nil, maxLine)
	for err == nil && lines.Scan() {
		t.mu.Lock()
		edited := t.editor.edit(lines.Bytes())
		t.mu.Unlock()
		_, err = daemon.Write(edited)
	}
	closeWrite(daemon)
	deadline := time.Now().Add(drainTimeout)
	_, _ = game.SetDeadline(deadline), daemon.SetDeadline(deadline) // these fail only on a closed connection
	replies.Wait()
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // the other side may be gone
	}
}

// drain waits for the lines of a game that has exited, and reports whether it had sent a tick.
func (t *tap) drain() bool {
	const acceptTimeout = time.Second
	for started := time.Now(); ; time.Sleep(pollInterval / 10) {
		t.mu.Lock()
		idle, played := t.game == nil, t.editor.finals > 0
		t.mu.Unlock()
		if waited := time.Since(started); idle && (played || waited > acceptTimeout) || waited > drainTimeout {
			return played
		}
	}
}

// seen returns the editor's counts so far.
func (t *tap) seen() editor {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.editor
}

func (t *tap) close() {
	if t == nil {
		return
	}
	t.listener.Close()
	t.mu.Lock()
	if t.closed = true; t.game != nil {
		t.game.Close()
	}
	t.mu.Unlock()
	<-t.stopped
}
