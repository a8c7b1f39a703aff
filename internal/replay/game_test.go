package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/states"
)

const (
	lastTick     = 600
	snapshotMark = "a secret sum:"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The recorded game adds up its inputs, and that sum is its hash.
func inputOf(tick uint32) int { return int(tick % 3) }

func recorded(t testing.TB, marks wsr.Marks) *compare.Recording { return record(t, marks, false) }

func record(t testing.TB, marks wsr.Marks, everyState bool) *compare.Recording {
	var file bytes.Buffer
	w, err := wsr.NewWriter(&file, wsr.Header{Wsxd: "1", Game: "sum", Build: "b1", Match: "m", HashVersion: 1, TickMs: 20}, 0)
	must(t, err)
	must(t, w.Setup([]byte(`{"seed":1}`)))
	var encoder wsr.Encoder
	sum := 0
	for tick := uint32(1); tick <= lastTick; tick++ {
		var input []byte
		if sum += inputOf(tick); inputOf(tick) != 0 {
			input = fmt.Append(nil, inputOf(tick))
		}
		if encoder.Add(&wsr.Tick{Tick: tick, State: model.State{Engine: uint64(sum)}}, input); tick%100 == 0 {
			must(t, w.Batch(encoder.Take()))
		}
		if everyState {
			must(t, w.State(tick, states.TextOf(fmt.Appendf(nil, `{"sum":%d}`, sum), nil), nil))
		} else if tick == 300 {
			must(t, w.Detail(wsr.Detail{Tick: tick, State: fmt.Appendf(nil, `{"sum":%d}`, sum)}))
		}
	}
	must(t, w.FlushStates())
	must(t, w.Finish(marks, wsr.EndMatch))
	return opened(t, file.Bytes())
}

func opened(t testing.TB, content []byte) *compare.Recording {
	path := filepath.Join(t.TempDir(), "match.wsr")
	must(t, os.WriteFile(path, content, 0o600))
	recording, err := compare.Open(path)
	must(t, err)
	t.Cleanup(func() { recording.Close() })
	return recording
}

// fakeGame speaks the socket's lines from a goroutine. Its zero value replays faithfully.
type fakeGame struct {
	build, setup   string
	begin, tick    string // further members of those messages
	bugAt, stopAt  uint32
	omit, freezeAt uint32
	exitCode       int
	pull, rollback bool
	ownMeans       bool
	absent         bool
	// awaitsHangUp exits only when its socket is closed, as a client's Close does.
	awaitsHangUp bool
	// ownLine pushes each detail after its tick, and confirmsAhead confirms a tick before sending it.
	ownLine, confirmsAhead bool
	// hello has further members of that message, and salt changes the hash.
	hello string
	salt  int
	// fields gives further members of a tick's state.
	fields func(tick uint32) string
	// hook hears of each input and save before it is handled, and of each load after. It can swallow the first two.
	hook func(g *fakeGame, message string, tick uint32) (swallowed bool)

	// latest is the tick that was last run or loaded, and ran counts all runs. hidden is in no snapshot.
	latest, ran uint32
	hidden      int
	killed      bool
	conn        net.Conn
	done        chan struct{}
	sums        map[uint32]int
	sum         int
	heard       []string // desync, bundle and break messages
}

func (g *fakeGame) Done() <-chan struct{} { return g.done }

func (g *fakeGame) Wait() launch.Exit {
	<-g.done
	return launch.Exit{Code: g.exitCode}
}

func (g *fakeGame) Stop(time.Duration) launch.Exit {
	if g.awaitsHangUp {
		select {
		case <-g.done:
		case <-time.After(20 * time.Second):
			g.killed = true
		}
	}
	if g.conn != nil {
		g.conn.Close()
	}
	return g.Wait()
}

func (g *fakeGame) start(cfg launch.Config) (_ process, err error) {
	g.done, g.sums = make(chan struct{}), map[uint32]int{}
	if g.absent {
		close(g.done)
		return g, nil
	}
	network, address, _ := strings.Cut(cfg.Socket, ":")
	if g.conn, err = net.Dial(network, address); err != nil {
		return nil, err
	}
	go func() {
		defer close(g.done)
		defer g.conn.Close()
		g.send(`"hello","protocol":1,"game":"sum","build":%q,"token":%q%s`, cmp.Or(g.build, "b1"), cfg.Token, g.hello)
		if !g.ownMeans {
			g.obey()
			return
		}
		g.sendBegin(`{"seed":1}`)
		for tick := uint32(1); tick <= lastTick+50; tick++ {
			g.step(tick, inputOf(tick))
		}
	}()
	return g, nil
}

func (g *fakeGame) send(format string, args ...any) {
	fmt.Fprintf(g.conn, `{"type":`+format+"}\n", args...)
}

func (g *fakeGame) sendBegin(setup string) {
	mode := map[bool]string{false: "push", true: "pull"}[g.pull]
	g.send(`"begin","match":"x","setup":%s,"detailMode":%q,"rollback":%v%s`, cmp.Or(g.setup, setup), mode, g.rollback, g.begin)
}

func (g *fakeGame) obey() {
	for lines := bufio.NewScanner(g.conn); lines.Scan(); {
		var m struct {
			Type  string
			Tick  uint32
			Input int
			Setup json.RawMessage
			Data  []byte
		}
		_ = json.Unmarshal(lines.Bytes(), &m)
		if m.Type == "save" {
			m.Tick = g.latest
		}
		if g.hook != nil && (m.Type == "input" || m.Type == "save") && g.hook(g, m.Type, m.Tick) {
			continue
		}
		switch m.Type {
		case "save":
			g.send(`"snapshot","tick":%d,"data":%q`, g.latest, base64.StdEncoding.EncodeToString(fmt.Append(nil, snapshotMark, g.sum)))
		case "load":
			g.sum, _ = strconv.Atoi(strings.TrimPrefix(string(m.Data), snapshotMark))
			if g.latest = m.Tick; g.hook != nil {
				g.hook(g, m.Type, m.Tick)
			}
		case "replay":
			g.sendBegin(string(m.Setup))
		case "input":
			if m.Tick == g.stopAt {
				return
			}
			g.step(m.Tick, m.Input)
		case "want-detail":
			if sum, kept := g.sums[m.Tick]; kept {
				g.send(`"detail","tick":%d,"detail":%s`, m.Tick, g.state(m.Tick, sum))
			} else {
				g.send(`"detail","tick":%d,"detail":null`, m.Tick)
			}
		case "desync", "bundle", "break":
			g.heard = append(g.heard, lines.Text())
		case "replay-end":
			if g.rollback && !g.confirmsAhead {
				g.send(`"confirm","tick":%d`, lastTick)
			}
			g.send(`"end"`)
			return
		}
	}
}

func (g *fakeGame) state(tick uint32, sum int) string {
	if g.fields == nil {
		return fmt.Sprintf(`{"sum":%d}`, sum)
	}
	return fmt.Sprintf(`{"sum":%d%s}`, sum, g.fields(tick))
}

func (g *fakeGame) step(tick uint32, input int) {
	const fiveSeconds = 250
	g.latest, g.ran = tick, g.ran+1
	if g.sum += input; tick == g.bugAt {
		g.sum += 1000
	}
	g.sums[tick] = g.sum
	delete(g.sums, tick-fiveSeconds)
	if tick == g.omit || g.freezeAt != 0 && tick >= g.freezeAt {
		return
	}
	if g.confirmsAhead {
		g.send(`"confirm","tick":%d`, tick)
	} else if g.rollback {
		g.send(`"tick","tick":%d,"engine":"bad"`, tick)
		defer g.send(`"confirm","tick":%d`, max(tick, 4)-4)
	}
	detail := `,"detail":` + g.state(tick, g.sum)
	if g.ownLine {
		defer g.send(`"detail","tick":%d%s`, tick, detail)
	}
	if g.pull || g.ownLine {
		detail = ""
	}
	g.send(`"tick","tick":%d,"engine":%d,"trace":[{"site":"add","value":%d}]%s%s`, tick, g.sum+g.salt, input, detail, g.tick)
}

// replayTo launches the games in turn, and the last one for any further launch.
func replayTo(t testing.TB, cfg Config, games ...fakeGame) (*Result, []*fakeGame) {
	t.Helper()
	if cfg.Recording == nil {
		cfg.Recording = recorded(t, wsr.Marks{})
	}
	cfg.Dir, cfg.Timeout = cmp.Or(cfg.Dir, t.TempDir()), cmp.Or(cfg.Timeout, time.Minute)
	var launched []*fakeGame
	result, err := run(context.Background(), cfg, func(c launch.Config) (process, error) {
		game := games[min(len(launched), len(games)-1)]
		launched = append(launched, &game)
		return game.start(c)
	})
	must(t, err)
	return result, launched
}
