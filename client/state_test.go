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

// The C# driver always runs with a decimal comma, and Go has no locale.
func TestVectorsInCWithADecimalComma(t *testing.T) {
	t.Parallel()
	if locales, _ := exec.Command("locale", "-a").Output(); !strings.Contains(string(locales), "de_DE.utf8") {
		testenv.Missing(t, "the locale de_DE.utf8 is not installed")
	}
	driver := exec.Command(builder.SanitizedC(t, "driver-c", "client/testdata/driver.c"))
	driver.Env = append(os.Environ(), "LC_ALL=de_DE.utf8")
	readScript(t, "vectors.txt")[0].run(t, clienttest.Run(t, driver))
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
		d.Need(t, "call-site")
		daemon := connect(t, d, "0 0")
		d.Do("begin m; tracehere 7; tick 1 1; flush")
		daemon.expect("begin")
		trace := daemon.expect("tick").Trace
		if !regexp.MustCompile(`^\[\{"site":"(godriver|[dD]river)\.\w+:[1-9]\d+","value":7\}\]$`).Match(trace) {
			t.Errorf("the trace is %s", trace)
		}
	})
}
