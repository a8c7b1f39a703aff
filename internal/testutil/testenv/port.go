package testenv

import (
	"net"
	"testing"
)

// ReservePort returns a TCP port of 127.0.0.1 for a program that cannot pick its own, or that
// must come back on the same. Until release the system gives it to nobody who asks for any port.
func ReservePort(t testing.TB) (port int, release func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// An open connection keeps the port bound, yet lets a server with SO_REUSEADDR listen on it.
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	holder, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return listener.Addr().(*net.TCPAddr).Port, func() {
		client.Close()
		holder.Close()
	}
}
