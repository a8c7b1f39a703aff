package gamesock

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
)

const (
	// maxRequest has room for the cookies that all servers on localhost have set.
	maxRequest  = 256 << 10
	requestTime = 10 * time.Second
)

var errBinaryFrame = errors.New("a page sent a binary frame; send the lines as text")

// webConn makes a WebSocket's text frames a stream of lines. The first Read does the handshake, so
// a connection is under the server's limits from its first byte. Frames are never held whole.
type webConn struct {
	// Conn is the TCP connection, whose deadlines and Close serve the frames too.
	net.Conn
	gate *webGate
	// frames is set by the first Read, before which nothing is written.
	frames  *websocket.Conn
	frame   io.Reader
	midLine bool
	err     error
	// refusal is for the closing frame.
	refusal error
}

func (c *webConn) Read(buffer []byte) (n int, err error) {
	if c.frames == nil && c.err == nil {
		c.err = c.shakeHands()
	}
	for n == 0 && c.err == nil && len(buffer) > 0 {
		n, c.err = c.readFrame(buffer)
	}
	if n > 0 {
		return n, nil
	}
	if websocket.CloseStatus(c.err) != -1 || errors.Is(c.err, io.ErrUnexpectedEOF) {
		return 0, io.EOF
	}
	return 0, c.err
}

// readFrame takes the end of a frame for the end of a line.
func (c *webConn) readFrame(buffer []byte) (int, error) {
	if c.frame == nil && c.midLine {
		c.midLine = false
		return copy(buffer, "\n"), nil
	}
	if c.frame == nil {
		kind, frame, err := c.frames.Reader(context.Background())
		if err != nil {
			return 0, err
		}
		if kind != websocket.MessageText {
			c.refuse(errBinaryFrame)
			return 0, errBinaryFrame
		}
		c.frame = frame
	}
	n, err := c.frame.Read(buffer)
	if n > 0 {
		c.midLine = buffer[n-1] != '\n'
	}
	if err == io.EOF {
		c.frame, err = nil, nil
	}
	return n, err
}

// Write sends whole lines as one frame.
func (c *webConn) Write(lines []byte) (int, error) {
	if err := c.frames.Write(context.Background(), websocket.MessageText, lines); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// CloseWrite sends the closing frame, once reading has ended.
func (c *webConn) CloseWrite() error {
	_ = c.SetReadDeadline(time.Now().Add(hangUpTime))
	switch {
	case c.frames == nil:
		return nil
	case c.refusal == nil:
		return c.frames.Close(websocket.StatusNormalClosure, "")
	}
	const longestReason = 123
	reason := c.refusal.Error()
	return c.frames.Close(websocket.StatusPolicyViolation, strings.ToValidUTF8(reason[:min(len(reason), longestReason)], ""))
}

func (c *webConn) refuse(reason error) {
	c.refusal = reason
	c.gate.tell(reason.Error())
}

func (c *webConn) shakeHands() error {
	_ = c.SetReadDeadline(time.Now().Add(requestTime)) // fails only when closed
	limited := &io.LimitedReader{R: c.Conn, N: maxRequest}
	in := bufio.NewReader(limited)
	request, err := http.ReadRequest(in)
	if err != nil {
		if limited.N < maxRequest {
			c.refuse(errors.New("what came to --web-socket was not a WebSocket's request; connect to ws://127.0.0.1:PORT/, without TLS"))
		}
		return err
	}
	_ = c.SetReadDeadline(time.Time{})
	limited.N = math.MaxInt64

	answer := &handshake{conn: c.Conn, in: in, header: http.Header{"Connection": {"close"}}}
	refusal := c.gate.check(request.Host, request.Header.Values("Origin"))
	if refusal != nil {
		c.refuse(refusal)
		// A browser hides this answer from the page. Only one that has the token may learn what listens here.
		if !sameToken(request.URL.Query().Get("token"), c.gate.token) {
			http.Error(answer, refusal.Error(), http.StatusForbidden)
			return refusal
		}
	}
	if c.frames, err = websocket.Accept(answer, request, &websocket.AcceptOptions{InsecureSkipVerify: true}); err != nil { // the origin is checked above
		return err
	}
	c.frames.SetReadLimit(-1) // lines have theirs
	if refusal != nil {
		line, _ := encode(Error{Message: refusal.Error()})
		_, _ = c.Write(line) // the closing frame says it too
	}
	return refusal
}

// handshake answers one request on a connection that no http.Server owns.
type handshake struct {
	conn   net.Conn
	in     *bufio.Reader
	header http.Header
}

func (h *handshake) Header() http.Header            { return h.header }
func (h *handshake) Write(body []byte) (int, error) { return h.conn.Write(body) }

func (h *handshake) WriteHeader(status int) {
	out := bufio.NewWriter(h.conn)
	fmt.Fprintf(out, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = h.header.Write(out)
	_, _ = out.WriteString("\r\n")
	_ = out.Flush() // the next read fails too
}

func (h *handshake) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return h.conn, bufio.NewReadWriter(h.in, bufio.NewWriter(h.conn)), nil
}
