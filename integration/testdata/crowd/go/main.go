// The twin of crowd.c.
package main

import (
	"encoding/binary"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/wsxd/wsxd/client"
)

const frames = 32

var (
	intNames   = [...]string{"id", "team", "health", "mana", "target", "order", "cooldown", "ammo", "flags"}
	floatNames = [...]string{"x", "y", "z", "vx", "vy", "vz", "angle", "speed"}
)

type entity struct {
	Ints   [len(intNames)]int32
	Floats [len(floatNames)]float32
}

func main() {
	file, _ := os.ReadFile(os.Args[1])
	count, _ := strconv.Atoi(os.Args[2])
	ticks, _ := strconv.Atoi(os.Args[3])
	details, _ := strconv.Atoi(os.Args[4])
	entities := make([]entity, frames*count)
	if _, err := binary.Decode(file, binary.NativeEndian, entities); err != nil {
		log.Fatal(err)
	}
	c := client.Open(client.Options{Game: "crowd"})
	if _, ok := c.Next(-1); !ok {
		log.Fatal("no daemon")
	}
	c.Begin(client.Match{ID: "m", Components: []string{"entities"}, Details: client.DetailMode(details)})
	for tick := range ticks {
		s, frame := c.State(uint32(tick)), tick%(2*frames-2)-frames+1
		s.Array("entities")
		for i := range count {
			e := &entities[max(frame, -frame)*count+i]
			s.Object("")
			for f, name := range &intNames {
				s.Int(name, int64(e.Ints[f]))
			}
			for f, name := range &floatNames {
				s.Float32(name, e.Floats[f])
			}
			s.End()
		}
		s.Send()
		for c.Poll(); c.Stats().QueuedBytes > 0; {
			c.Next(time.Millisecond)
		}
	}
	if c.Stats().ShedDetails > 0 || c.Close() != nil {
		log.Fatal("states were shed")
	}
}
