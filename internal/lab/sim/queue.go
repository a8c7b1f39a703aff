package sim

import "time"

// queue is virtual time: a binary heap of what is to happen, in a stable order.
// container/heap would allocate for every event.
type queue struct {
	now    time.Duration
	serial uint64
	heap   []event
}

type event struct {
	at     time.Duration
	serial uint64
	do     func()
}

func (e event) before(other event) bool {
	return e.at < other.at || e.at == other.at && e.serial < other.serial
}

func (q *queue) at(at time.Duration, do func()) {
	q.serial++
	q.heap = append(q.heap, event{max(at, q.now), q.serial, do})
	for n := len(q.heap) - 1; n > 0 && q.heap[n].before(q.heap[(n-1)/2]); n = (n - 1) / 2 {
		q.heap[n], q.heap[(n-1)/2] = q.heap[(n-1)/2], q.heap[n]
	}
}

// step runs the next event. There must be one.
func (q *queue) step() {
	next, last := q.heap[0], len(q.heap)-1
	q.heap[0] = q.heap[last]
	q.heap = q.heap[:last]
	for n, child := 0, 1; child < last; n, child = child, 2*child+1 {
		if child+1 < last && q.heap[child+1].before(q.heap[child]) {
			child++
		}
		if !q.heap[child].before(q.heap[n]) {
			break
		}
		q.heap[n], q.heap[child] = q.heap[child], q.heap[n]
	}
	q.now = next.at
	next.do()
}
