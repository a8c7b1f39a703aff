package gamesock

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// A Batch ends with the line that reaches one of these limits.
const (
	MaxBatchMessages = 512
	MaxBatchBytes    = 256 << 10
)

const (
	// A second game is refused once the first was seen turnLooks times to be
	// connected with nothing left to read, or at longestTurnWait.
	turnLookEvery   = 25 * time.Millisecond
	turnLooks       = 20
	longestTurnWait = 30 * time.Second
)

var (
	errHelloFirst  = fmt.Errorf(`the line was ignored, since hello must come first; send {"type":"hello","protocol":%d,"game":"NAME"}`, Protocol)
	errSecondHello = errors.New("this connection has already said hello; send it once")
	errToken       = errors.New(`the token is missing or wrong; put the value of WSXD_SOCKET_TOKEN, or of token in the address file, in hello's "token"`)
	errPageToken   = errors.New(`a page's token is missing or wrong; put the one from the URL that wsxd printed in hello's "token"`)
	errSecondGame  = errors.New("another game is already connected, and a daemon serves one at a time; close that game, or compare the games of one machine with wsxd dev")
)

// session is the reading of one connection.
type session struct {
	server *Server
	conn   *Conn
	lines  *lineReader
	parser parser
}

func (s *Server) serve(conn *Conn) {
	defer close(conn.read)
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.strangers, s.games = without(s.strangers, conn), without(s.games, conn)
	}()
	game := session{server: s, conn: conn, lines: newLineReader(&source{Conn: conn})}
	hello, err := game.awaitHello()
	if hello == nil && err == nil {
		conn.Close()
		return
	}
	if err == nil && s.config.Games > 0 {
		err = s.joinOthers(conn, hello.Process)
	} else if err == nil {
		err = s.awaitTurn(conn)
	}
	if err != nil {
		game.refuse(err)
		return
	}
	conn.Send(welcome{Protocol: Protocol, Version: s.config.Version, Keys: s.config.Keys})
	began := time.Now()
	game.parser.stream = newStream(func() time.Duration { return time.Since(began) }, func() { conn.Send(wantWhole{}) })
	game.relay(hello)
}

// awaitHello returns neither a hello nor an error if the connection ends first.
func (g *session) awaitHello() (*Hello, error) {
	for {
		in, readErr := g.lines.next(maxHelloLine)
		var last Message
		if messages := g.parser.parse(nil, in); len(messages) > 0 {
			last = messages[len(messages)-1]
		}
		switch message := last.(type) {
		case nil:
		case *Hello:
			if err := g.checkToken(message.token); err != nil {
				return nil, err
			}
			message.token, message.Process = "", processOf(g.conn.socket)
			return message, nil
		case *BadLine:
			if message.Type == "hello" {
				return nil, message.Err
			}
			g.conn.Reject(in.number, fmt.Errorf("%w; and hello must come first", message.Err))
		default:
			g.conn.Reject(in.number, errHelloFirst)
		}
		if readErr != nil {
			return nil, nil
		}
	}
}

func (g *session) checkToken(token string) error {
	if _, private := g.conn.socket.(*net.UnixConn); private || sameToken(token, g.server.config.Token) {
		return nil
	}
	if _, page := g.conn.socket.(*webConn); page {
		return errPageToken
	}
	return errToken
}

// sameToken compares digests, so that the time taken does not even tell the token's length.
func sameToken(token, ours string) bool {
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(ours))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// awaitTurn lets a game in as soon as the one before it is read to its end,
// which for a game that has just reconnected may take a moment.
func (s *Server) awaitTurn(conn *Conn) error {
	s.mu.Lock()
	full := len(s.games) == maxGames
	if !full {
		s.strangers, s.games = without(s.strangers, conn), append(s.games, conn)
	}
	s.mu.Unlock()

	deadline := time.Now().Add(longestTurnWait)
	for looks := 0; !full && looks < turnLooks && time.Now().Before(deadline); {
		s.mu.Lock()
		current := s.games[0]
		s.mu.Unlock()
		if current == conn {
			return nil
		}
		select {
		case <-current.read:
			looks = 0
		case <-time.After(turnLookEvery):
			if current.waiting.Load() {
				looks++
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.games = without(s.games, conn)
	return errSecondGame
}

func (g *session) refuse(reason error) {
	if page, ok := g.conn.socket.(*webConn); ok {
		page.refuse(reason)
	} else if refused := g.server.config.Refused; refused != nil {
		refused(reason.Error())
	}
	g.conn.Reject(g.lines.count, reason)
	g.conn.Close()
}

// relay hands over messages until the input ends. A batch leaves as soon as
// reading on would mean waiting.
func (g *session) relay(hello *Hello) {
	messages, size := []Message{hello}, 0
	for {
		if len(messages) >= MaxBatchMessages || size >= MaxBatchBytes || len(messages) > 0 && !g.lines.ready() {
			if !g.deliver(messages) {
				return
			}
			messages, size = make([]Message, 0, len(messages)), 0
		}
		in, err := g.lines.next(MaxLine)
		size += len(in.text)
		before := len(messages)
		if messages = g.parser.parse(messages, in); len(messages) > before {
			switch messages[len(messages)-1].(type) {
			case *Hello:
				messages[len(messages)-1] = g.parser.badLine(errSecondHello)
			case *Closed: // by bye
				g.deliver(messages)
				return
			}
		}
		size += g.parser.streamed.state.Size()
		if err != nil {
			// A game that exits with replies unread resets the connection.
			if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, errConnectionReset) {
				err = nil
			}
			g.deliver(append(messages, &Closed{Origin{g.lines.count}, err}))
			return
		}
	}
}

func (g *session) deliver(messages []Message) bool {
	g.conn.sitOutPause()
	select {
	case g.server.batches <- Batch{g.conn, messages}:
		return true
	case <-g.server.stopped:
		return false
	}
}
