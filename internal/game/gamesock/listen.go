package gamesock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/wsxd/wsxd/internal/files/private"
)

const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// listener is a TCP or Unix listener.
type listener interface {
	net.Listener
	SetDeadline(time.Time) error
}

func listen(address string) (listener, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(address), ":")
	rest = strings.TrimPrefix(rest, "//")
	switch {
	case strings.EqualFold(scheme, "unix") && rest != "":
		return listenUnix(rest)
	case strings.EqualFold(scheme, "tcp"):
		return listenTCP(rest)
	default:
		return nil, errors.New("write it as unix:PATH or tcp:127.0.0.1:PORT")
	}
}

func loopbackEndpoint(address string) (netip.AddrPort, bool) {
	if host, port, _ := strings.Cut(address, ":"); strings.EqualFold(host, "localhost") {
		address = "127.0.0.1:" + port
	}
	endpoint, err := netip.ParseAddrPort(address)
	return endpoint, err == nil && endpoint.Addr().IsLoopback()
}

func listenTCP(address string) (listener, error) {
	endpoint, ok := loopbackEndpoint(address)
	if !ok {
		return nil, errors.New("TCP needs a loopback address and a port; write it as tcp:127.0.0.1:PORT")
	}
	return net.ListenTCP("tcp", net.TCPAddrFromAddrPort(endpoint))
}

func listenUnix(path string) (listener, error) {
	if strings.HasPrefix(path, "@") {
		return nil, errors.New("any user can reach an abstract socket; give the path of a file")
	}
	// The game may run in another folder.
	if absolute, err := filepath.Abs(path); err == nil && len(absolute) <= maxSocketPath {
		path = absolute
	}
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the path is too long: it has %d bytes, and this system's limit for a Unix socket is %d; "+
			"choose a shorter one, or tcp:127.0.0.1:PORT", len(path), maxSocketPath)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: makePrivate}
	socket, err := config.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	if err := private.Restrict(path); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket.(*net.UnixListener), nil
}

// removeStale removes the socket of a daemon that was killed, and nothing else.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return errors.New("a file that is not a socket is in the way; remove it, or choose another path")
	}
	probe, err := net.DialTimeout("unix", path, time.Second)
	if errors.Is(err, errConnectionRefused) {
		return os.Remove(path)
	}
	if err != nil {
		return fmt.Errorf("the socket may be in use (%w); choose another path", err)
	}
	probe.Close()
	return errors.New("it is in use: another daemon is already listening there; stop that one, or choose another path")
}
