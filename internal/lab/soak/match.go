package soak

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/lab/launcher"
)

const (
	nobody = -1
	// sampleFirstTick is where the sample game starts.
	sampleFirstTick = 1
	// stallTimeout is how long a game may go without a new tick, loading included.
	stallTimeout = 2 * time.Minute
)

// plan is what is to happen in one match.
type plan struct {
	number, ticks int
	id            string
	seed          uint32
	// The culprit goes wrong faultAfter ticks after its first.
	culprit, faultAfter int
	// The daemon of restarted, or its game, is killed restartAfter ticks in.
	restarted, restartAfter int
	restartsGame            bool
}

func (s *soak) playMatch(ctx context.Context, p *plan) error {
	for _, n := range s.nodes {
		if err := s.startGame(n, p, sampleFirstTick); err != nil {
			return err
		}
	}
	record := s.judge.begin(p)
	if err := s.watchGames(ctx, record); err != nil {
		return err
	}
	if err := s.locateFault(record); err != nil {
		return err
	}
	if s.lastWasFaulty = p.culprit != nobody; s.lastWasFaulty {
		s.faults++
	}
	if err := s.await(ctx, s.Settle, func() bool { return record.settled(s.accounts(record)) }); err != nil {
		return err
	}
	s.judge.count(record, s.accounts(record))
	s.sampler.compared.Store(s.judge.compared)
	for _, n := range s.nodes {
		n.tap.close()
		n.tap = nil
	}
	return nil
}

// locateFault notes the fault's tick. If a user's game ended before it, the
// match was clean after all, and later ones are planned to its length.
func (s *soak) locateFault(record *matchRecord) error {
	if record.culprit == nobody {
		return nil
	}
	tap := s.nodes[record.culprit].tap
	if tap == nil {
		record.faultTick = uint32(sampleFirstTick + record.faultAfter)
		return nil
	}
	seen := tap.seen()
	if seen.injected {
		record.faultTick = seen.faultTick
		return nil
	}
	if seen.span() < 2 {
		return errors.New("the game played a single tick, which leaves no room for a fault")
	}
	record.culprit, s.MatchTicks = nobody, seen.span()
	return nil
}

func (s *soak) startGame(n *node, p *plan, firstTick uint32) (err error) {
	socket, args := n.Address.Socket, s.sampleGame(n, p, firstTick)
	settings := []string{
		"match", p.id, "seed", fmt.Sprint(p.seed), "player", strconv.Itoa(n.index), "players", strconv.Itoa(s.Peers),
		"ticks", strconv.Itoa(p.ticks), "speed", fmt.Sprint(s.Speed),
	}
	var env, placeholders []string
	for pair := range slices.Chunk(settings, 2) {
		env = append(env, "WSXD_SOAK_"+strings.ToUpper(pair[0])+"="+pair[1])
		placeholders = append(placeholders, "{"+pair[0]+"}", pair[1])
	}
	if len(s.Game) > 0 {
		if n.tap == nil {
			if n.tap, err = startTap(s.socketFor(n.label()+"-tap"), n.Address.Socket, p, n.index == p.culprit); err != nil {
				return err
			}
		}
		socket, args = n.tap.address, slices.Clone(s.Game)
	}
	for i := range args[1:] {
		args[1+i] = strings.NewReplacer(placeholders...).Replace(args[1+i])
	}
	env = append(env, "WSXD_SOCKET="+socket, "WSXD_SOCKET_TOKEN="+n.Address.Token, "WSXD_ADDRESS_FILE="+n.AddressFile)
	if n.game, err = launcher.Start(launcher.Command{Program: args[0], Args: args[1:], Env: env, Output: filepath.Join(n.Dir, "game.log")}); err != nil {
		return fmt.Errorf("cannot start the game: %w", err)
	}
	return nil
}

