//go:build !linux

package gamesock

import "net"

func processOf(net.Conn) int { return 0 }
