package daemon

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/gamesock"
	"github.com/wsxd/wsxd/internal/wsr"
	"github.com/wsxd/wsxd/peer"
)

// game is the connected game; hello outlasts the connection, for the status.
type game struct {
	conn  *gamesock.Conn
	hello *gamesock.Hello
}

var errNoMatch = errors.New("no match is running; send begin first")

func (d *Daemon) handleBatch(batch gamesock.Batch) {
	for _, message := range batch.Messages {
		if err := d.handleMessage(batch.Conn, message); err != nil {
			d.totals.BadLines++
			d.log.Warn("refused a line from the game", zap.Uint64("line", message.LineNumber()), zap.Error(err))
			d.reply(gamesock.Error{Line: message.LineNumber(), Message: err.Error()})
		}
	}
	d.noteArrival()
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
		return d.begin(message)
	case *gamesock.End:
		if d.sessions.running() == nil {
			return errNoMatch
		}
		d.endMatch(wsr.EndMatch)
	case *gamesock.Check:
		return d.takeCheck(message)
	case *gamesock.Log:
		d.book.GameLine(message.Text)
	case *gamesock.Join:
		return d.joinForGame(message)
	case *gamesock.Leave:
		d.leaveLobby()
	case *gamesock.Members:
		return d.takeCarriedMembers(message)
	case *gamesock.BadLine:
		if s := d.sessions.running(); s != nil {
			s.match.Spoil(message)
			s.refusedBegin = s.refusedBegin || message.Type == "begin"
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
	d.game = game{conn: conn, hello: hello}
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
	d.game.conn.Close()
	d.game.conn = nil
	d.abandonPulls("the game had disconnected before it answered want-detail")
	d.log.Info("game disconnected", zap.Error(closed.Err))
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
	d.roster.carriedSelf = list.Self
	d.privacy.noteMember(list.Self, "")
	listed := make([]listing, len(list.Members))
	for i, m := range list.Members {
		listed[i] = listing{id: m.ID, name: m.Name, keys: m.Keys}
	}
	d.updateRoster(listed, nil)
	return nil
}
