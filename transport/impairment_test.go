package transport

import (
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const everySetting = "loss=7%,burst=4,delay=40ms,jitter=10ms,duplicate=0.5%,reorder=2%,blackout=20s@1m0s,blackout=1s@0s/5m0s,seed=7"

func TestParseImpairment(t *testing.T) {
	want := Impairment{
		Loss: 0.07, Burst: 4, Delay: 40 * time.Millisecond, Jitter: 10 * time.Millisecond, Duplicate: 0.005, Reorder: 0.02, Seed: 7,
		Blackouts: []Blackout{{time.Minute, 20 * time.Second, 0}, {0, time.Second, 5 * time.Minute}},
	}
	for _, text := range []string{
		everySetting,
		"\ufeff" + strings.ToUpper(everySetting) + ",\r\n",
		strings.ReplaceAll(everySetting, ",", " "),
		strings.NewReplacer(",", " ; ", "=", " = ", "%", "\u00a0%", "ms", " ms").Replace(everySetting),
		strings.Replace(everySetting, "7%", "0.07", 1),
	} {
		if got, err := ParseImpairment(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	if want.String() != everySetting {
		t.Errorf("printed as %s", want)
	}
	for _, text := range []string{"", " ", "none", "loss=0", "loss=0%,delay=0"} {
		if got, err := ParseImpairment(text); err != nil || got.active() {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func TestBadImpairmentNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"loss=10":             "percentage",
		"loss=1":              "percentage",
		"loss=101%":           "percentage",
		"loss=-1%":            "percentage",
		"loss=nan":            "percentage",
		"loss":                "percentage",
		"loss=0,5%":           "the settings are",
		"los=10%":             "the settings are",
		"delay=40":            "with its unit",
		"delay=-4ms":          "with its unit",
		"delay=1h":            "from 0 to 10s",
		"loss=1%,loss=2%":     "twice",
		"burst=4":             "needs loss",
		"loss=1%,burst=nan":   "from 1 to",
		"loss=90%,burst=2":    "at least 9",
		"blackout=20s":        "LENGTH@START",
		"blackout=20s@1s/10s": "before it repeats",
		"seed=x":              "whole number",
	} {
		if _, err := ParseImpairment(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}

func FuzzParseImpairment(f *testing.F) {
	f.Add(everySetting)
	f.Add("LOSS = 1e-9 ; delay=1.5 ms")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseImpairment(text)
		if err != nil {
			return
		}
		if back, err := ParseImpairment(m.String()); err != nil || !reflect.DeepEqual(back, m) {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, m, back, err)
		}
	})
}

type passage struct {
	number int
	took   time.Duration
}

// passThrough sends count packets, one a millisecond, and returns those that come out.
func passThrough(t *testing.T, settings string, count int) (out []passage) {
	synctest.Test(t, func(*testing.T) {
		start := time.Now()
		i := newImpairer(must(ParseImpairment(settings)), func(_ netip.AddrPort, packet []byte) error {
			number := arrival{packet: packet}.number()
			out = append(out, passage{number, time.Since(start) - time.Duration(number)*time.Millisecond})
			return nil
		}, new(atomic.Uint64))
		for number := range count {
			i.send(netip.AddrPortFrom(loopback4, 9), numbered(number, 4))
			time.Sleep(time.Millisecond)
		}
		i.close()
	})
	return out
}

func expectNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > want/10 {
		t.Errorf("%s is %.4g, want about %.4g", what, got, want)
	}
}

func TestImpairerDoesWhatWasAsked(t *testing.T) {
	const count = 20000
	for settings, run := range map[string]float64{"loss=30%,seed=1": 1 / 0.7, "loss=30%,burst=5,seed=1": 5} {
		out, runs := passThrough(t, settings, count), 0
		for i := 1; i < len(out); i++ {
			if out[i].number > out[i-1].number+1 {
				runs++
			}
		}
		expectNear(t, settings+": loss", 1-float64(len(out))/count, 0.3)
		expectNear(t, settings+": mean run", float64(count-len(out))/float64(runs), run)
	}
	expectNear(t, "duplicates", float64(len(passThrough(t, "duplicate=10%,seed=1", count))-count), count/10)

	var delays []time.Duration
	for _, p := range passThrough(t, "delay=40ms,jitter=10ms,seed=1", count) {
		delays = append(delays, p.took)
	}
	if low, middle, high := quantile(delays, 0), quantile(delays, 0.5), quantile(delays, 1); len(delays) != count || low != 30e6 || middle != 40e6 || high != 50e6 {
		t.Errorf("%d packets took %v, %v, %v", len(delays), low, middle, high)
	}

	out, overtaken := passThrough(t, "reorder=5%,delay=3ms,seed=1", count), 0
	for i := 1; i < count; i++ {
		if out[i].number < out[i-1].number {
			overtaken++
		}
	}
	expectNear(t, "overtaken packets", float64(overtaken), count/20)

	var passed []int
	for _, p := range passThrough(t, "blackout=2ms@1ms/5ms,blackout=1ms@9ms", 12) {
		passed = append(passed, p.number)
	}
	if !slices.Equal(passed, []int{0, 3, 4, 5, 8, 10}) {
		t.Errorf("the blackouts passed %v", passed)
	}
}

func TestASeedRepeatsTheDamage(t *testing.T) {
	const settings = "loss=20%,delay=9ms,jitter=5ms,duplicate=5%,seed="
	first := passThrough(t, settings+"1", 500)
	if !slices.Equal(first, passThrough(t, settings+"1", 500)) || slices.Equal(first, passThrough(t, settings+"2", 500)) {
		t.Error("the seed alone should decide")
	}
}

func TestImpairmentCoversRelayedPackets(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a := w.addWithHub(Config{Net: w.public(), RelayOnly: true, Impair: must(ParseImpairment("delay=100ms,blackout=1h@10s"))})
		b := w.addWithHub(Config{Net: w.public(), RelayOnly: true})
		w.connect(a, b)
		// Three hops of 25 ms each way, and the delay once.
		expectNear(t, "the round trip in ms", a.to(b).RTT.Seconds()*1000, 250)
		time.Sleep(11 * time.Second)
		play(a, b, time.Second, 0)
		if len(b.got(false)) > 0 || len(a.got(false)) == 0 || a.Stats().Dropped["impaired"] == 0 {
			t.Errorf("the blackout should stop what its own member sends, and no more: %+v", a.Stats())
		}
	})
}
