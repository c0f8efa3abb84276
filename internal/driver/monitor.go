package driver

import (
	"context"
	"errors"
	"log/slog"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/core"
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
	heldUpAt  group.Time
	knownAt   string // the last address at which the cluster had this member
}

type logLine struct {
	level slog.Level
	text  string
	attrs []slog.Attr
}

func newMonitor(log *slog.Logger) monitor {
	return monitor{log: log, lines: make(chan logLine, 16), refusedAt: -reminder, heldUpAt: -reminder}
}

// report queues a line, or drops it if the log is far behind.
func (m *monitor) report(level slog.Level, text string, attrs ...slog.Attr) {
	select {
	case m.lines <- logLine{level, text, attrs}:
	default:
	}
}

func (d *Driver) writeLog() {
	write := func(l logLine) { d.log.LogAttrs(context.Background(), l.level, l.text, l.attrs...) }
	for {
		select {
		case l := <-d.lines:
			write(l)
		case <-d.finished:
			for len(d.lines) > 0 {
				write(<-d.lines)
			}
			var reason error
			if d.Step(func() { reason = d.Machine.Stopped() }); reason != core.ErrClosed { //nolint:errorlint // a plain Close is no news
				write(logLine{slog.LevelError, "stopped", []slog.Attr{slog.String("reason", reason.Error())}})
			}
			return
		}
	}
}

// watch runs within each timed step.
func (d *Driver) watch() {
	g := d.Machine.Group
	if d.Machine.Stopped() != nil {
		return
	}
	if s := g.Session(); s != d.session {
		if d.session != 0 {
			d.report(slog.LevelWarn, "this node's lease ended, and with it any locks that it held; it will rejoin")
		}
		d.session = s
	}
	d.watchHandover()
	d.watchAddress()
	switch now := g.Now(); {
	case g.Ready():
		if d.warnedAt != 0 {
			d.report(slog.LevelInfo, "ready")
		}
		d.readyAt, d.warnedAt = now, 0
	case now-d.readyAt > d.Config.TTL && (d.warnedAt == 0 || now-d.warnedAt > reminder):
		d.warnedAt = now
		d.report(slog.LevelWarn, "not ready", slog.String("reason", g.Problem()))
	}
}

// watchHandover tells of one that outlasts a dead node like this one. The node is
// ready meanwhile, so nothing else would say why no lock is granted.
func (d *Driver) watchHandover() {
	now := d.Machine.Group.Now()
	if why, age := d.Machine.Holdup(); age > 2*d.Config.TTL && now-d.heldUpAt >= reminder {
		d.heldUpAt = now
		d.report(slog.LevelWarn, "this member grants no locks", slog.String("reason", why))
	}
}

// watchAddress tells of a move that the cluster has not been told of. The member
// works, as it dials the others, but clients can't reach it.
func (d *Driver) watchAddress() {
	m := d.Machine.Group.View().Member(d.Config.ID)
	if !d.Machine.Group.Votes() || m.Addr == d.knownAt {
		return
	}
	d.knownAt = m.Addr
	for _, listed := range d.Config.Peers {
		if listed.ID == m.ID && listed.Addr != m.Addr {
			d.report(slog.LevelWarn, "the cluster knows this member by another address than its peer list does; if it has moved, add it again with the new one",
				slog.String("known", m.Addr), slog.String("listed", listed.Addr))
		}
	}
}

// reportDial tells of the failures that won't mend by themselves.
func (d *Driver) reportDial(addr string, err error) {
	if now := d.Machine.Group.Now(); (errors.Is(err, mesh.ErrAuth) || errors.Is(err, mesh.ErrVersion)) && now-d.refusedAt >= reminder {
		d.refusedAt = now
		d.report(slog.LevelWarn, "a connection was refused", slog.String("addr", addr), slog.String("reason", err.Error()))
	}
}
