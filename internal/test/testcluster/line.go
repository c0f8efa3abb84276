package testcluster

import (
	"net"
	"sync"
	"time"
)

// A Line joins one host to the network, at a limited rate each way. All the host's
// connections share its two queues, which are as good as endless: a writer never waits.
type Line struct {
	tasks *sync.WaitGroup

	mu       sync.Mutex
	rate     int // bytes a second, or 0 for no limit
	delay    time.Duration
	up, down lane
}

// A lane is one direction of a Line.
type lane struct {
	emptyAt time.Time
	bytes   int
}

// Line puts the host's later connections on a line, which has no limit yet.
func (c *Cluster) Line(host string) *Line {
	l := &Line{tasks: &c.Tasks}
	c.Net.locked(func() { c.Net.lines[host] = l })
	return l
}

// Limit sets the bytes a second and the delay, each way, and starts the count of Sent anew.
func (l *Line) Limit(rate int, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rate, l.delay, l.up.bytes = rate, delay, 0
}

// Sent counts the bytes that the host has written.
func (l *Line) Sent() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up.bytes
}

// enqueue returns when so many bytes, written now, will arrive.
func (l *Line) enqueue(way *lane, bytes int) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); way.emptyAt.Before(now) {
		way.emptyAt = now
	}
	way.bytes += bytes
	if l.rate != 0 {
		way.emptyAt = way.emptyAt.Add(time.Duration(bytes) * time.Second / time.Duration(l.rate))
	}
	return way.emptyAt.Add(l.delay)
}

// attach returns the host's end of a connection that runs over the line.
func (l *Line) attach(network net.Conn) net.Conn {
	host, near := net.Pipe()
	l.carry(&l.up, near, network)
	l.carry(&l.down, network, near)
	return host
}

// carry copies one direction of a connection, and then closes its far end.
func (l *Line) carry(way *lane, from, to net.Conn) {
	type segment struct {
		data []byte
		due  time.Time
	}
	segments := make(chan segment, 1<<14)
	l.tasks.Go(func() {
		defer close(segments)
		for {
			data := make([]byte, 1500)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			segments <- segment{data[:n], l.enqueue(way, n)}
		}
	})
	l.tasks.Go(func() {
		for s := range segments {
			time.Sleep(time.Until(s.due))
			_, _ = to.Write(s.data) // a closed end is seen by the reader of the other direction
		}
		_ = to.Close()
	})
}
