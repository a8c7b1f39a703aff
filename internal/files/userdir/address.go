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

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
	PID                 int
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
	if strings.ContainsAny(address.Socket+address.Token+address.HTTP, "\r\n") {
		return errors.New("the address file cannot hold a socket or token with a line break")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("the address file %s is not a regular file", path)
	}
	return retain.Replace(path, fmt.Appendf(nil, "format=%s\nsocket=%s\ntoken=%s\nhttp=%s\npid=%d\n",
		addressFormat, address.Socket, address.Token, address.HTTP, address.PID))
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
		return Address{}, fmt.Errorf("not an address file of format %s (its format is %q)", addressFormat, format)
	}
	pid, _ := strconv.Atoi(values["pid"]) // only informative
	return Address{Socket: values["socket"], Token: values["token"], HTTP: values["http"], PID: pid}, nil
}

// RemoveAddress removes the file unless a later daemon has taken it over.
func RemoveAddress(path string, address Address) error {
	path, err := orAddressFile(path)
	if err != nil {
		return err
	}
	current, err := ReadAddress(path)
	if err == nil && current == address {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
