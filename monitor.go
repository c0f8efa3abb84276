package peerlock

import (
	"context"
	"errors"
	"log/slog"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/group"
	"github.com/peerlock/peerlock/internal/mesh"
)

// reminder is the time between two lines about one lasting problem.
const reminder = time.Minute

// A monitor decides what is worth a line in the log: nothing, while all is well.
type monitor struct {
	log   *slog.Logger
	lines chan logLine // a handler that blocks must not hold up a lease

	session   alg.Session
	readyAt   group.Time // when it was last ready
	warnedAt  group.Time // about not being ready; 0 if it has not
	refusedAt group.Time
}

type logLine struct {
	level slog.Level
	text  string
	attrs []slog.Attr
}

func newMonitor(log *slog.Logger) monitor {
	return monitor{log: log, lines: make(chan logLine, 16), refusedAt: -reminder}
}

// report queues a line, or drops it if the log is far behind.
func (m *monitor) report(level slog.Level, text string, attrs ...slog.Attr) {
	select {
	case m.lines <- logLine{level, text, attrs}:
	default:
	}
}

func (n *Node) writeLog() {
	write := func(l logLine) { n.log.LogAttrs(context.Background(), l.level, l.text, l.attrs...) }
	for {
		select {
		case l := <-n.lines:
			write(l)
		case <-n.finished:
			for len(n.lines) > 0 {
				write(<-n.lines)
			}
			var reason error
			if n.step(func() { reason = n.machine.Stopped() }); reason != ErrClosed { //nolint:errorlint // a plain Close is no news
				write(logLine{slog.LevelError, "stopped", []slog.Attr{slog.String("reason", reason.Error())}})
			}
			return
		}
	}
}

// watch runs within each timed step.
func (n *Node) watch() {
	g := n.machine.Group
	if n.machine.Stopped() != nil {
		return
	}
	if s := g.Session(); s != n.session {
		if n.session != 0 {
			n.report(slog.LevelWarn, "this node's lease ended, and with it any locks that it held; it will rejoin")
		}
		n.session = s
	}
	switch now := g.Now(); {
	case g.Ready():
		if n.warnedAt != 0 {
			n.report(slog.LevelInfo, "ready")
		}
		n.readyAt, n.warnedAt = now, 0
	case now-n.readyAt > n.ttl && (n.warnedAt == 0 || now-n.warnedAt > reminder):
		n.warnedAt = now
		n.report(slog.LevelWarn, "not ready", slog.String("reason", g.Problem()))
	}
}

// reportDial tells of the failures that won't mend by themselves.
func (n *Node) reportDial(addr string, err error) {
	if now := n.machine.Group.Now(); (errors.Is(err, mesh.ErrAuth) || errors.Is(err, mesh.ErrVersion)) && now-n.refusedAt >= reminder {
		n.refusedAt = now
		n.report(slog.LevelWarn, "a connection was refused", slog.String("addr", addr), slog.String("reason", err.Error()))
	}
}
