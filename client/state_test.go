package client_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestVectors(t *testing.T) { eachClient(t, checkVectors) }

// The C# driver always runs with a decimal comma, and Go has no locale.
func TestVectorsInCWithADecimalComma(t *testing.T) {
	t.Parallel()
	if locales, _ := exec.Command("locale", "-a").Output(); !strings.Contains(string(locales), "de_DE.utf8") {
		testenv.Missing(t, "the locale de_DE.utf8 is not installed")
	}
	driver := exec.Command(builder.SanitizedC(t, "driver-c", "client/testdata/driver.c"))
	driver.Env = append(os.Environ(), "LC_ALL=de_DE.utf8")
	checkVectors(t, clienttest.Run(t, driver))
}

func checkVectors(t *testing.T, d *clienttest.Driver) { checkScript(t, d, "vectors.txt") }

func checkScript(t *testing.T, d *clienttest.Driver, name string) {
	daemon := connect(t, d, "0 0")
	vectors, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range regexp.MustCompile("\r?\n").Split(string(vectors), -1) {
		if want, ok := strings.CutPrefix(line, ">"); ok {
			equal(t, fmt.Sprint(name, ":", i+1), daemon.line(), strings.TrimSpace(want))
		} else if said, ok := strings.CutPrefix(line, "< "); ok {
			daemon.tell(d, said)
		} else if !strings.HasPrefix(line, "#") {
			d.Do("%s; flush", line)
		}
	}
}

// floatBits returns every exponent's edges, numbers as people write them, and random bits.
func floatBits(bitSize int) (all []uint64) {
	random := rand.New(rand.NewPCG(1, uint64(bitSize)))
	fractionBits, toBits := 52, math.Float64bits
	if bitSize == 32 {
		fractionBits, toBits = 23, func(v float64) uint64 { return uint64(math.Float32bits(float32(v))) }
	}
	infinity := toBits(math.Inf(1))
	for edge := uint64(0); edge < infinity; edge += 1 << fractionBits {
		all = append(all, edge, edge+1, edge+2, edge+1<<fractionBits-1)
	}
	for power := -30; power <= 30; power++ {
		all = append(all, toBits(math.Pow10(power))-1, toBits(math.Pow10(power)), toBits(math.Pow10(power))+1)
	}
	for range 10000 {
		all = append(all, random.Uint64N(infinity), toBits(float64(random.IntN(2e6)-1e6)/math.Pow10(random.IntN(8))))
	}
	return all
}

func TestFloatsReadBackExactlyInTheFewestDigits(t *testing.T) { eachClient(t, checkFloats) }

func checkFloats(t *testing.T, d *clienttest.Driver) {
	daemon := connect(t, d, "0 1")
	received := daemon.thaw()
	d.Do("begin m")
	sizes := []int{32, 64}
	for _, size := range sizes {
		var script strings.Builder
		for _, bits := range floatBits(size) {
			fmt.Fprintf(&script, "f%d %% %x\n", size, bits)
		}
		d.Do("state %d; array all; %s; send", size, script.String())
	}
	d.Ask("close")
	ticks := received()[1:]
	for i, size := range sizes {
		var detail struct{ All []json.Number }
		if err := json.Unmarshal(ticks[i].Detail, &detail); err != nil {
			t.Fatal(err)
		}
		for j, bits := range floatBits(size) {
			value := math.Float64frombits(bits)
			if size == 32 {
				value = float64(math.Float32frombits(uint32(bits)))
			}
			want := strconv.FormatFloat(value, 'e', -1, size)
			if exponent, _ := strconv.Atoi(want[strings.IndexByte(want, 'e')+1:]); exponent >= -5 && exponent < 15 {
				if want = strconv.FormatFloat(value, 'f', -1, size); !strings.Contains(want, ".") {
					want += ".0"
				}
			}
			if size == 32 && value == 0x1p-12 {
				want = "0.00024414062" // a tie, rounded to even
			}
			if got := detail.All[j].String(); got != want {
				t.Fatalf("float%d %#x is %s, want %s", size, bits, got, want)
			}
		}
	}
}

// Two sign bits cancel in a hash that only multiplies and adds.
func TestEveryChangeOfOneOrTwoBitsChangesTheHash(t *testing.T) {
	t.Parallel()
	d := builder.Start(t, "go")
	received := connect(t, d, "0 1").thaw()
	d.Do("begin m n")
	const fields = 3
	for first := range fields * 64 {
		for second := range first + 1 {
			var values [fields]uint64
			values[first/64] |= 1 << (first % 64)
			values[second/64] |= 1 << (second % 64)
			d.Do("state 1; array a; uint %% %x; uint %% %x; uint %% %x; send", values[0], values[1], values[2])
		}
	}
	d.Ask("close")
	hashes := map[string]bool{}
	for _, tick := range received()[1:] {
		hashes[tick.Engine] = true
	}
	equal(t, "distinct hashes", len(hashes), fields*64*(fields*64+1)/2)
}

