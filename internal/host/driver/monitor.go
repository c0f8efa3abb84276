package driver

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/logqueue"
	"github.com/peerlock/peerlock/internal/node"
)

// reminder is the time between two lines about one lasting problem.
const reminder = time.Minute

// A monitor decides what is worth a line in the log: changes to the cluster, and trouble.
type monitor struct {
	config  *config.Config
	queue   *logqueue.Queue // a handler that blocks must not hold up a lease
	changes changeLog
	dials   dialLog

	session     alg.Session
	readyAt     peer.Time // when it was last ready
	warnedAt    peer.Time // about not being ready; 0 if it has not
	heldUpAt    peer.Time
	holdup      string // the last that it told of, while that lasts
	listChecked bool
	knownAt     string // the last address at which the cluster had this member
}

func newMonitor(c *config.Config) monitor {
	queue := logqueue.New(c.Logger.With("peerlock", c.ID))
	return monitor{config: c, queue: queue, changes: changeLog{queue: queue}, dials: newDialLog(queue, c.TTL), heldUpAt: -reminder}
}

// report never blocks.
func (m *monitor) report(level slog.Level, text string, attrs ...slog.Attr) {
	m.queue.Report(level, text, attrs...)
}

// writeLog writes the queued lines until the machine has closed, and then says why it has.
func (d *Driver) writeLog() error {
	defer d.monitor.queue.Start()()
	<-d.finished
	var reason error
	if d.step(func() { reason = d.node.Stopped() }); reason != errs.ErrClosed { //nolint:errorlint // a plain Close is no news
		d.monitor.report(slog.LevelError, "stopped", slog.String("reason", reason.Error()))
	}
	return nil
}

// watchView runs within each step, and tells a member's log of a new view.
func (m *monitor) watchView(n *node.Node) {
	if v := n.View(); v != m.changes.view && !m.config.Client {
		m.changes.follow(n.Now(), v, n.UsesSlots())
	}
}

// watch runs within each timed step, and tells of a lost lease or of trouble that lasts.
func (m *monitor) watch(n *node.Node) {
	if n.Stopped() != nil {
		return
	}
	if s := n.Session(); s != m.session {
		if m.session != 0 {
			m.report(slog.LevelWarn, "this node's lease ended, and with it any locks that it held; it will rejoin")
		}
		m.session = s
	}
	// A member that is cut off finds everybody silent.
	if m.changes.silent = nil; n.IsVoter() && n.Quorum() {
		m.changes.silent = n.Silent()
	}
	m.watchHoldup(n)
	m.watchAddress(n)
	m.watchPeerList(n)
	switch now := n.Now(); {
	case n.Ready():
		if m.warnedAt != 0 {
			m.report(slog.LevelInfo, "ready")
		}
		m.readyAt, m.warnedAt = now, 0
	case now-m.readyAt > m.config.TTL && (m.warnedAt == 0 || now-m.warnedAt > reminder):
		m.warnedAt = now
		m.report(slog.LevelWarn, "not ready", slog.String("reason", n.Unready()))
	}
}

// watchHoldup tells of one that outlasts the heartbeats which report it. The node may be
// ready meanwhile, so nothing else would say why a lock is not granted.
func (m *monitor) watchHoldup(n *node.Node) {
	now := n.Now()
	switch h, age := n.Service.Holdup(""); {
	case h.Why == "" && m.holdup != "":
		m.holdup = ""
		if n.Ready() {
			m.report(slog.LevelInfo, "locks are no longer held up")
		}
	case h.Why == "" || age <= lease.Silence(m.config.TTL) || n.Problem() != "":
	case now-m.heldUpAt >= reminder || h.Why != m.holdup && now-m.heldUpAt >= m.config.TTL:
		m.holdup, m.heldUpAt = h.Why, now
		m.report(slog.LevelWarn, "locks are held up", slog.String("reason", h.String()))
	}
}

// watchAddress tells of a move that the cluster has not been told of. The member
// works, as it dials the others, but clients can't reach it.
func (m *monitor) watchAddress(n *node.Node) {
	self := n.View().Member(m.config.ID)
	if !n.IsVoter() || self.Addr == m.knownAt {
		return
	}
	m.knownAt = self.Addr
	for _, listed := range m.config.Peers {
		if listed.ID == self.ID && listed.Addr != self.Addr {
			m.report(slog.LevelWarn, "the cluster knows this member by another address than its peer list does; if it has moved, add it again with the new one",
				slog.String("known", self.Addr), slog.String("listed", listed.Addr))
		}
	}
}

// watchPeerList tells once of a list that is out of date. It does no harm until the member
// loses its disk while the others are out of reach.
func (m *monitor) watchPeerList(n *node.Node) {
	if m.listChecked || !n.IsVoter() || !n.Ready() && n.Now() < m.config.TTL {
		return
	}
	m.listChecked = true
	if members := n.View().Members; !slices.EqualFunc(members, m.config.Peers, func(a, b view.Member) bool { return a.ID == b.ID }) {
		var list []string
		for _, member := range members {
			list = append(list, member.ID+"="+member.Addr)
		}
		m.report(slog.LevelWarn, "the peer list no longer matches the members; give this member the current one", slog.String("members", strings.Join(list, ",")))
	}
}
