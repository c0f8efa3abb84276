// Package logqueue keeps a log that nobody reads from holding up its writer.
package logqueue

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"
)

const (
	capacity  = 128
	flushTime = time.Second
)

// A Queue passes lines to a logger from a goroutine of its own. It is safe for concurrent use.
type Queue struct {
	log     *slog.Logger
	lines   chan line
	dropped atomic.Uint64
}

type line struct {
	level slog.Level
	text  string
	attrs []slog.Attr
}

// New returns a Queue that keeps its lines until [Queue.Start].
func New(log *slog.Logger) *Queue { return &Queue{log: log, lines: make(chan line, capacity)} }

// Log queues a line, or drops it if the log is far behind. It never blocks.
func (q *Queue) Log(level slog.Level, text string, attrs ...slog.Attr) {
	select {
	case q.lines <- line{level, text, attrs}:
	default:
		q.dropped.Add(1)
	}
}

// Write logs a warning, so that a Queue can be the output of package log.
func (q *Queue) Write(text []byte) (int, error) {
	q.Log(slog.LevelWarn, strings.TrimSpace(string(text)))
	return len(text), nil
}

// Start begins to write. Stop waits for the lines that are queued, but for a second at most.
func (q *Queue) Start() (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case l := <-q.lines:
				q.write(l)
			case <-stopping:
				for len(q.lines) > 0 {
					q.write(<-q.lines)
				}
				return
			}
		}
	}()
	return func() {
		close(stopping)
		select {
		case <-stopped:
		case <-time.After(flushTime):
		}
	}
}

func (q *Queue) write(l line) {
	q.log.LogAttrs(context.Background(), l.level, l.text, l.attrs...)
	if len(q.lines) == 0 && q.dropped.Load() > 0 {
		q.log.Warn("the log fell behind, so some lines were dropped", "lines", q.dropped.Swap(0))
	}
}
