package client

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const maxAddressFile = 8 << 10

// findDaemon returns an empty address when nothing names a daemon. The fallback
// is for a sandbox that hides the address.
func findDaemon(options Options) (address, fallback, token string) {
	if options.Address != "" {
		return options.Address, "", options.Token
	}
	if address = os.Getenv("WSXD_SOCKET"); address != "" {
		return address, os.Getenv("WSXD_SOCKET_FALLBACK"), os.Getenv("WSXD_SOCKET_TOKEN")
	}
	file, err := os.Open(addressFile())
	if err != nil {
		return "", "", ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxAddressFile)) // an unreadable file names no daemon
	return parseAddressFile(string(text))
}

func parseAddressFile(text string) (address, fallback, token string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		switch key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "="); key {
		case "socket":
			address = value
		case "fallback":
			fallback = value
		case "token":
			token = value
		}
	}
	return address, fallback, token
}

func addressFile() string {
	if path := os.Getenv("WSXD_ADDRESS_FILE"); path != "" {
		return path
	}
	base, below := os.Getenv("HOME"), ".local/share"
	switch xdg := os.Getenv("XDG_DATA_HOME"); {
	case runtime.GOOS == "windows":
		base, below = os.Getenv("LOCALAPPDATA"), ""
	case runtime.GOOS == "darwin":
		below = "Library/Application Support"
	case filepath.IsAbs(xdg):
		base, below = xdg, ""
	}
	if base == "" {
		return ""
	}
	return filepath.Join(base, below, "wsxd", "address")
}

// parseAddress takes loopback only, so that neither a name lookup nor a typing
// mistake can send the token and the game's state elsewhere.
func parseAddress(address string) (network, target string, err error) {
	network, target, _ = strings.Cut(address, ":")
	switch network = strings.ToLower(network); network {
	case "unix":
		if target != "" {
			return network, target, nil
		}
	case "tcp":
		port, err := netip.ParseAddrPort(strings.Replace(strings.ToLower(target), "localhost:", "127.0.0.1:", 1))
		if err == nil && port.Addr().IsLoopback() {
			return network, port.String(), nil
		}
	}
	return "", "", fmt.Errorf("the daemon's address %q is neither unix:PATH nor tcp:127.0.0.1:PORT", address)
}
