package gamesock

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wsxd/wsxd/internal/files/userdir"
)

const (
	// maxStrangers bounds each socket's connections that have not said hello. The
	// oldest gives way, so silent ones cannot lock the game out.
	maxStrangers = 32
	// maxGames bounds the connected game and those that wait for it to finish.
	maxGames = 8

	anyPort = "127.0.0.1:0"

	acceptPause  = 20 * time.Millisecond
	shutdownTime = 500 * time.Millisecond
)

// Config describes the socket.
type Config struct {
	// Address is "unix:PATH" or "tcp:127.0.0.1:PORT", where port 0 picks a free
	// one. Empty means userdir.DefaultSocket.
	Address string
	Web     Web
	// Token is demanded in hello on TCP and the WebSocket, and generated if empty. A Unix socket
	// is guarded by its file's mode and ignores it.
	Token string
	// Version and Keys go into welcome.
	Version string
	Keys    map[string]string
	// Refused, if set, hears why a connection was turned away. It is called
	// from the server's goroutines.
	Refused func(reason string)
	// Games, if set, is how many are served side by side. Otherwise they take turns.
	Games int
	// Instances opens so many further sockets, which tell launched games apart on every system.
	Instances int
}

// Batch is some consecutive messages of one connection, all the receiver's to keep.
type Batch struct {
	Conn     *Conn
	Messages []Message
}

// Server accepts games and reads their lines.
type Server struct {
	config Config
	// doors holds the configured socket and then, beside a Unix socket, one on TCP; and so for each instance; then the WebSocket's.
	doors   []*door
	batches chan Batch
	stopped chan struct{}
	stop    func() error
	workers sync.WaitGroup

	mu        sync.Mutex
	conns     map[*Conn]bool
	strangers []*Conn
	// games holds the connected games, then those that wait for their turn.
	games []*Conn
}

// door is one listening socket.
type door struct {
	listener
	instance int
	// web is set on a WebSocket's.
	web *webGate
	// drains are called once its backlog has been read. The server's lock guards them.
	drains []func()
}

func (d *door) address() string { return d.Addr().Network() + ":" + d.Addr().String() }

// Listen opens the socket and starts to serve it.
func Listen(config Config) (*Server, error) {
	var err error
	if config.Address == "" {
		if config.Address, err = userdir.DefaultSocket(); err != nil {
			return nil, err
		}
	}
	doors, err := openDoors(config.Address, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open the game's socket %s: %w", config.Address, err)
	}
	if doors, err = addInstanceDoors(doors, config.Instances); err != nil {
		return nil, err
	}
	if config.Token == "" {
		config.Token = rand.Text()
	}
	if doors, err = addWebDoors(doors, &config); err != nil {
		return nil, err
	}
	s := &Server{config: config, doors: doors, batches: make(chan Batch), stopped: make(chan struct{}), conns: map[*Conn]bool{}}
	s.stop = sync.OnceValue(s.shutDown)
	for _, d := range doors {
		s.workers.Go(func() { s.accept(d) })
	}
	return s, nil
}

func openDoors(address string, instance int) ([]*door, error) {
	socket, err := listen(address)
	if err != nil {
		return nil, err
	}
	doors := []*door{{listener: socket, instance: instance}}
	if socket.Addr().Network() == "unix" {
		// A machine without loopback still has the Unix socket.
		if fallback, err := listenTCP(anyPort); err == nil {
			doors = append(doors, &door{listener: fallback, instance: instance})
		}
	}
	return doors, nil
}

func closeDoors(doors []*door) (err error) {
	for _, d := range doors {
		err = errors.Join(err, d.Close())
	}
	return err
}

// Address is the value of WSXD_SOCKET, with the real port.
func (s *Server) Address() string { return s.doors[0].address() }

// Fallback is the value of WSXD_SOCKET_FALLBACK: loopback TCP for a game whose
// sandbox hides the Unix socket. It is empty if Address is on TCP.
func (s *Server) Fallback() string {
	_, fallback := s.Instance(0)
	return fallback
}

// Token is the value of WSXD_SOCKET_TOKEN.
func (s *Server) Token() string { return s.config.Token }

