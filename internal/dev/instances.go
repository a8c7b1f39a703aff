package dev

import (
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/bounded"
)

// lastLines is how long after an instance's exit a connection of its may still be waiting to be accepted.
const lastLines = time.Second

// instance is a game that we launched. It has a socket of its own, so its
// matches pair up with the others' however far apart in time they run.
type instance struct {
	connections    int
	played, exited bool
	exitedAt       time.Duration
}

func instanceName(number int) string { return fmt.Sprint("game-", number) }

func (i *instance) nameConnection(number int) string {
	if i.connections++; i.connections == 1 {
		return instanceName(number)
	}
	return fmt.Sprintf("%s.%d", instanceName(number), i.connections)
}

func (d *desk) notePlayed(c *client) {
	if c.instance == 0 {
		d.unlaunchedPlayed++
	} else {
		d.instances[c.instance-1].played = true
	}
}

func (d *desk) noteExit(number int) {
	d.instances[number-1].exited, d.instances[number-1].exitedAt = true, d.now()
}

// silentInstances names those that played nothing, unless they may have found the common socket instead of their own.
func (d *desk) silentInstances() (names []string) {
	for n, i := range d.instances {
		if !i.played {
			names = append(names, instanceName(n+1))
		}
	}
	if len(names) <= d.unlaunchedPlayed {
		return nil
	}
	return names
}

func (p *play) stopAwaiting() {
	if d := p.desk; p.awaitedInstances() > 0 && !slices.Contains(d.outOfStep, p.id) {
		d.outOfStep = bounded.Append(d.outOfStep, p.id, maxPlays)
	}
	p.hurried = true
}

// awaitedInstances counts those that may yet join the play.
func (p *play) awaitedInstances() (awaited int) {
	d := p.desk
	if d.stopped || p.hurried || len(d.instances) == 0 {
		return 0
	}
	var seated [MaxGames + 1]bool
	for _, s := range p.seats {
		seated[s.client.instance] = true
	}
	for n, i := range d.instances {
		connected := func(c *client) bool { return c.instance == n+1 && c.conn != nil }
		if !seated[n+1] && (!i.exited || d.now()-i.exitedAt < lastLines || slices.ContainsFunc(d.clients, connected)) {
			awaited++
		}
	}
	return awaited
}
