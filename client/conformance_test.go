package client_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

// TestConformance runs the scripts that conformance/README.md describes.
func TestConformance(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("conformance/*.txt")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	var all []scenario
	for _, file := range files {
		all = append(all, readScript(t, filepath.Base(file))...)
	}
	for _, c := range clienttest.Clients {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			for _, s := range all {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					s.run(t, builder.Start(t, c.Name))
				})
			}
		})
	}
}

type scenario struct {
	name  string
	steps []string
}

var scriptFunctions = template.FuncMap{
	"repeat": func(n int, text string) string { return strings.Repeat(text, n) },
	"list":   func(items ...any) []any { return items },
	"add":    func(a, b int) int { return a + b },
	"mul":    func(a, b int) int { return a * b },
	"mod":    func(a, b int) int { return a % b },
	"has":    strings.Contains,
	"word":   clienttest.Word,
	"seq": func(first, last int) (numbers []int) {
		for n := first; n <= last; n++ {
			numbers = append(numbers, n)
		}
		return numbers
	},
}

func readScript(t *testing.T, name string) (scenarios []scenario) {
	t.Helper()
	source, err := os.ReadFile(filepath.Join("conformance", name))
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	script, err := template.New(name).Funcs(scriptFunctions).Parse(strings.ReplaceAll(string(source), "\r\n", "\n"))
	if err == nil {
		err = script.Execute(&text, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(text.String(), "\n") {
		switch line = strings.Trim(line, " \t"); {
		case line == "" || line[0] == '#':
		case strings.HasPrefix(line, "== "):
			scenarios = append(scenarios, scenario{name: strings.TrimSuffix(name, ".txt") + ": " + line[3:]})
		case scenarios == nil:
			t.Fatalf("%s: %q comes before the first ==", name, line)
		default:
			last := &scenarios[len(scenarios)-1]
			last.steps = append(last.steps, line)
		}
	}
	return scenarios
}

// player plays the game's and the daemon's side of one scenario.
type player struct {
	t           *testing.T
	driver      *clienttest.Driver
	daemon      *fakeDaemon
	connections int
	unsaid      string        // lines that go in one write
	thawed      <-chan []byte // all that is left of the connection, once it has ended
}

func (s scenario) run(t *testing.T, d *clienttest.Driver) {
	p := player{t: t, driver: d, daemon: listenFor(t, d, slices.Contains(s.steps, ".fill"))}
	at := 0
	defer func() {
		if t.Failed() {
			t.Logf("at the last of these steps:\n%.300s\n%.300s\n%.300s", s.steps[max(at-2, 0)], s.steps[max(at-1, 0)], s.steps[at])
		}
	}()
	for at = range s.steps {
		p.step(strings.ReplaceAll(s.steps[at], "$ADDRESS", clienttest.Word(p.daemon.address)))
	}
	if p.thawed == nil && p.daemon.conn != nil {
		p.daemon.readAll() // or closing would wait for the daemon
	}
}

func (p *player) step(step string) {
	verb, rest, _ := strings.Cut(step, " ")
	if verb != "<<" && verb != "<" && p.unsaid != "" {
		p.daemon.say(p.unsaid)
		p.unsaid = ""
	}
	switch commands, answer, asks := strings.Cut(step, "=> "); {
	case verb == "<<":
		p.unsaid += rest + "\n"
	case verb == "<":
		p.daemon.tell(p.driver, p.unsaid+rest)
		p.unsaid = ""
	case verb == ">":
		line, _ := p.read()
		p.want(line, rest)
	case verb == "~" || verb == "~~" || verb == "!":
		p.receive(verb, strings.Fields(rest))
	case verb[0] == '.':
		p.direct(verb, rest)
	case asks:
		p.want(p.driver.Ask("%s", commands), answer)
	default:
		p.driver.Do("%s; flush", step)
	}
}

func (p *player) direct(verb, rest string) {
	switch d, daemon := p.driver, p.daemon; verb {
	case ".needs":
		d.Need(p.t, strings.Fields(rest)...)
	case ".open":
		d.Do("open %s %% %s", clienttest.Word(daemon.address), rest)
		p.connections++
		daemon.accept()
	case ".accept":
		p.connections++
		pollUntilConnections(d, p.connections)
		p.thawed = nil
		daemon.pickUp()
	case ".stop":
		daemon.listener.Close()
	case ".start":
		network, target, _ := strings.Cut(daemon.address, ":")
		p.daemon = listen(p.t, network, target)
	case ".hangup":
		daemon.conn.Close()
	case ".thaw":
		p.thawed = daemon.readAll()
	case ".do":
		d.Do("%s", rest)
	case ".write":
		daemon.say(rest)
	case ".await":
		d.Await(rest)
	case ".fill":
		fill(p.t, d)
	case ".trickle":
		line, event, _ := strings.Cut(rest, " => ")
		daemon.say(line[:10])
		p.want(d.Ask("next 0"), "none")
		d.Do("next -1")
		daemon.say(line[10:] + "\n")
		p.want(d.Ask(""), event)
	default:
		p.t.Fatalf("unknown step %s", verb)
	}
}

func (p *player) want(got, pattern string) {
	if !matches(got, pattern) {
		p.t.Fatalf("\n got %.600s\nwant %.600s", got, pattern)
	}
}

// awaitEnd makes what a thawed daemon has read readable.
func (p *player) awaitEnd() {
	if p.thawed != nil {
		text := <-p.thawed
		p.daemon.lines, p.thawed = bufio.NewReader(bytes.NewReader(text[:bytes.LastIndexByte(text, '\n')+1])), nil
	}
}

// read returns the next line and its members, where a state stands for its detail and watch.
func (p *player) read() (line string, members map[string]json.RawMessage) {
	p.awaitEnd()
	line = p.daemon.line()
	m := p.daemon.parse(line)
	if err := json.Unmarshal([]byte(line), &members); err != nil {
		p.t.Fatal(err)
	}
	members["type"], members["detail"], members["watch"] = []byte(m.Type), m.Detail, m.Watch
	return line, members
}

func (p *player) ended() bool {
	p.awaitEnd()
	_, err := p.daemon.lines.Peek(1)
	if os.IsTimeout(err) {
		p.t.Fatal("the connection does not end")
	}
	return err != nil
}

func (p *player) receive(verb string, words []string) {
	words[0] = "type=" + words[0]
	for verb != "!" || !p.ended() {
		line, members := p.read()
		switch difference := differ(members, words); {
		case difference == "" && verb == "!":
			p.t.Fatalf("got %.600s", line)
		case difference == "":
			return
		case verb == "~":
			p.t.Fatalf("%s\n  in %.600s", difference, line)
		}
	}
}

// differ names the first NAME=PATTERN that does not hold. An absent member matches only the empty pattern.
func differ(members map[string]json.RawMessage, words []string) string {
	for _, word := range words {
		name, pattern, _ := strings.Cut(strings.ReplaceAll(word, "%20", " "), "=")
		if got := string(members[name]); (got == "") != (pattern == "") || !matches(got, pattern) {
			return fmt.Sprintf("%s:\n got %.600s\nwant %.600s", name, got, pattern)
		}
	}
	return ""
}

// matches takes a * in the pattern for any text, and a leading ! for anything else.
func matches(text, pattern string) bool {
	if other, ok := strings.CutPrefix(pattern, "!"); ok {
		return !matches(text, other)
	}
	pieces := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, pieces[0])
	if !ok || len(pieces) == 1 {
		return ok && text == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if _, text, ok = strings.Cut(text, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, pieces[len(pieces)-1])
}
