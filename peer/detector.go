package peer

import (
	"cmp"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
	"github.com/wsxd/wsxd/ratelimit"
)

// Detector compares one game's ticks with those of the other members. It is not
// safe for concurrent use.
type Detector struct {
	config Config
	// now is the time of the latest input, and wake the next time that matters.
	now, wake time.Duration
	// stallAt is when the game counts as stalled. Each tick puts it off, which
	// wake, that only ever moves closer, cannot do.
	stallAt time.Duration

	members  map[uint64]*member
	present  []*member
	departed []*member
	// matches holds the latest match last.
	matches []*match
	serial  int
	// sequence numbers our Progress packets.
	sequence uint32

	batches, liveBytes, repairBytes, evidenceBytes *ratelimit.Bucket
	// repairTurns and uploadTurns hold who is waiting for those rates.
	repairTurns []*extendedPeer
	uploadTurns []*upload
	piecesSent  uint

	decoder proto.Decoder
	scratch scratch
	outbox

	compared, missed uint64
	dropped          [len(dropNames)]uint64
}

// scratch is reused so that the steady state allocates nothing.
type scratch struct {
	ticks  [proto.MaxHashes]uint32
	hashes [proto.MaxHashes]model.Hashes
	pairs  [proto.MaxHashes]proto.Pair
	steps  [proto.MaxSteps]uint64
	ranges [proto.MaxRanges]proto.Range
}

// New returns a Detector with no members and no match.
func New(config Config) *Detector {
	config.BatchTicks = cmp.Or(max(config.BatchTicks, 0), DefaultBatchTicks)
	config.HistoryTicks = cmp.Or(max(config.HistoryTicks, 0), DefaultHistoryTicks)
	config.EvidenceRate = cmp.Or(max(config.EvidenceRate, 0), DefaultEvidenceRate)
	d := &Detector{
		config:        config,
		wake:          Never,
		stallAt:       Never,
		members:       map[uint64]*member{},
		batches:       ratelimit.NewBucket(batchesPerSecond, batchesPerSecond/2),
		evidenceBytes: ratelimit.NewBucket(config.EvidenceRate, config.EvidenceRate/8),
	}
	d.SetHashRate(config.HashRate)
	return d
}

// SetHashRate changes Config.HashRate.
func (d *Detector) SetHashRate(bytesPerSecond int) {
	if bytesPerSecond <= 0 {
		bytesPerSecond = uncappedRate
	}
	// Separate shares keep a fast game's batches and the repairs from starving each other.
	live := bytesPerSecond / 4
	d.liveBytes = ratelimit.NewBucket(live, live)
	d.repairBytes = ratelimit.NewBucket(bytesPerSecond-live, (bytesPerSecond-live)/2)
}

// LinkUp says that the link to a member is new or back, so whatever is
// outstanding is repeated at once.
func (d *Detector) LinkUp(now time.Duration, id uint64) {
	d.now = now
	if m := d.members[id]; m != nil {
		for _, p := range m.remotes {
			p.repeatNow()
		}
		d.serviceAll()
	}
}

// Advance does what has become due. It costs next to nothing before Deadline.
func (d *Detector) Advance(now time.Duration) {
	d.now = now
	if now >= d.Deadline() {
		d.serviceAll()
	}
}

// Deadline returns when Advance is next needed, or Never.
func (d *Detector) Deadline() time.Duration { return min(d.wake, d.stallAt) }

// serviceAll gives every part its turn. Each part names its next deadline anew,
// through due or wakeAt, whenever it is serviced.
func (d *Detector) serviceAll() {
	d.wake = Never
	if d.now >= d.stallAt {
		d.stallAt = Never
		d.latest().onStall()
	}
	for _, m := range d.matches {
		m.service()
	}
	d.forgetClosed()
	d.pump()
}

// pump sends what the rates allow.
func (d *Detector) pump() {
	d.pumpRepairs()
	d.pumpUploads()
}

func (d *Detector) wakeAt(at time.Duration) { d.wake = min(d.wake, at) }

// due reports whether a time has come, and otherwise asks to be woken then.
func (d *Detector) due(at time.Duration) bool {
	if d.now >= at {
		return true
	}
	d.wakeAt(at)
	return false
}

// ready reports whether a bucket holds a packet's worth, and otherwise asks to
// be woken when it does.
func (d *Detector) ready(b *ratelimit.Bucket) bool {
	return d.due(d.now + b.Wait(d.now, proto.MaxPacket))
}

// beat returns the first multiple of period that is at least half of it away.
// Timers on a common beat cost one wake-up for all peers.
func (d *Detector) beat(period time.Duration) time.Duration {
	return (d.now + period/2).Truncate(period) + period
}