func TestTraceNamesItsCallSite(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		d.Do("begin m; tracehere 7; tick 1 1; flush")
		daemon.expect("begin")
		trace := daemon.expect("tick").Trace
		if !regexp.MustCompile(`^\[\{"site":"(godriver\.go|driver\.c|Driver\.cs):[1-9]\d+","value":7\}\]$`).Match(trace) {
			t.Errorf("the trace is %s", trace)
		}
	})
}

func TestDue(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		connect(t, d, "0 0").thaw()
		d.Do("begin m %% %% audit,1,10,always,1,0")
		for script, want := range map[string]string{
			"state 20; due audit": "true", "state 21; due audit": "false",
			"state 21; due always": "true", "state 20; due unknown": "false",
		} {
			equal(t, script, d.Ask("%s", script), want)
		}
	})
}

func TestWhatIsTooLargeCostsTheEvidenceNotTheHashes(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		received := connect(t, d, "0 1").thaw()
		d.Do("begin m; state 1; %s send", strings.Repeat("array a; ", 300))
		d.Do("state 2; zeros big %d; send", 17<<20)
		d.Do("%s tick 3 1", strings.Repeat("trace "+strings.Repeat("s", 300)+" 1; ", 4100))
		d.Do("state 4; int %s 1; send", clienttest.Word(strings.Repeat("é", 200)))
		equal(t, "shed details", d.Stats().ShedDetails, 2)
		d.Ask("close")
		ticks := received()[1:]
		for _, tick := range ticks[:3] {
			if tick.Engine == "" || tick.Detail != nil || tick.Trace != nil {
				t.Errorf("tick %d has hash %q, %d bytes of detail and %d of trace", tick.Tick, tick.Engine, len(tick.Detail), len(tick.Trace))
			}
		}
		equal(t, "a cut name", string(ticks[3].Detail), `{"`+strings.Repeat("é", 127)+`\u00c3":1}`)
	})
}

func TestTextThatIsNotUTF8StaysDistinct(t *testing.T) {
	for _, language := range []string{"go", "c"} { // a C# string cannot hold it
		d := builder.Start(t, language)
		daemon := connect(t, d, "0 0")
		d.Do("log %s; flush", clienttest.Word("\xe9t\xc0\x80\xed\xa0\x80\xf4\x90\x80\x80\ufffd\xe2\x82"))
		equal(t, language, daemon.line(), `{"type":"log","text":"\u00e9t\u00c0\u0080\u00ed\u00a0\u0080\u00f4\u0090\u0080\u0080`+"\ufffd"+`\u00e2\u0082"}`)
	}
}

func TestPulledDetails(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, "0 0")
		pull := func(tick int) string {
			daemon.say(fmt.Sprintf(`{"type":"want-detail","tick":%d}`+"\n"+`{"type":"replay-end"}`+"\n", tick))
			equal(t, "the game's next event", d.Ask("next -1"), "replay-end")
			for {
				if m := daemon.parse(daemon.line()); m.Type == "detail" && m.Tick == tick {
					return string(m.Detail) + string(m.Trace)
				} else if m.Detail != nil || m.Trace != nil {
					t.Errorf("a %s pushed evidence", m.Type)
				}
			}
		}
		d.Do("begin m rp %% %% %% 4")
		for tick := range 10 {
			d.Do("trace draw %d; state %d; int x %[1]d; send", tick, tick)
		}
		equal(t, "too old", pull(5), "null")
		equal(t, "the oldest", pull(6), `{"x":6}[{"site":"draw","value":6}]`)
		d.Do("state 8; int x -8; send")
		equal(t, "simulated again", pull(8), `{"x":-8}[]`)
		equal(t, "undone", pull(9), "null")
		d.Do(`tick 9 1 0 %% %% {"own":1}; end`)
		equal(t, "the game's own JSON, after the end", pull(9), `{"own":1}[]`)

		d.Do("begin bounded p %% %% %% 0 10000")
		for tick := range 50 {
			d.Do("state %d; bytes pad %s; send", tick, strings.Repeat(string(rune('A'+tick)), 2000+tick))
		}
		equal(t, "beyond the byte limit", pull(44), "null")
		equal(t, "within it", len(pull(48)), len(`{"pad":""}`)+2*2048)

		d.Do("begin long p %% %% %% %d", math.MaxInt32)
		for tick := range 1000 {
			d.Do("state %d; int x %[1]d; send; flush", tick)
		}
		equal(t, "the first of many", pull(0), `{"x":0}`)
		equal(t, "the last of many", pull(999), `{"x":999}`)

		d.Do("begin own p; tick 1 1")
		daemon.say(`{"type":"want-detail","tick":1}` + "\n")
		equal(t, "a game that keeps its own states", d.Ask("next -1"), "want-detail 1")
		daemon.thaw()
	})
}
