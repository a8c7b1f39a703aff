package client_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

type traceEntry struct {
	Site       string
	Value      json.RawMessage
	Checkpoint bool
	Scope      []string
	Entity     json.RawMessage
}

func entries(t *testing.T, trace []byte) (list []traceEntry) {
	t.Helper()
	if err := json.Unmarshal(trace, &list); err != nil {
		t.Fatalf("%v in the trace %.200q", err, trace)
	}
	return list
}

// contexts shows each entry as "outer/inner#entity".
func contexts(t *testing.T, trace []byte) string {
	t.Helper()
	var shown []string
	for _, e := range entries(t, trace) {
		shown = append(shown, strings.Join(e.Scope, "/")+"#"+string(e.Entity))
	}
	return strings.Join(shown, " ")
}

// randomScopes returns a tick's script, and its contexts as a plain stack gives them.
func randomScopes(random *rand.Rand) (script, want string) {
	names, entities := []string{}, []string{""}
	var shown []string
	for step := 0; step < 60 || len(names) > 0; step++ {
		switch choice := random.IntN(4); {
		case step < 60 && choice == 0:
			names, entities = append(names, fmt.Sprint("s", step)), append(entities, entities[len(names)])
			script += fmt.Sprintf("enter s%d; ", step)
		case choice == 1 && len(names) > 0:
			names, entities = names[:len(names)-1], entities[:len(names)]
			script += "exitscope; "
		case choice == 2:
			entities[len(names)] = fmt.Sprint(step)
			script += fmt.Sprintf("entity %d; ", step)
		default:
			shown = append(shown, strings.Join(names, "/")+"#"+entities[len(names)])
			script += "trace s 1; "
		}
	}
	return script, strings.Join(shown, " ")
}

func TestPulledTracesHaveTheScopesOfAPlainStack(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon, random := connect(t, d, "0 0"), rand.New(rand.NewPCG(3, 3))
		d.Do("begin m p; flush")
		daemon.expect("begin")
		wants := make([]string, 40)
		for tick := range wants {
			var script string
			script, wants[tick] = randomScopes(random)
			d.Do("%sstate %d; int x %[2]d; send; flush", script, tick)
			daemon.expect("tick")
		}
		for tick, want := range wants {
			daemon.say(fmt.Sprintf(`{"type":"want-detail","tick":%d}`+"\n"+`{"type":"replay-end"}`+"\n", tick))
			d.Await("replay-end")
			d.Do("flush")
			equal(t, fmt.Sprint("tick ", tick), contexts(t, daemon.expect("detail").Trace), want)
		}
		daemon.thaw()
	})
}

func TestAGoScopeEndsOnceAndTakesThoseWithinIt(t *testing.T) {
	daemon := listen(t, "tcp", "127.0.0.1:0")
	c := client.Open(client.Options{Game: "g", Address: daemon.address})
	daemon.accept()
	c.Begin(client.Match{ID: "m"})
	first := c.Scope("first")
	c.Scope("forgotten")
	first.End()
	second := c.Scope("second")
	first.End()
	client.Scope{}.End()
	c.TraceAt("s", 1, false)
	second.End()
	c.Tick(client.Tick{Number: 1, Engine: 1})
	received := daemon.thaw()
	c.Close()
	equal(t, "contexts", contexts(t, received()[1].Trace), "second#")
}

func TestAScopeGuardLastsForItsBlock(t *testing.T) {
	t.Parallel()
	const game = `#define WSXD_IMPLEMENTATION
		#include "wsxd.h"
		static wsxd_options options;
		static wsxd_match match;
		static void leave_early(wsxd *w) {
			WSXD_SCOPE(w, "a");
			for (;;) {
				WSXD_SCOPE(w, "b");
				wsxd_trace(w, 1);
				wsxd_scope_push(w, "forgotten");
				%s;
			}
		}
		int main(int argc, char **argv) {
			options.address = argv[argc - 1];
			WSXD_SCOPE(NULL, "no client");
			wsxd *w = wsxd_open(&options);
			wsxd_begin(w, &match);
			%s
			wsxd_trace(w, 2);
			wsxd_state_send(wsxd_state_begin(w, 1));
			return wsxd_close(w);
		}
`
	for _, c := range []struct{ language, compiler, standard, leave, call string }{
		{"c", "gcc", "-std=c99", "return", "leave_early(w);"},
		{"cpp", "g++", "-std=c++11", "throw 1", "try { leave_early(w); } catch (int) {}"},
	} {
		t.Run(c.language, func(t *testing.T) {
			t.Parallel()
			source := filepath.Join(t.TempDir(), "game."+c.language)
			if err := os.WriteFile(source, fmt.Appendf(nil, game, c.leave, c.call), 0o600); err != nil {
				t.Fatal(err)
			}
			program := builder.Build(t, "scope-"+c.language, c.compiler, append([]string{c.standard, "-o", "OUT", source}, clienttest.StrictC...)...)
			daemon := listen(t, "tcp", "127.0.0.1:0")
			clienttest.Run(t, exec.Command(program, daemon.address))
			daemon.accept()
			equal(t, "contexts", contexts(t, daemon.thaw()()[1].Trace), "a/b# #")
		})
	}
}

func TestWhichPartsACheckpointCovers(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		d.Do("begin n %% units mod,1,1,map,1,10; state 10; int units 1; int other 2; send; state 20; int units 1")
		parts := []string{"units", "mod", "undeclared", "map", "local"}
		for _, part := range parts {
			d.Do("checkpointstate s %[1]s 1; checkpointstate s %[1]s 2", part)
		}
		d.Do("int other 2; send; flush")
		daemon.expect("begin")
		plain, interrupted := daemon.expect("tick"), daemon.expect("tick")
		equal(t, "the tick described around them", interrupted.Engine+string(interrupted.Detail), plain.Engine+string(plain.Detail))
		var counted []string
		for i, list := 0, entries(t, interrupted.Trace); i < len(parts); i++ {
			if !slices.Equal(list[2*i].Value, list[2*i+1].Value) {
				counted = append(counted, parts[i])
			}
		}
		equal(t, "parts that count", strings.Join(counted, " "), "units mod undeclared")
		daemon.thaw()
	})
}
