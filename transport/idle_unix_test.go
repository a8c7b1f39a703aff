//go:build unix

package transport

import (
	"syscall"
	"testing"
	"time"
)

// BenchmarkSixteenMembers runs in real time. An operation is half a second, in
// which every member sends every other one a batch of hashes.
func BenchmarkSixteenMembers(b *testing.B) {
	p := &party{t: b}
	for range 16 {
		p.add(Config{LoopbackOnly: true, OnPacket: func(uint64, []byte, bool) {}})
	}
	p.connect(p.members...)
	cpu := func() time.Duration {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	packet := make([]byte, 669)
	turns := time.NewTicker(500 * time.Millisecond / 16)
	defer turns.Stop()
	cpuBefore, sentBefore := cpu(), p.members[0].Stats().BytesSent
	for b.Loop() {
		for _, from := range p.members {
			<-turns.C
			for _, to := range p.members {
				if from != to {
					from.Send(to.ID, packet, false)
				}
			}
		}
	}
	b.ReportMetric(100*(cpu()-cpuBefore).Seconds()/b.Elapsed().Seconds()/16, "%core/member")
	b.ReportMetric(float64(p.members[0].Stats().BytesSent-sentBefore)/b.Elapsed().Seconds()/15, "B/s/peer")
}
