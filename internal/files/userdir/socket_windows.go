package userdir

// DefaultSocket is loopback TCP on a free port, since few engines on Windows
// can open a Unix socket.
func DefaultSocket() (string, error) { return "tcp:127.0.0.1:0", nil }
