package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/states"
)

func randomTick(rng *rand.Rand, tick uint32) wsr.Tick {
	t := wsr.Tick{Tick: tick, State: model.State{Engine: rng.Uint64(), Mods: rng.Uint64()}}
	for i := range t.Components {
		t.Components[i] = rng.Uint64()
	}
	return t
}

func play(r *Recorder, from, to uint32, detail []byte) {
	rng := rand.New(rand.NewPCG(uint64(from), 0))
	for tick := from; tick <= to; tick++ {
		t := randomTick(rng, tick)
		r.Tick(&t, states.Sent{State: states.Whole(detail, nil)})
	}
}

func finish(t testing.TB, r *Recorder, reason string) {
	r.End(reason)
	if err := r.Wait(context.Background()); err != nil {
		t.Fatal(err)
	}
}

func onDisk(t *testing.T, r *Recorder) (*wsr.Summary, int) {
	t.Helper()
	content, err := os.ReadFile(r.Path())
	if err != nil {
		t.Fatal(err)
	}
	sum, err := wsr.Summarize(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return sum, len(content)
}

func snapshot(t *testing.T, r *Recorder) *wsr.Summary {
	t.Helper()
	in, err := r.Snapshot(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	sum, err := wsr.Summarize(in)
	if err != nil {
		t.Fatal(err)
	}
	return sum
}

func TestAMatchIsRecorded(t *testing.T) {
	r := Start(Config{Dir: filepath.Join(t.TempDir(), "new"), Serial: 2, Setup: []byte(`{"seed":1}`)})
	play(r, 10, 600, []byte(`{"x":1}`))
	play(r, 5, 5, nil)
	r.Detail(300, states.Whole([]byte(`{}`), nil), nil)
	r.Divergence(wsr.Divergence{Window: model.Window{Tick: 300}})
	for tick := range uint32(5000) {
		r.Check(model.Check{Tick: tick, OK: tick != 4000})
	}
	if sum := snapshot(t, r); sum.Ticks != 591 || len(sum.Divergences) != 1 || sum.Ending != "" {
		t.Errorf("snapshot: %+v", sum)
	}
	finish(t, r, wsr.EndCrash)
	play(r, 601, 610, nil)
	sum := snapshot(t, r)
	if !sum.Complete || sum.Ticks != 591 || sum.Ending != wsr.EndCrash || string(sum.Setup) != `{"seed":1}` || len(sum.ChecksFailed) != 1 || sum.ChecksPassed != 1016 {
		t.Errorf("finished: %+v", sum)
	}
	if want := []uint32{10, 256, 300, 512, 600}; !slices.Equal(sum.DetailTicks, want) {
		t.Errorf("details at %v, want %v", sum.DetailTicks, want)
	}
}

func TestLargeStatesAreKeptLessOften(t *testing.T) {
	r := Start(Config{Dir: t.TempDir()})
	play(r, 0, 5000, bytes.Repeat([]byte{' '}, 100_000))
	finish(t, r, wsr.EndMatch)
	if sum, _ := onDisk(t, r); !slices.Equal(sum.DetailTicks, []uint32{0, 2048, 4096, 5000}) {
		t.Errorf("details at %v", sum.DetailTicks)
	}
}

func TestTicksReachTheDiskWithinTwoSecondsAndEightyBytes(t *testing.T) {
	for _, perSecond := range []uint32{10, 50, 2000} {
		synctest.Test(t, func(t *testing.T) {
			r := Start(Config{Dir: t.TempDir()})
			const seconds = 30
			for second := range uint32(seconds) {
				play(r, second*perSecond, (second+1)*perSecond-1, nil)
				time.Sleep(time.Second)
				synctest.Wait()
				if sum, _ := onDisk(t, r); sum.Ticks < int64(second*perSecond) {
					t.Errorf("only %d ticks on disk after %d s", sum.Ticks, second+1)
				}
			}
			finish(t, r, wsr.EndMatch)
			if sum, size := onDisk(t, r); int64(size) > 80*sum.Ticks || sum.Ticks != int64(seconds*perSecond) {
				t.Errorf("%d bytes for %d ticks", size, sum.Ticks)
			}
		})
	}
}

// badDisk is a file whose writes first pass through a function.
type badDisk struct {
	output
	write func(io.Writer, []byte) (int, error)
}

func (d badDisk) Write(p []byte) (int, error) { return d.write(d.output, p) }

func startOn(t *testing.T, cfg Config, write func(io.Writer, []byte) (int, error)) (*Recorder, *[]error) {
	var reported []error
	cfg.Dir, cfg.OnError = t.TempDir(), func(err error) { reported = append(reported, err) }
	return start(cfg, func(path string) (output, error) {
		out, err := createFile(path)
		return badDisk{out, write}, err
	}), &reported
}

func TestAFullDiskIsReportedOnceAndKeepsTheStart(t *testing.T) {
	room := 500_000
	r, reported := startOn(t, Config{}, func(w io.Writer, p []byte) (int, error) {
		n, err := w.Write(p[:min(len(p), room)])
		if room -= n; n < len(p) {
			err = syscall.ENOSPC
		}
		return n, err
	})
	play(r, 1, 30_000, nil)
	if sum := snapshot(t, r); sum.Ticks == 0 || sum.Ticks > 10_000 {
		t.Errorf("snapshot: %+v", sum)
	}
	finish(t, r, wsr.EndMatch)
	if sum, _ := onDisk(t, r); sum.Complete || len(*reported) != 1 || !errors.Is((*reported)[0], syscall.ENOSPC) {
		t.Errorf("%+v, %v", sum, *reported)
	}
}

func TestAFrozenDiskDropsTicksAndSaysSo(t *testing.T) {
	thawed := make(chan struct{})
	r, reported := startOn(t, Config{}, func(w io.Writer, p []byte) (int, error) {
		<-thawed
		return w.Write(p)
	})
	play(r, 1, 200_000, nil)
	if !r.Backlogged() || r.queued > maxQueuedBytes+2*batchBytes {
		t.Errorf("%d bytes are queued", r.queued)
	}
	close(thawed)
	finish(t, r, wsr.EndMatch)
	if sum, _ := onDisk(t, r); sum.Marks.LostFrom == nil || *sum.Marks.LostFrom != sum.LastTick+1 || len(*reported) != 1 {
		t.Errorf("%+v, %v", sum, *reported)
	}
}

func TestAFileAtItsLimitIsStillFinished(t *testing.T) {
	const limit = 600_000
	r, reported := startOn(t, Config{Limits: Limits{MaxBytes: limit}}, io.Writer.Write)
	play(r, 1, 30_000, nil)
	finish(t, r, wsr.EndMatch)
	if sum, size := onDisk(t, r); !sum.Complete || !sum.Marks.Cut || sum.MissingTicks() != 0 || size > limit || len(*reported) != 1 {
		t.Errorf("%d bytes, %+v, %v", size, sum, *reported)
	}
}

func TestNoFolderAndNoRecorder(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(blocked, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for r, want := range map[*Recorder]string{Start(Config{Dir: blocked}): "not recorded", nil: "turned off"} {
		play(r, 1, 10, []byte("1"))
		if _, err := r.Snapshot(context.Background()); err == nil || !strings.Contains(err.Error(), want) || r.Path() != "" {
			t.Errorf("want %q, got %v", want, err)
		}
		finish(t, r, wsr.EndMatch)
	}
}

func TestOldRecordingsGoAndNothingIsOverwritten(t *testing.T) {
	dir, longAgo := t.TempDir(), time.Now().Add(-31*24*time.Hour)
	for _, name := range []string{"match-old.wsr", "keep-me.wsr"} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, longAgo, longAgo)); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 {
		finish(t, Start(Config{Dir: dir, Serial: 1, Header: wsr.Header{StartUnix: 1700000000}}), wsr.EndMatch)
	}
	got, _ := filepath.Glob(filepath.Join(dir, "*"))
	stem := filepath.Join(dir, fmt.Sprintf("match-20231114-221320-p%d-m1", os.Getpid()))
	if want := []string{filepath.Join(dir, "keep-me.wsr"), stem + "-2.wsr", stem + ".wsr"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// BenchmarkRecord includes the time on the recorder's goroutine.
func BenchmarkRecord(b *testing.B) {
	for name, detail := range map[string][]byte{"hashes": nil, "8KB-details": bytes.Repeat([]byte(`{"hp":100}`), 800)} {
		b.Run(name, func(b *testing.B) {
			r, rng := Start(Config{Dir: b.TempDir()}), rand.New(rand.NewPCG(1, 0))
			for i := range b.N {
				t := randomTick(rng, uint32(i))
				r.Tick(&t, states.Sent{State: states.Whole(detail, nil)})
				for i%1024 == 0 && r.Backlogged() {
					time.Sleep(time.Millisecond)
				}
			}
			finish(b, r, wsr.EndMatch)
			b.ReportMetric(float64(r.file.progress().size)/float64(b.N), "disk-B/tick")
		})
	}
}
