package daemon

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/lobby"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

const (
	matchIDsKept       = 4096
	earlierMatchesKept = 16
	// reconnectGrace is how long a recording, and a request for a detail, wait for a game that lost its connection.
	reconnectGrace = 3 * time.Second
)

// session is the daemon's side of one match, from begin until its linger is over.
type session struct {
	serial      int
	match       *match.Match
	hello       *gamesock.Hello
	environment map[string]string
	members     map[uint64]*participant
	pins        map[uint32]*pin
	checks      checks
	watch       watch
	testTick    *uint32
	// untold holds the desync and bundle replies that a disconnected game gets if it resumes.
	untold []gamesock.Reply

	recorder  *recorder.Recorder
	recording bool

	// endReason is empty while the match runs.
	endReason string
	endedAt   time.Duration
	closed    bool
	// comparedToEnd is the most peers that were compared to our last tick.
	comparedToEnd int
	summary       peer.Summary
	unwritten     int
}

// sessions holds the latest match, and earlier ones while they linger.
type sessions struct {
	open    []*session
	earlier []status.Match
	usedIDs [][sha256.Size]byte
}

func (all *sessions) latest() *session {
	if len(all.open) == 0 {
		return nil
	}
	return all.open[len(all.open)-1]
}

func (all *sessions) running() *session {
	if s := all.latest(); s != nil && s.endReason == "" {
		return s
	}
	return nil
}

func (all *sessions) find(serial int) *session {
	if i := slices.IndexFunc(all.open, func(s *session) bool { return s.serial == serial }); i >= 0 {
		return all.open[i]
	}
	return nil
}

// claim reports whether a match id is new, and remembers it.
func (all *sessions) claim(id string) bool {
	digest := sha256.Sum256([]byte(id))
	if slices.Contains(all.usedIDs, digest) {
		return false
	}
	all.usedIDs = appendBounded(all.usedIDs, digest, matchIDsKept)
	return true
}

// appendBounded appends, and drops the oldest beyond limit.
func appendBounded[T any](list []T, item T, limit int) []T {
	return append(slices.Delete(list, 0, max(0, len(list)+1-limit)), item)
}

func (d *Daemon) begin(begin *gamesock.Begin) error {
	previous := d.sessions.latest()
	resumable := previous != nil && previous.match.Begin.Match == begin.Match && previous.endReason != wsr.EndMatch
	switch {
	case resumable && begin.Resume:
		err := previous.match.CheckResume(begin)
		if err == nil {
			d.resume(previous)
		}
		return err
	case resumable:
		return fmt.Errorf(`match %.80q has already begun; send "resume":true to go on with it, or a new match for a rematch or reload`, begin.Match)
	case !d.sessions.claim(begin.Match):
		return fmt.Errorf("match %.80q has ended; each match or reload needs a new id, the same on all machines", begin.Match)
	}
	d.endMatch(wsr.EndReplaced)
	d.drainDetector()
	d.abandonPulls("the game had begun another match before it answered want-detail")

	s := &session{
		match: match.New(begin), hello: d.game.hello, environment: match.Environment(d.machine, d.game.hello, begin),
		members: map[uint64]*participant{}, pins: map[uint32]*pin{}, watch: watch{progressAt: d.now},
	}
	s.serial = d.detector.Begin(d.now, peer.Match{
		ID: begin.Match, LobbyKey: d.lobbyKey(begin), HashVersion: begin.HashVersion, Content: d.privacy.outbound().String(begin.Content),
		Contributors: s.match.Begin.Contributors, Spectator: begin.Spectator, Resumed: begin.Resume,
		Environment: packEnvironment(s.environment, d.privacy.outbound()),
	})
	d.sessions.open = append(d.sessions.open, s)
	d.retireSessions()
	d.enrolMembers()
	d.startRecording(s, begin.Resume)
	d.setPlaying(true)
	d.totals.Matches++
	d.log.Info("match began", zap.String("match", begin.Match), zap.Int("serial", s.serial), zap.Int("members", len(s.members)))
	return nil
}

