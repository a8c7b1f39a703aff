package main

// The linker lays packages out in the order of their first import, and this file's name sorts first.
// So what the sidecar runs lies together, and fewer pages are resident. BenchmarkDaemonStart shows it.
import (
	_ "github.com/alecthomas/kong"

	_ "github.com/wsxd/wsxd/lobby"
	_ "github.com/wsxd/wsxd/transport"

	_ "github.com/wsxd/wsxd/internal/daemon"
	_ "github.com/wsxd/wsxd/internal/game/launch"
)
