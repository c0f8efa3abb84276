// Package monitor keeps a node's log and its figures. It decides what is worth a line, and how
// often: changes to the cluster, trouble that lasts, and calls that need looking at.
//
// It only looks. Nothing here changes what a node does, and nothing blocks. Except where a method
// says otherwise, the driver calls it within a step, and so one call at a time.
package monitor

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
	"github.com/peerlock/peerlock/internal/service"
)

// A Node is what a monitor looks at in a node's state machine.
type Node interface {
	Now() peer.Time
	View() *view.View
	Session() alg.Session
	IsVoter() bool
	Quorum() bool
	Silent() []lease.Note
	Ready() bool
	Unready() string
	Diagnose() errs.Problem
}

// A Service is what it asks of that node's service.
type Service interface {
	Holdup(name string) (h service.Holdup, age time.Duration)
	Inquire(*service.Call)
	Blocker(*service.Call) service.Holder
	TakeJobTrouble() string
}

// A Monitor watches one node.
type Monitor struct {
	// Queue takes lines from any goroutine. A handler that blocks must not hold up a lease.
	*logqueue.Queue

	// Stats are the node's totals. The monitor counts those of calls, and the driver the rest.
	Stats Stats

	config  *config.Config
	node    Node
	service Service

	changes changeLog
	dials   dialLog
	calls   callWatch
	jobs    jobWatch

	session    alg.Session // as of the last tick
	readyAt    peer.Time   // when the node was last ready
	unready    reminder
	toldOfWait bool // for the leases from before the members started

	holdup       string // the last that it told of, while that lasts
	heldUp       reminder
	knownAt      string // the last address at which the cluster had this member
	listChecked  bool
	moved        bool // the cluster knows it by another address than it has
	listOutdated bool // when it was checked
}

// New returns a Monitor that can take lines, but has no node to watch until [Monitor.Attach].
func New(c *config.Config) *Monitor {
	queue := logqueue.New(c.Logger.With("peerlock", c.ID))
	return &Monitor{
		Queue: queue, config: c, changes: changeLog{queue: queue, inFleet: c.MayRenew != nil},
		dials: dialLog{queue: queue, patience: c.TTL, outages: make(map[string]outage)},
	}
}

// Attach gives the monitor its node, before that takes its first step.
func (m *Monitor) Attach(n Node, s Service) {
	m.node, m.service = n, s
	members := n.View().Members
	if n.View().Number == 0 {
		members, m.readyAt = m.config.Peers, m.config.FoundingWait // that wait is no news
	}
	if !m.config.Client && len(members) == 2 && !m.changes.inFleet {
		m.Log(slog.LevelWarn, twoMembers)
	}
}

// Stepped follows each step, and tells a member's log of a new view.
func (m *Monitor) Stepped() {
	if v := m.node.View(); v != m.changes.view && !m.config.Client {
		m.changes.follow(m.node.Now(), v)
	}
}

// Dialled takes the outcome of a connection: to addr, or from outside if that is empty.
func (m *Monitor) Dialled(addr string, err error) {
	m.dials.note(m.node.Now(), addr, err, m.node.Ready())
}

// Tick runs within each timed step. A node that is closing has no trouble left to tell of, but
// its calls do.
func (m *Monitor) Tick(closing bool) {
	if !closing {
		m.watchSilence()
	}
	if !closing && !m.changes.inFleet { // a replica's client tells of the trouble of both
		m.watchSession()
		m.watchHoldup()
		m.watchAddress()
		m.watchPeerList()
		m.watchWait()
		m.watchReadiness()
		m.watchJobs()
	}
	m.logLongWaits()
	m.logDroppedHolds()
}

func (m *Monitor) watchSession() {
	n := m.node
	if m.session != 0 && m.session != n.Session() {
		m.Log(slog.LevelWarn, "this node's lease ended, and with it any locks that it held; it will rejoin")
	}
	m.session = n.Session()
}

func (m *Monitor) watchSilence() {
	n := m.node
	m.changes.silent = nil
	if n.IsVoter() && n.Quorum() { // a member that is cut off finds everybody silent
		m.changes.silent = n.Silent()
	}
}