func (d *Daemon) resume(s *session) {
	s.match.Resume()
	s.endReason, s.closed, s.comparedToEnd = "", false, 0
	d.detector.Resume(d.now)
	d.enrolMembers()
	if !s.recording {
		d.startRecording(s, true)
	}
	d.setPlaying(true)
	d.repeatPulls(s)
	for _, reply := range s.untold {
		d.reply(reply)
	}
	s.untold = nil
	d.log.Info("match resumed", zap.String("match", s.match.Begin.Match))
}

// mayResume reports whether the game lost its connection so recently that it could be back.
func (d *Daemon) mayResume(s *session) bool {
	return s == d.sessions.latest() && s.endReason == wsr.EndCrash && !d.stopping && d.now-s.endedAt < reconnectGrace
}

func (d *Daemon) endMatch(reason string) {
	s := d.sessions.running()
	if s == nil {
		return
	}
	s.watch.neverConfirmed = s.match.Unconfirmed()
	s.match.Discard(0)
	s.endReason, s.endedAt = reason, d.now
	d.noteArrival()
	d.detector.End(d.now)
	d.setPlaying(false)
	summary := d.summarize(s)
	d.log.Info("match ended", zap.String("match", s.match.Begin.Match), zap.String("reason", reason), zap.Uint64("ticks", summary.Ticks))
	d.finishRecordings()
}

func (d *Daemon) setPlaying(playing bool) {
	if d.uploads != nil {
		d.uploads.Playing(playing)
	}
}

// lobbyKey does not follow the lobby's owner, who may leave in mid-match.
func (d *Daemon) lobbyKey(begin *gamesock.Begin) uint64 {
	owner, id := uint64(0), lobby.ID(d.network.nextLobbyName())
	if begin.OwnerID != nil {
		owner = *begin.OwnerID
	}
	if begin.LobbyID != nil {
		id = *begin.LobbyID
	}
	return proto.MatchKey(owner, id)
}

// expectsPeers reports whether members may turn up, as opposed to a daemon that only records.
func (d *Daemon) expectsPeers() bool {
	inLobby := d.network.client != nil && !errors.Is(d.network.view.Err, lobby.ErrUnnamed)
	return !d.cfg.NoExchange && (inLobby || len(d.roster.members) > 0)
}

// summarize returns the match's figures, which outlast the detector's memory of it.
func (d *Daemon) summarize(s *session) peer.Summary {
	if summary, known := d.detector.Summary(s.serial); known {
		s.summary = summary
	}
	return s.summary
}

// countComplete notes, for an ended match, how many peers were compared, tick by tick, to the end.
// Plain peers only sample, so their gaps are no fault.
func (s *session) countComplete(peers []peer.Status) {
	count := 0
	for _, p := range peers {
		if p.Complete && p.Compared > 0 && (p.Missed == 0 || !p.Extended) {
			count++
		}
	}
	s.comparedToEnd = max(s.comparedToEnd, count)
}

func (d *Daemon) closeSession(closed peer.Closed) {
	s := d.sessions.find(closed.Serial)
	if s == nil {
		return
	}
	s.closed, s.summary = true, closed.Summary
	s.countComplete(closed.Members)
	if s.summary.Ticks > 0 && s.summary.Compared == 0 && d.expectsPeers() {
		d.log.Warn("nothing was compared in a match", zap.String("match", s.match.Begin.Match), zap.Uint64("ticks", s.summary.Ticks))
	}
	maps.DeleteFunc(s.pins, func(_ uint32, p *pin) bool { return !p.pending() })
	// A game that lost its connection may yet resume, and peers may then ask for earlier ticks.
	if s.endReason != wsr.EndCrash {
		d.recent.Forget(s.serial)
	}
	d.finishRecordings()
	d.retireSessions()
}

// retireSessions reduces earlier matches that are over to their figures.
func (d *Daemon) retireSessions() {
	latest := d.sessions.latest()
	d.sessions.open = slices.DeleteFunc(d.sessions.open, func(s *session) bool {
		if s == latest || !s.closed || s.unwritten > 0 {
			return false
		}
		d.endRecording(s)
		d.recent.Forget(s.serial)
		d.outcome.add(s)
		d.sessions.earlier = appendBounded(d.sessions.earlier, d.matchStatus(s), earlierMatchesKept)
		return true
	})
}
