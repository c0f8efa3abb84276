package fleet

import (
	"math"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/membership"
)

const (
	never   peer.Time = math.MaxInt64
	longAgo peer.Time = math.MinInt64 / 2
)

// Config describes a replica.
type Config struct {
	Self              Host
	Lease, Grace, TTL time.Duration
	FirstWait         time.Duration // see [FirstWait]; 0 only in tests

	// Settings has zero for each that is left to the cluster. Defaults complete them if there is none yet.
	Settings, Defaults view.Settings
}

// An Env carries out a Machine's effects, in order. Its methods must not call the Machine.
type Env interface {
	// Get and Swap start a call of the registry, which is answered with [Machine.Got] or [Machine.Swapped] by
	// about the timeout. There is one at a time.
	Get(Patience)
	Swap(version string, r *Record, p Patience)
	// NewSecret replaces the generated secret, which another cluster may have too.
	NewSecret()

	// Ask puts a question to a member's host, and is answered with [Machine.Answered] by about the timeout.
	Ask(q Question, timeout time.Duration)
	// Follow tells the client which generation to join, and where to look for it.
	Follow(generation uint64, seeds []view.Member)

	// Start runs a member, and Stop starts to close it. [Facts.Running] tells when it has ended.
	Start(Start)
	Stop()
	// Permit sets the member's right, from the moment that it returns.
	Permit(Right)
	// Change has the member ask for a change of members.
	Change(membership.AdminRequest)
	// GoAlone has the member take the other of two out of the view, unless the members have changed from that
	// version or are about to.
	GoAlone(version uint64)
}

// A Patience bounds a call of the registry.
type Patience struct {
	Timeout time.Duration
	// Recheck, unless it is 0, is how often to read the record while the call hangs. Such a read answers a Get.
	// It ends a Swap with a conflict if it finds a record that is neither the old one nor the new.
	Recheck time.Duration
}

// A Start describes a new member.
type Start struct {
	ID         string
	Generation uint64
	Settings   view.Settings
	Seeds      []view.Member // a founder has only itself, and a volunteer only the others
	Floor      int64         // of a founder's tokens
}

// A Right lets a member renew leases of up to TTL, until a time by its replica's clock.
type Right struct {
	Until peer.Time
	TTL   time.Duration
}

// Covers reports whether a lease of that TTL may be renewed now.
func (r Right) Covers(now peer.Time, ttl time.Duration) bool { return now < r.Until && ttl <= r.TTL }

// An Outlook is the cluster as one node sees it. It can be compared.
type Outlook struct {
	View *view.View
	Down uint64 // has a bit for each of the view's members that does not answer

	// Serving says that the node has a session, which the members go on renewing.
	Serving bool
	// Recalling says that a member has yet to learn what the sessions hold, so it still needs the others.
	Recalling bool
	// AskedTTL is the longest lease that a session outside the view wants of this member.
	AskedTTL time.Duration
}

// IsDown reports whether the member at that index of the view does not answer.
func (o Outlook) IsDown(member int) bool { return o.Down>>member&1 != 0 }

// Quorum reports whether a majority of the members answers.
func (o Outlook) Quorum() bool {
	up := 0
	for i := range o.View.Members {
		if !o.IsDown(i) {
			up++
		}
	}
	return 2*up > len(o.View.Members)
}

// Facts are what the replica's nodes and port show.
type Facts struct {
	Client  Outlook
	Member  Outlook // of the last member to start, even if it has ended
	Running bool    // that member has not ended

	Reachable bool          // another replica has dialled this one
	Unix      time.Duration // the time of day
}

// A Machine is one replica's part in keeping the cluster. Its methods that change anything must be called from
// a step's event.
type Machine struct {
	cfg   Config
	env   Env
	now   peer.Time
	wake  peer.Time
	facts Facts
	dice  dice

	registry watch
	contacts contacts
	joined   *Record // the newest of the last generation that it has joined, from before any end
	member   *member // nil unless it runs one, or is listing one
	newcomer newcomer
	exit     exit
}

// New returns a machine that starts at Time 0.
func New(cfg Config, env Env) *Machine {
	return &Machine{
		cfg: cfg, env: env, dice: dice(cfg.Self.Incarnation),
		registry: watch{brokenAt: longAgo, stalledAt: longAgo, renewedAt: longAgo},
		newcomer: newcomer{heardAt: longAgo},
	}
}

// Step handles an event, if any, and does what is due. It returns when to step again at the latest. A change
// of the facts calls for a step too.
func (m *Machine) Step(now peer.Time, facts Facts, event func()) (wake peer.Time) {
	if m.facts.Client.Serving && !facts.Client.Serving { // which a change of members may cause for a moment
		m.registry.readAt = now + soon + m.dice.stagger(m.registry.replicas())
	}
	m.now, m.facts, m.wake = max(m.now, now), facts, never
	m.followMember()
	if event != nil {
		event()
	}
	m.settle()
	m.leave()
	m.changeMembers()
	m.call()
	m.askAround()
	m.permit()
	return m.wake
}

// nextWrite returns the record that this replica should write now, if any, and prepares for that write.
func (m *Machine) nextWrite() *Record {
	w := &m.registry
	switch {
	case m.cfg.Self.Addr == "" || m.Refusal() != nil:
		return nil
	case m.member != nil && m.facts.Member.Quorum() && m.mayRenew():
		return m.renew()
	case w.wentBack:
		return w.record
	case m.member != nil && m.facts.Member.Quorum():
		return nil
	case m.member != nil:
		return m.survive()
	case m.exit.begun:
		return m.lastWrite()
	case w.record.Ended:
		return m.found()
	case m.inCluster():
		return m.volunteer()
	}
	return m.waitOut()
}

// inCluster reports whether the client is served by the generation that the record names.
func (m *Machine) inCluster() bool { return m.admitted() && m.facts.Client.Serving }

// admitted reports whether this replica has joined the generation that the record names.
func (m *Machine) admitted() bool {
	r := m.registry.record
	return m.joined != nil && m.joined.Generation == r.Generation && !r.Ended
}

// due reports whether t has come. If not, it asks for a step then, so it goes last in a condition.
func (m *Machine) due(t peer.Time) bool {
	if t > m.now {
		m.wake = min(m.wake, t)
	}
	return t <= m.now
}