// Batches delivers each connection's messages from Hello to Closed, and only
// then the next one's; under Config.Games, connections take turns by the batch. The server
// reads one batch ahead of the receiver and no further. The channel is never closed.
func (s *Server) Batches() <-chan Batch { return s.batches }

// Drained returns a channel that closes once all connections made before the
// call, accepted yet or not, have been read to their end and received.
func (s *Server) Drained() <-chan struct{} {
	drained := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	var left atomic.Int32
	left.Store(int32(len(s.doors)))
	for _, d := range s.doors {
		d.drains = append(d.drains, func() {
			if left.Add(-1) == 0 {
				close(drained)
			}
		})
		_ = d.SetDeadline(time.Now()) // wakes accept; fails only after Close
	}
	return drained
}

// Close gives queued replies a moment, drops all connections, removes the
// socket's file and waits for the server's goroutines.
func (s *Server) Close() error { return s.stop() }

func (s *Server) shutDown() error {
	err := closeDoors(s.doors)
	s.mu.Lock()
	close(s.stopped)
	for conn := range s.conns {
		conn.closeWithin(shutdownTime)
	}
	s.mu.Unlock()
	s.workers.Wait()
	return err
}

func (s *Server) accept(d *door) {
	for {
		socket, err := d.Accept()
		switch {
		case err == nil:
			s.admit(socket, d)
		case errors.Is(err, net.ErrClosed):
			return
		case errors.Is(err, os.ErrDeadlineExceeded):
			s.drain(d)
		default: // out of descriptors, say
			time.Sleep(acceptPause)
		}
	}
}

// drain empties a door's backlog, then answers the callers of Drained.
func (s *Server) drain(d *door) {
	s.mu.Lock()
	drains := d.drains
	d.drains = nil
	s.mu.Unlock()

	// Twice, since on a busy machine a deadline can pass before Accept has looked.
	for empty, tries := 0, 0; empty < 2 && tries < maxStrangers+s.config.Games; tries++ {
		_ = d.SetDeadline(time.Now().Add(acceptPause))
		if socket, err := d.Accept(); err == nil {
			s.admit(socket, d)
		} else {
			empty++
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(d.drains) == 0 {
		_ = d.SetDeadline(time.Time{})
	}
	conns, strangers := slices.Collect(maps.Keys(s.conns)), slices.Clone(s.strangers)
	s.workers.Go(func() {
		s.awaitEnd(conns, strangers)
		for _, drained := range drains {
			drained()
		}
	})
}

// awaitEnd does not wait long for connections that stay without a hello.
func (s *Server) awaitEnd(conns, strangers []*Conn) {
	deadline := time.Now().Add(shutdownTime)
	for _, conn := range conns {
		if slices.Contains(strangers, conn) {
			select {
			case <-conn.read:
			case <-time.After(time.Until(deadline)):
			}
			if s.isStranger(conn) {
				continue
			}
		}
		<-conn.read
	}
}

func (s *Server) isStranger(conn *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.strangers, conn)
}

func (s *Server) admit(socket net.Conn, at *door) {
	if at.web != nil {
		socket = &webConn{Conn: socket, gate: at.web}
	}
	conn := newConn(socket)
	conn.instance = at.instance
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.stopped:
		socket.Close()
		return
	default:
	}
	// Any local user reaches the TCP socket, and any site the WebSocket. They must push nobody off another.
	rivals := slices.DeleteFunc(slices.Clone(s.strangers), func(other *Conn) bool {
		return reflect.TypeOf(other.socket) != reflect.TypeOf(socket)
	})
	if len(rivals) == maxStrangers+s.config.Games {
		rivals[0].closeWithin(0)
		s.strangers = without(s.strangers, rivals[0])
	}
	s.conns[conn] = true
	s.strangers = append(s.strangers, conn)
	s.workers.Go(func() { s.serve(conn) })
	s.workers.Go(func() {
		conn.writeReplies()
		conn.hangUp()
		<-conn.read
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, conn)
	})
}

func without(conns []*Conn, conn *Conn) []*Conn {
	return slices.DeleteFunc(conns, func(other *Conn) bool { return other == conn })
}
