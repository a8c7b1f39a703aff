package gamesock

import (
	"testing"
	"time"
)

func startMany(t *testing.T, games, instances int) *daemon {
	server, err := Listen(Config{Token: "right", Games: games, Instances: instances})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return &daemon{Server: server, t: t}
}

func TestGamesAreServedSideBySideUpToTheLimit(t *testing.T) {
	d := startMany(t, 3, 2)
	for instance := range 3 {
		address, _ := d.Instance(instance)
		d.dialAt(address, helloLine).expect("welcome")
		if expect[*Hello](d); d.conn.Instance() != instance {
			t.Errorf("instance %d came as %d", instance, d.conn.Instance())
		}
	}
	d.dial(helloLine).expect("which is the limit")
}

func TestAPauseHoldsOneConnectionAndLosesNothing(t *testing.T) {
	d := startMany(t, 2, 0)
	first := d.dial(helloLine)
	expect[*Hello](d)
	paused := d.conn
	paused.Pause(true)
	first.send(endLine)
	d.dial(helloLine + endLine)
	expect[*Hello](d)
	expect[*End](d)
	select {
	case <-d.Batches():
		t.Fatal("the paused connection was read")
	case <-time.After(20 * time.Millisecond):
	}
	paused.Pause(false)
	if expect[*End](d); d.conn != paused {
		t.Error("the line came from another connection")
	}
	// Closing the server must end a pause too.
	paused.Pause(true)
	first.send(endLine)
}

func TestARestartWaitsForTheGameThatItMayReplace(t *testing.T) {
	now := time.Now()
	newcomer := &Conn{process: 2, joined: now}
	for want, other := range map[time.Duration]*Conn{
		dyingTime:     {process: 1, joined: now.Add(-time.Minute)},
		turnLookEvery: {process: 2, joined: now},
		0:             {process: 1, joined: now},
	} {
		if got := newcomer.patienceWith(other); got != want {
			t.Errorf("it waits %v, want %v", got, want)
		}
	}
}
