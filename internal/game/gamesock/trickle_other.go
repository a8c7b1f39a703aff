//go:build !linux

package gamesock

import "net"

func readTrickle(socket net.Conn, buffer []byte) (int, error) { return socket.Read(buffer) }
