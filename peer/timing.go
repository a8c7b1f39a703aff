package peer

import "time"

// What WSX1 prescribes.
const (
	helloEager      = time.Second
	helloIdle       = 10 * time.Second
	plainBatch      = 25
	overlap         = 15
	answerSpan      = time.Minute
	compsPerSpan    = 8
	detailsPerSpan  = 4
	compsRetry      = 400 * time.Millisecond
	compsGiveUp     = 2 * time.Second
	reportsPerMatch = 3
	reportWait      = 15 * time.Second
	longestWait     = 120 * time.Second
)

// This implementation's choice of times.
const (
	// stallAfter without a tick, the unsent ones go out.
	stallAfter = 250 * time.Millisecond
	// batchAge is the longest that a slow game's tick waits for its batch.
	batchAge = time.Second
	// quickAge takes its place for quick batches: five ticks of 20 ms span just more.
	quickAge = 70 * time.Millisecond
	// progressIdle is the beat of Progress while there is nothing to tell.
	progressIdle = 2 * time.Second
	// beatEarly is how much sooner that beat and an idle HELLO go out, to travel with a batch.
	beatEarly = progressIdle / 2
	// retryAfter is the first wait for an answer on the unreliable lane.
	retryAfter = 200 * time.Millisecond
	// probeAfter is the first wait for an answer on the reliable lane.
	probeAfter = time.Second
	// gapPatience is how long a verdict waits for a repair that does not move,
	// and gapDeadline for one that does.
	gapPatience = 20 * time.Second
	gapDeadline = time.Minute
	// compsPatience is how long a verdict waits for a plain peer's COMPS.
	compsPatience = time.Second
	// gatherFor is how long a verdict waits to name further peers.
	gatherFor = 200 * time.Millisecond
	// repeatPatience is how long evidence is left unasked for what may only repeat an earlier desync.
	repeatPatience = 2 * time.Second
	// holderPatience is how long one member may keep us waiting for evidence
	// before another with the same state is asked too.
	holderPatience = 3 * time.Second
	// transferPatience is how long an extended peer may be silent about a transfer. It
	// outlasts a blackout of 20 s, and the link's recovery from that.
	transferPatience = 45 * time.Second
	// busyRepeat is how often a peer is told on both lanes that we may still ask, since
	// it stays only as long as it hears so.
	busyRepeat = 10 * time.Second
	// longestTransfer bounds the wait for an extended peer that trickles, or packs for ever.
	longestTransfer = 30 * time.Minute
	// longestRefusal is the longest that we put off a peer's request at a time.
	longestRefusal = 10 * time.Second
	// movingFor is how long after its last byte a transfer counts as under way.
	// QUIC can be silent for seconds under heavy loss.
	movingFor = 10 * time.Second
	// uploadIdle is how long an abandoned transfer is kept.
	uploadIdle = transferPatience
	// plainQuiet is how long a plain peer, which cannot say that it is done, is
	// given to ask for more.
	plainQuiet = 1500 * time.Millisecond
	// rematchHold is how long a plain peer that seems to have begun its next match
	// is sent nothing of ours, if no more is heard of it.
	rematchHold = 30 * time.Second
)

// This implementation's choice of sizes.
const (
	maxLingering    = 16
	maxLeftPerMatch = 64
	maxDeparted     = 256
	maxPins         = 16
	// maxEarlierStates bounds how far back a peer is asked whether it computed a contributor.
	maxEarlierStates = 512
	// contributorBytes bounds the contributors' hashes of all matches.
	contributorBytes = 8 << 20
	// aheadTicks is shared among the peers that run ahead of us; each may keep
	// at least minAheadTicks.
	aheadTicks    = 1 << 16
	minAheadTicks = 4096
	// plainBacklog is how many past ticks a plain peer is sent at the handshake.
	plainBacklog = 2000

	// fetchWindow requests of fetchTicks each keep about 64 KB in flight.
	fetchWindow = 4
	fetchTicks  = 1000
	hurryTicks  = 400
	// packetsPerFetch bounds the answer to one request.
	packetsPerFetch = 96

	transferWindow = 48 << 10
	// evidenceBytes bounds the evidence held for sending, and that being received.
	evidenceBytes = 96 << 20
	// spareBlobs bounds the answers that are kept in case another peer has the same question.
	spareBlobs = 256
	// wantsPerSpan bounds how often one peer makes us look for evidence. An extended
	// one is held to it only for ticks that are not in dispute.
	wantsPerSpan = 16
	// What an extended peer may have of us: bytes of evidence at once and for each
	// answerSpan, new requests a second, and open ones.
	bytesPerSpan      = 96 << 20
	requestsPerSecond = 25
	maxUploads        = 16
	// repliesPerSecond bounds the small answers of the extension, for each peer.
	repliesPerSecond = 50

	// quickPeers is the most extended peers that get quick batches, which cost a system
	// call each. Their loss is judged anew after lossTicks.
	quickPeers = 7
	lossTicks  = 400
	// One piece in fairShare goes to the transfer that has waited longest.
	fairShare = 4

	uncappedRate = 128 << 20
	// batchesPerSecond bounds what is sent unasked. A faster game's ticks are
	// fetched instead, which is paced by the receiver and does not overlap.
	batchesPerSecond = 400
)

// backoff is a retry timer whose wait doubles.
type backoff struct {
	at    time.Duration
	tries int
}

// arm sets the next retry. The first few come at an even pace, since one loss
// says little about the next.
func (b *backoff) arm(now, first, longest time.Duration) {
	const evenTries = 8
	b.at = now + min(longest, first<<min(max(b.tries-evenTries, 0), 8))
	b.tries++
}
