package client

import "time"

// flushAfter is how much may be queued before a call flushes without being asked.
const flushAfter = 64 << 10

// A priority is how many sixteenths of the queue a line may fill.
type priority int

const (
	optional  priority = 12 // details, traces and logs
	essential priority = 15 // hashes, inputs, checks and packets
	urgent    priority = 16 // lines that give the others their meaning
)

// queue holds lines. They enter whole, so the daemon always sees a prefix of what was queued.
type queue struct {
	ring
	capacity int
	excess   int // the bytes of one large line, which do not count
}

func (q *queue) limit(p priority) int { return q.capacity / 16 * int(p) }

func (q *queue) fits(n int, p priority) bool { return q.size-q.excess+n <= q.limit(p) }

func (q *queue) discard(n int) {
	q.ring.discard(n)
	q.excess = max(q.excess-n, 0)
}

// mayExceed reports whether a line may be the one beyond the capacity. That is
// worth its delay where the states after it are small patches.
func (c *Client) mayExceed(n int) bool {
	return c.stream.offered && c.queue.excess == 0 && n > c.queue.limit(optional)/2 && n <= maxLine
}

// send reports whether the line was taken.
func (c *Client) send(line []byte, p priority) bool {
	if !c.writable {
		return false
	}
	if !c.queue.fits(len(line), p) {
		if c.options.Wait || !c.mayExceed(len(line)) {
			return c.options.Wait && c.sendWaiting(line)
		}
		c.queue.excess = len(line)
		if len(c.queue.bytes) < c.queue.capacity+len(line) {
			c.queue.grow(c.queue.capacity + len(line) + len(line)/8)
		}
	}
	c.queue.push(line)
	if c.unflushed += len(line); c.unflushed >= flushAfter {
		c.writeQueue()
	}
	return true
}

func (c *Client) sendWaiting(line []byte) bool {
	if c.drain(time.Time{}); c.writable {
		if _, err := c.link.write(line, time.Time{}); err != nil {
			c.breakLink()
		}
	}
	return c.writable
}

// sendControl is for lines that cannot be skipped: ticks after a lost begin
// would count for the wrong match. Without room it drops the connection, and
// the next one starts from the present.
func (c *Client) sendControl(line []byte) {
	if line != nil && c.writable && !c.send(line, urgent) {
		if len(line) > c.queue.capacity {
			c.complaint = "the match's setup is larger than the client's buffer: raise BufferBytes"
		}
		c.abandonLink()
	}
}

func (c *Client) abandonLink() {
	c.breakLink()
	c.link.socket.Close()
}

// Flush hands the socket as much as it takes at once. Poll does this too.
func (c *Client) Flush() {
	c.writeQueue()
	if c.match.owed() && c.settleRollback(essential) {
		c.writeQueue()
	}
}

func (c *Client) writeQueue() {
	c.unflushed = 0
	if c.options.Wait {
		c.drain(time.Time{}) // running far ahead would outrun the states kept for pulling
	}
	for c.queue.size > 0 {
		front := c.queue.front()
		n, err := c.link.tryWrite(front)
		c.queue.discard(n)
		if err != nil {
			c.breakLink()
		}
		if n < len(front) {
			return
		}
	}
}

// drain empties the queue, or gives up the link at the deadline.
func (c *Client) drain(deadline time.Time) {
	for c.queue.size > 0 {
		n, err := c.link.write(c.queue.front(), deadline)
		c.queue.discard(n)
		if err != nil {
			c.breakLink()
		}
	}
}
