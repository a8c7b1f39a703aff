package live

import (
	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/fetch"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// provide answers a peer's request for our evidence.
func (c *Comparer) provide(want peer.Want) {
	m := c.Find(want.Serial)
	if m == nil {
		c.detector.Provide(c.now(), want, nil)
		return
	}
	p := c.Session.Pin(m.Match, want.Tick)
	p.WhenReady(func() {
		switch {
		case fetch.WantsAftermath(want.Question):
			c.afterAftermath(m, want.Tick, func() { c.answer(m, p, want) })
		case want.Question != "":
			c.answer(m, p, want)
		case want.Bare && len(p.Detail) > proto.MaxDetail:
			c.detector.Provide(c.now(), want, nil)
		case want.Bare:
			c.detector.Provide(c.now(), want, redactJSON(c.cfg.Privacy.Outbound(), p.Detail))
		case p.Packed != nil:
			c.detector.Provide(c.now(), want, p.Packed)
		default:
			c.packFor(m, p, want)
		}
	})
}

func (c *Comparer) shared(m *Match, p *game.Pin) sharedEvidence {
	evidence := sharedEvidence{TickEvidence: p.TickEvidence, test: m.testTick != nil && *m.testTick == p.Tick}
	if !m.filesTold {
		evidence.files = c.Files
	}
	return evidence
}

// packFor packs a pin once, however many peers are waiting for it.
func (c *Comparer) packFor(m *Match, p *game.Pin, want peer.Want) {
	if c.packing[p] = append(c.packing[p], want); len(c.packing[p]) > 1 {
		return
	}
	evidence, redactor := c.shared(m, p), c.cfg.Privacy.Outbound()
	var packed []byte
	c.cfg.Background(func() (err error) {
		packed, err = evidence.pack(redactor)
		return err
	}, func(err error) {
		if err != nil {
			c.log.Warn("cannot pack evidence for a peer", zap.Uint32("tick", p.Tick), zap.Error(err))
		}
		p.Packed = packed
		for _, want := range c.packing[p] {
			c.detector.Provide(c.now(), want, packed)
		}
		delete(c.packing, p)
	})
}
