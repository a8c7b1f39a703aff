package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// maxStateFile leaves room for the largest detail after indenting and saving as UTF-16.
const maxStateFile = 256 << 20

// inputFile is a state or a log that the user named.
type inputFile struct {
	path string
	raw  []byte
}

// readInput reads once, so that a pipe will do.
func readInput(path string) (inputFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return inputFile{}, err
	}
	defer file.Close()
	var content bytes.Buffer
	if info, err := file.Stat(); err == nil {
		content.Grow(int(min(info.Size(), maxStateFile)) + 2*bytes.MinRead)
	}
	switch size, err := content.ReadFrom(io.LimitReader(file, maxStateFile+1)); {
	case err != nil:
		return inputFile{}, err
	case size == 0:
		return inputFile{}, fmt.Errorf("%s is empty", path)
	case size > maxStateFile:
		return inputFile{}, fmt.Errorf("%s is too large: the limit is %d MiB", path, maxStateFile>>20)
	}
	return inputFile{path, content.Bytes()}, nil
}

func (f inputFile) text() []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), f.raw)
	return text
}

// checkLineEnds refuses a text that would be read as one line.
func checkLineEnds(path string, text []byte) error {
	if !bytes.Contains(text, []byte("\n")) && bytes.Contains(bytes.TrimSpace(text), []byte("\r")) {
		return fmt.Errorf("the lines of %s end in CR alone: save it with LF or CRLF", path)
	}
	return nil
}

func holdsNULs(text []byte) bool { return bytes.IndexByte(text, 0) >= 0 }

// isBinary is true of a file that is no text, or that reading as text would change.
func (f inputFile) isBinary(text []byte) bool {
	for _, c := range text {
		if c < '\a' || c > '\r' && c < ' ' && c != '\x1b' && c != '\x1a' { // logs hold colours, and DOS's end mark
			return true
		}
	}
	wide := bytes.HasPrefix(f.raw, []byte("\xff\xfe")) || bytes.HasPrefix(f.raw, []byte("\xfe\xff"))
	return wide && bytes.Contains(text, []byte("\uFFFD"))
}

const wideTextAdvice = "if it is wide text, save it as UTF-8"

// ignoreFlag is shared by the commands that compare text.
type ignoreFlag struct {
	Ignore []string `help:"In text, leave out the lines that match this regular expression. May be repeated." placeholder:"REGEX" sep:"none"`
}

func (f ignoreFlag) patterns() (ignore diff.Ignore, err error) {
	for _, text := range f.Ignore {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, fmt.Errorf("--ignore: %w", err)
		}
		ignore = append(ignore, pattern)
	}
	return ignore, nil
}
