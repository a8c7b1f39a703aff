package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxConfigBytes = 1 << 20
	configFormat   = "1"
	formatKey      = "format"
	// strayByte stands for bytes that are not UTF-8. It is a noncharacter, since a sound file may hold U+FFFD.
	strayByte = "\ufdd0"
)

// configFile gives flags their values from a TOML file. A top-level key serves
// every command that has the flag, and a table such as [hub] serves one.
// The command line and the environment both win over it.
type configFile struct {
	// values is keyed by table ("" for the top level), then by flag; both folded.
	values map[string]map[string][]string
}

// foldKey makes hub-token, hub_token and HubToken one key.
func foldKey(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key))
}

func readConfig(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if len(text) > maxConfigBytes {
		return "", fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	// The parser refuses a stray byte even in a comment, where it does no harm.
	return strings.ToValidUTF8(string(text), strayByte), err
}

func loadConfig(path string, app *kong.Node) (*configFile, error) {
	path, _ = expandPath(path) // What stays unexpanded shows in the error below.
	text, err := readConfig(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	config, err := parseConfig(text, app)
	if err != nil {
		return nil, fmt.Errorf("config file %s: %w", path, err)
	}
	return config, nil
}

func parseConfig(text string, app *kong.Node) (*configFile, error) {
	document, err := parseTOML(text)
	if err != nil {
		return nil, err
	}
	config, err := newConfigFile(document, app)
	if sidecarOnly := len(app.Children) == 1; err == nil || !sidecarOnly {
		return config, err
	}
	// The sidecar's parser does not know the other commands' keys.
	whole, err := newParser(new(cli))
	if err != nil {
		return nil, err
	}
	return newConfigFile(document, whole.Model.Node)
}

func newConfigFile(document map[string]any, app *kong.Node) (*configFile, error) {
	config := &configFile{values: map[string]map[string][]string{}}
	return config, config.addTable("", document, app)
}

var tidier = strings.NewReplacer("\u00a0", " ", "\r\n", "\n", "\r", "\n")

// parseTOML returns a map: the keys are the flags of all commands, so no struct can describe them.
func parseTOML(text string) (document map[string]any, err error) {
	if toml.Unmarshal([]byte(text), &document) == nil {
		return document, nil
	}
	// Only a file that fails is tidied, since a valid one may mean its no-break spaces.
	text, document = tidier.Replace(text), nil
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		return nil, explainTOML(err, text)
	}
	return document, nil
}

// explainTOML leaves out the parser's excerpt, which could show a secret.
func explainTOML(err error, text string) error {
	var at *toml.DecodeError
	if !errors.As(err, &at) {
		return err
	}
	line, column := at.Position()
	if lines := strings.Split(text, "\n"); line <= len(lines) && strings.ContainsAny(lines[line-1], strayByte+"\x00") {
		return fmt.Errorf("line %d is in a legacy code page, or in UTF-16 without a BOM; save the file as UTF-8", line)
	}
	return fmt.Errorf(`line %d, column %d: %w (write key = "text", and a Windows path in single quotes: 'C:\logs')`,
		line, column, at)
}

func (c *configFile) addTable(name string, table map[string]any, node *kong.Node) error {
	if c.values[name] == nil {
		c.values[name] = map[string][]string{}
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		var err error
		switch inner, isTable := table[key].(map[string]any); {
		case isTable:
			err = c.addCommandTable(key, inner, node)
		case name == "" && foldKey(key) == formatKey:
			if fmt.Sprint(table[key]) != configFormat {
				err = fmt.Errorf("format %v is not known to this wsxd, which reads format %s", table[key], configFormat)
			}
		default:
			err = c.addValue(name, key, table[key], node)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *configFile) addCommandTable(key string, table map[string]any, parent *kong.Node) error {
	for _, command := range parent.Children {
		if foldKey(command.Name) == foldKey(key) {
			return c.addTable(tableName(command), table, command)
		}
	}
	return fmt.Errorf("[%s] is not a command of %s", key, parent.FullPath())
}

func (c *configFile) addValue(table, key string, value any, node *kong.Node) error {
	if !hasFlag(node, foldKey(key)) {
		return fmt.Errorf("unknown key %q: keys are the flags that `%s --help` and its commands list, without the dashes in front", key, node.FullPath())
	}
	if _, twice := c.values[table][foldKey(key)]; twice {
		return fmt.Errorf("%q is set twice, in two spellings", key)
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
		if strings.Contains(texts[i], strayByte) {
			return fmt.Errorf("the value of %q is in a legacy code page; save the file as UTF-8", key)
		}
		// In "C:\new\temp" TOML reads a line feed and a tab.
		if strings.ContainsAny(texts[i], "\b\t\n\f\r\x1b") {
			return fmt.Errorf(`%q holds a control character; write a Windows path in single quotes: 'C:\logs'`, key)
		}
	}
	c.values[table][foldKey(key)] = texts
	return nil
}

func hasFlag(node *kong.Node, key string) bool {
	return slices.ContainsFunc(node.Flags, func(flag *kong.Flag) bool { return foldKey(flag.Name) == key }) ||
		slices.ContainsFunc(node.Children, func(child *kong.Node) bool { return hasFlag(child, key) })
}

func tableName(node *kong.Node) string {
	if node == nil || node.Parent == nil {
		return ""
	}
	return tableName(node.Parent) + "." + node.Name
}

// Validate implements kong.Resolver; the keys were checked on loading.
func (*configFile) Validate(*kong.Application) error { return nil }

// Resolve implements kong.Resolver.
func (c *configFile) Resolve(context *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil, nil
	}
	for node := context.Selected(); node != nil; node = node.Parent {
		texts, found := c.values[tableName(node)][foldKey(flag.Name)]
		switch {
		case !found:
		case len(texts) == 1:
			return texts[0], nil
		case flag.IsSlice():
			items := make([]any, len(texts))
			for i, text := range texts {
				items[i] = text
			}
			return items, nil
		default:
			return nil, errors.New("the config file gives a list, but it takes one value")
		}
	}
	return nil, nil
}