func (s *soak) sampleGame(n *node, p *plan, firstTick uint32) []string {
	args := []string{s.Binary, "sample-game", "--wait", "--match={match}", "--seed={seed}", "--player={player}", "--players={players}", "--ticks={ticks}", "--speed={speed}"}
	if n.index == p.culprit {
		args = append(args, "--bug=stale-value", fmt.Sprint("--bug-tick=", sampleFirstTick+p.faultAfter))
	}
	if firstTick != sampleFirstTick {
		args = append(args, "--resume", fmt.Sprint("--first-tick=", firstTick))
	}
	return args
}

// current returns the daemon's account of the match, or nil before it has begun there.
func (n *node) current(p *plan) *status.Match {
	if m := n.Status.Match; m != nil && m.ID == p.id {
		return m
	}
	return nil
}

// watchGames returns when all games have ended, and makes the planned kill on the way.
func (s *soak) watchGames(ctx context.Context, record *matchRecord) error {
	ticks, progressed := uint64(0), time.Now()
	for lastPoll := time.Now(); ; {
		playing, err := s.reapGames(record.plan)
		if err != nil || !playing {
			return err
		}
		if err := sleep(ctx, pollInterval/2); err != nil {
			return err
		}
		if record.restarted != nobody && !record.killed {
			if err := s.restartIfDue(ctx, record); err != nil {
				return err
			}
		}
		if time.Since(lastPoll) < time.Second {
			continue
		}
		if err := s.poll(ctx); err != nil {
			return err
		}
		lastPoll = time.Now()
		var sum uint64
		for _, n := range s.nodes {
			sum += n.Status.Totals.Ticks
		}
		if sum != ticks {
			ticks, progressed = sum, lastPoll
		} else if time.Since(progressed) > stallTimeout {
			return fmt.Errorf("no game has sent a tick for %s; a game must connect to WSXD_SOCKET and play by itself", stallTimeout)
		}
	}
}

func (s *soak) reapGames(p *plan) (playing bool, err error) {
	for _, n := range s.nodes {
		switch {
		case n.game == nil:
		case n.tap != nil && n.tap.seen().ended:
			if n.tap.seen().finals == 0 {
				return false, fmt.Errorf("the game of %s ended its match without a tick", n.label())
			}
			n.stopGame(stopGrace)
		case n.game.Running():
			playing = true
		case n.game.Failed():
			return false, fmt.Errorf("the game of %s failed in match %d: %s", n.label(), p.number, n.game.Ending())
		case n.tap != nil && !n.tap.drain():
			return false, fmt.Errorf("the game of %s ended without sending a tick to WSXD_SOCKET: %s", n.label(), n.game.Ending())
		default:
			n.stopGame(0)
		}
	}
	return playing, nil
}

func (s *soak) restartIfDue(ctx context.Context, record *matchRecord) error {
	n := s.nodes[record.restarted]
	if err := n.refresh(ctx); err != nil {
		return err
	}
	m := n.current(record.plan)
	if m == nil || n.game == nil || m.LastTick == nil || !m.Running || int(*m.LastTick-*m.FirstTick) < record.restartAfter {
		return nil
	}
	record.killed = true
	s.judge.restarts++
	if !record.restartsGame {
		s.judge.hear(n.index, n.Status)
		s.judge.forget(n.index)
		n.Stop(0)
		record.comparedBeforeKill = map[int]uint64{}
		for _, other := range slices.Delete(slices.Clone(s.nodes), n.index, n.index+1) {
			if err := other.refresh(ctx); err != nil {
				return err
			}
			if peer := findPeer(other.Status, n.Name); peer != nil && other.current(record.plan) != nil {
				record.comparedBeforeKill[other.index] = peer.Compared
			}
		}
		return s.startDaemon(ctx, n)
	}
	n.stopGame(0)
	return s.startGame(n, record.plan, *m.LastTick+1)
}

// accounts gathers what each daemon says of the match.
func (s *soak) accounts(record *matchRecord) []account {
	accounts := make([]account, len(s.nodes))
	for i, n := range s.nodes {
		accounts[i] = account{name: n.Name, status: n.Status, match: n.current(record.plan), sent: uint64(record.ticks)}
		if n.tap != nil {
			accounts[i].sent = n.tap.seen().finals
		}
	}
	return accounts
}
