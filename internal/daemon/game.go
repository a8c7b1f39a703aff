package daemon

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/peer"
)

// game is the connected game; hello outlasts the connection, for the status.
type game struct {
	conn  *gamesock.Conn
	hello *gamesock.Hello
	// refusedBegin is set from a refused begin until a begin or a tick shows that the game plays a match we know.
	refusedBegin error
	firstRefusal string
	// hangUpBy is set once the game has closed its sending side.
	hangUpBy time.Duration
}

// verdictGrace outlasts the wait for a plain peer's components.
const verdictGrace = 1500 * time.Millisecond

var errNoMatch = errors.New("no match is running; send begin first")

func (d *Daemon) handleBatch(batch gamesock.Batch) {
	d.intake.postponed = gamesock.Batch{}
	for i, message := range batch.Messages {
		if _, begins := message.(*gamesock.Begin); begins && !d.intake.gaveUp && d.tooManyMatches() {
			d.intake.postponed = gamesock.Batch{Conn: batch.Conn, Messages: batch.Messages[i:]}
			break
		}
		if err := d.handleMessage(batch.Conn, message); err != nil {
			d.refuseLine(message.LineNumber(), err)
		}
	}
	d.noteArrival()
}

func (d *Daemon) refuseLine(line uint64, err error) {
	if d.totals.BadLines++; d.totals.BadLines == 1 {
		d.game.firstRefusal = fmt.Sprintf("line %d: %v", line, err)
	}
	d.log.Warn("refused a line from the game", zap.Uint64("line", line), zap.Error(err))
	d.reply(gamesock.Error{Line: line, Message: err.Error()})
}

func (d *Daemon) handleMessage(conn *gamesock.Conn, message gamesock.Message) error {
	if d.stopping && playsOn(message) {
		return nil
	}
	switch message := message.(type) {
	case *gamesock.Tick:
		return d.takeTick(message)
	case *gamesock.Confirm:
		return d.takeConfirm(message)
	case *gamesock.Detail:
		d.takeDetail(message)
	case *gamesock.Packet:
		return d.takeCarriedPacket(message)
	case *gamesock.Hello:
		d.connect(conn, message)
	case *gamesock.Closed:
		d.disconnect(message)
	case *gamesock.Begin:
		d.game.refusedBegin = d.begin(message)
		return d.game.refusedBegin
	case *gamesock.End:
		s := d.sessions.running()
		if s == nil {
			return errNoMatch
		}
		d.takeFrames(s, s.match.End())
		d.endMatch(wsr.EndMatch)
	case *gamesock.Check:
		return d.takeCheck(message)
	case *gamesock.Log:
		d.book.GameLine(message.Text)
	case *gamesock.Join:
		return d.joinForGame(message)
	case *gamesock.Leave:
		d.planMove(new(move))
	case *gamesock.Members:
		return d.takeCarriedMembers(message)
	case *gamesock.BadLine:
		if s := d.sessions.running(); s != nil {
			s.match.Spoil(message)
			if message.Type == "tick" {
				s.watch.tickLines++
			}
		}
		if message.Type == "begin" && !message.Partial {
			d.game.refusedBegin = message.Err
		}
		return message.Err
	}
	return nil
}

// playsOn picks the messages that a stopping daemon has no more use for, through no fault of the game.
func playsOn(message gamesock.Message) bool {
	switch message.(type) {
	case *gamesock.Begin, *gamesock.Tick, *gamesock.Confirm, *gamesock.End, *gamesock.Join:
		return true
	}
	return false
}

func (d *Daemon) connect(conn *gamesock.Conn, hello *gamesock.Hello) {
	d.hangUp()
	d.game.conn, d.game.hello = conn, hello
	d.privacy.noteEvidence(hello.Build)
	d.log.Info("game connected", zap.String("game", hello.Game), zap.String("build", hello.Build))
	if d.cfg.GameCarriesPackets {
		for _, m := range d.roster.members {
			d.detector.LinkUp(d.now, m.id)
		}
	}
}

func (d *Daemon) disconnect(closed *gamesock.Closed) {
	d.endMatch(wsr.EndCrash)
	// A game that only closed its sending side still gets what its last lines caused.
	d.drainDetector()
	d.log.Info("game disconnected", zap.Error(closed.Err))
	d.game.hangUpBy = d.now + verdictGrace
	d.hangUpWhenDue()
}

// hangUpWhenDue closes a connection that has ended, once the verdict on a mismatch already seen is out.
func (d *Daemon) hangUpWhenDue() {
	if s := d.sessions.latest(); s == nil || d.now >= d.game.hangUpBy || !d.summarize(s).Pending {
		d.hangUp()
	}
}

func (d *Daemon) hangUp() {
	d.game.conn.Close()
	d.game.conn, d.game.hangUpBy = nil, 0
	d.expirePulls()
	d.finishRecordings()
}

func (d *Daemon) reply(reply gamesock.Reply) bool {
	if d.game.conn == nil {
		return false
	}
	sent := d.game.conn.Send(reply)
	if !sent {
		d.totals.QueueDrops[dropReply]++
	}
	return sent
}

func (d *Daemon) send(packet peer.Packet) {
	switch {
	case d.cfg.GameCarriesPackets:
		if !d.game.conn.Send(gamesock.SendPacket{Peer: packet.To, Reliable: packet.Reliable, Data: packet.Data}) {
			d.totals.PacketsDropped[dropGameAbsent]++
		}
	case d.network.transport != nil:
		d.network.transport.Send(packet.To, packet.Data, packet.Reliable)
	}
}

func (d *Daemon) needCarrier(messageType string) error {
	if d.cfg.GameCarriesPackets {
		return nil
	}
	return fmt.Errorf("%s is for a game that carries the packets; start wsxd with --transport game", messageType)
}

func (d *Daemon) takeCarriedPacket(packet *gamesock.Packet) error {
	err := d.needCarrier("packet")
	if err == nil {
		d.detector.Receive(d.now, packet.Peer, packet.Data)
		// The game's next line may take away the tick that this packet asks about.
		d.drainDetector()
	}
	return err
}

func (d *Daemon) takeCarriedMembers(list *gamesock.Members) error {
	if err := d.needCarrier("members"); err != nil {
		return err
	}
	// What is due for the old members goes out before they are forgotten.
	d.drainDetector()
	d.network.move, d.roster.carriedSelf = nil, list.Self
	d.privacy.noteMember(list.Self, "")
	listed := make([]listing, len(list.Members))
	for i, m := range list.Members {
		listed[i] = listing{id: m.ID, name: m.Name, keys: m.Keys}
	}
	d.updateRoster(listed, nil)
	return nil
}