// watchWait tells at once why a cluster that has just started grants nothing. The wait is no trouble,
// so the time after which being unready is worth a warning starts at its end.
func (m *Monitor) watchWait() {
	problem := m.node.Diagnose()
	if problem.Cause != errs.LeasesMayStand {
		return
	}
	m.readyAt = max(m.readyAt, m.node.Now())
	if !m.toldOfWait {
		m.toldOfWait = true
		m.Log(slog.LevelInfo, "waiting", slog.String("reason", problem.Text))
	}
}

func (m *Monitor) watchReadiness() {
	switch now := m.node.Now(); {
	case m.node.Ready():
		m.toldOfWait = false
		if m.unready.told {
			m.Log(slog.LevelInfo, "ready")
		}
		m.readyAt, m.unready = now, reminder{}
	case now-m.readyAt > m.config.TTL && m.unready.due(now):
		m.unready.tell(now)
		m.Log(slog.LevelWarn, "not ready", slog.String("reason", m.node.Unready()))
	}
}

// watchHoldup tells of a holdup that outlasts the heartbeats which bring news of it. The node may
// be ready meanwhile, so nothing else would say why a lock is not granted.
func (m *Monitor) watchHoldup() {
	h, age := m.service.Holdup("")
	if h.Why == "" {
		if m.holdup != "" && m.node.Ready() {
			m.Log(slog.LevelInfo, "locks are no longer held up")
		}
		m.holdup = ""
		return
	}
	now := m.node.Now()
	lasts := age > lease.Silence(m.config.TTL)
	newCause := h.Why != m.holdup && now-m.heldUp.at >= m.config.TTL
	if lasts && (newCause || m.heldUp.due(now)) && m.node.Diagnose().Text == "" {
		m.holdup = h.Why
		m.heldUp.tell(now)
		m.Log(slog.LevelWarn, "locks are held up", slog.String("reason", h.String()))
	}
}

// watchAddress tells of a move that the cluster has not been told of. The member
// works, as it dials the others, but clients can't reach it.
func (m *Monitor) watchAddress() {
	self := m.node.View().Member(m.config.ID)
	if !m.node.IsVoter() || self.Addr == m.knownAt {
		return
	}
	m.knownAt, m.moved = self.Addr, false
	for _, listed := range m.config.Peers {
		if listed.ID == self.ID && listed.Addr != self.Addr {
			m.moved = true
			m.Log(slog.LevelWarn, hasMoved, slog.String("known", self.Addr), slog.String("listed", listed.Addr))
		}
	}
}

// watchPeerList tells once of a list that is out of date. It does no harm until the member
// loses its disk while the others are out of reach.
func (m *Monitor) watchPeerList() {
	if m.listChecked || !m.node.IsVoter() {
		return
	}
	if mayLackViews := !m.node.Ready() && m.node.Now() < m.config.TTL; mayLackViews {
		return
	}
	m.listChecked = true
	if m.listOutdated = !m.listMatches(); !m.listOutdated {
		return
	}
	var list []string
	for _, member := range m.node.View().Members {
		list = append(list, member.ID+"="+member.Addr)
	}
	m.Log(slog.LevelWarn, listIsOutdated, slog.String("members", strings.Join(list, ",")))
}

func (m *Monitor) listMatches() bool {
	return slices.EqualFunc(m.node.View().Members, m.config.Peers, func(a, b view.Member) bool { return a.ID == b.ID })
}

const (
	hasMoved = "the cluster knows this member by another address than its peer list does; " +
		"if it has moved, add it again with the new one"
	listIsOutdated = "the peer list no longer matches the members; give this member the current one"
)

// Warning repeats what the log has said of the peer list, for as long as that is true, or returns "".
func (m *Monitor) Warning() string {
	switch {
	case m.moved:
		return hasMoved
	case m.listOutdated && !m.listMatches():
		return listIsOutdated
	}
	return ""
}

// Distrusted reports whether the last dial of some address failed over a secret or a certificate.
func (m *Monitor) Distrusted() bool {
	for _, o := range m.dials.outages {
		if o.distrusted {
			return true
		}
	}
	return false
}

// reminderPeriod is the time between two lines about one lasting problem.
const reminderPeriod = time.Minute

// A reminder spaces the lines about one problem. The zero value has had none.
type reminder struct {
	told bool
	at   peer.Time
}

func (r *reminder) due(now peer.Time) bool { return !r.told || now-r.at >= reminderPeriod }

func (r *reminder) tell(now peer.Time) { r.told, r.at = true, now }
