package userdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/files/private"
	"github.com/wsxd/wsxd/internal/files/retain"
)

const (
	addressFormat  = "1"
	maxAddressFile = 64 << 10
)

// Address tells a game that wsxd did not launch, and `wsxd status`, where the
// daemon is. Its file has one key=value a line.
type Address struct {
	Socket, Token, HTTP string
	// Fallback is loopback TCP beside a Unix socket.
	Fallback string
	PID      int
}

// AddressFile is $WSXD_ADDRESS_FILE, or "address" in the default folder.
func AddressFile() (string, error) {
	if path := os.Getenv("WSXD_ADDRESS_FILE"); path != "" {
		return path, nil
	}
	dir, err := Default()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "address"), nil
}

func orAddressFile(path string) (string, error) {
	if path == "" {
		return AddressFile()
	}
	return path, nil
}

// WriteAddress replaces the file in one step with one that only the user can
// read. An empty path means AddressFile.
func WriteAddress(path string, address Address) error {
	path, err := orAddressFile(path)
	if err != nil {
		return err
	}
	if strings.ContainsAny(address.Socket+address.Fallback+address.Token+address.HTTP, "\r\n") {
		return errors.New("the address file cannot hold a socket or token with a line break")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("the address file %s is not a regular file", path)
	}
	content := fmt.Appendf(nil, "format=%s\nsocket=%s\ntoken=%s\nhttp=%s\npid=%d\n",
		addressFormat, address.Socket, address.Token, address.HTTP, address.PID)
	if address.Fallback != "" {
		content = fmt.Appendf(content, "fallback=%s\n", address.Fallback)
	}
	// A game's launch waits for this, and no address outlives a power cut.
	err = outlastReaders(func() error { return retain.ReplaceUnsynced(path, content) })
	// A reader that keeps the file open mostly still lets it be written.
	if mayBeOpen(err) && private.Restrict(path) == nil {
		return os.WriteFile(path, content, 0o600)
	}
	return err
}

// outlastReaders repeats a change that failed because the file was open, for half a second.
func outlastReaders(change func() error) error {
	err := change()
	for tries := 0; mayBeOpen(err) && tries < 20; tries++ {
		time.Sleep(25 * time.Millisecond)
		err = change()
	}
	return err
}

// ReadAddress reads the file. Without a daemon the error is fs.ErrNotExist.
func ReadAddress(path string) (Address, error) {
	path, err := orAddressFile(path)
	if err != nil {
		return Address{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Address{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxAddressFile))
	if err != nil {
		return Address{}, err
	}
	address, err := parseAddress(content)
	if err != nil {
		return Address{}, fmt.Errorf("%s: %w", path, err)
	}
	return address, nil
}

func parseAddress(content []byte) (Address, error) {
	values := map[string]string{}
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	for line := range strings.Lines(string(content)) {
		key, value, _ := strings.Cut(line, "=")
		values[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
	}
	if format := values["format"]; format != addressFormat {
		return Address{}, fmt.Errorf("not an address file of format %s (its format is %q); starting wsxd writes it anew", addressFormat, format)
	}
	pid, _ := strconv.Atoi(values["pid"]) // only informative
	return Address{Socket: values["socket"], Fallback: values["fallback"], Token: values["token"], HTTP: values["http"], PID: pid}, nil
}

// RemoveAddress removes the file unless a later daemon has taken it over.
func RemoveAddress(path string, address Address) error {
	path, err := orAddressFile(path)
	if err != nil {
		return err
	}
	current, err := ReadAddress(path)
	if err == nil && current == address {
		err = outlastReaders(func() error { return os.Remove(path) })
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
