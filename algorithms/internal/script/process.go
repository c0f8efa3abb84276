package script

import (
	"fmt"
	"math"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/compact"
	"github.com/peerlock/peerlock/internal/base/journal"
	"github.com/peerlock/peerlock/internal/service/control"
	"github.com/peerlock/peerlock/internal/service/handover"
	"github.com/peerlock/peerlock/internal/service/ledger"
	"github.com/peerlock/peerlock/internal/test/exclusion"
	"github.com/peerlock/peerlock/store"
)

// A process runs the algorithm under the handover and the ledger that ship, and is their
// [handover.Requester].
type process struct {
	cluster  *Cluster
	number   int
	session  alg.Session // 0 while it is down
	handover *handover.Handover
	mutex    alg.Mutex
	watching bool

	journal *journal.Journal
	disk    []store.Record // only grows, as no time passes in which to erase
}

func (p *process) load() {
	p.journal = new(journal.Journal)
	votes, err := ledger.Load(p.journal, p.disk)
	if err != nil {
		p.cluster.t.Fatal(err)
	}
	p.handover = handover.New(handover.Config{Requester: p, Ledger: votes, Send: p.send, SendControl: p.probe})
}

// work takes no time here. The simulator spreads it out.
func (p *process) work() { p.handover.Work(math.MaxInt) }

func (p *process) commit() {
	if p.journal.Ready() {
		p.disk = append(p.disk, p.journal.Take(0)...)
		p.journal.Done(0)
		p.handover.Stored()
		p.work()
	}
}

func (p *process) send(to alg.Session, m alg.Message) {
	c, from, sentIn := p.cluster, p.session, p.cluster.view.Number
	if other := c.find(to); other != nil {
		c.post(p.number, other.number, c.describe(m), func() {
			other.handover.Receive(from, sentIn, m)
			other.work()
		})
	}
}

// probe notes a TryLock's probe. No time passes in a script, so no other control message is sent.
func (p *process) probe(to alg.Session, m control.Message) {
	if other := p.cluster.find(to); other != nil {
		p.cluster.note("%d probes %d for %d", p.number, other.number, m.Stamp.Time)
	}
}

func (p *process) Declare(mutex alg.Mutex) compact.Task {
	p.mutex = mutex
	return func() bool {
		for _, r := range p.holding() {
			mutex.Resume(r)
		}
		for _, r := range p.waiting() {
			mutex.Acquire(r)
		}
		return false
	}
}

func (p *process) Enter(r alg.Request) {
	c := p.cluster
	i := slices.IndexFunc(c.waiting, r.Same)
	if i < 0 {
		return // the grant crossed the release, and a node ignores it too
	}
	if err := c.inside.Grant(exclusion.Hold[alg.Request]{Holder: r, Shared: r.Shared}); err != nil {
		c.t.Errorf("%d enters: %v", p.number, err)
	}
	c.waiting = slices.Delete(c.waiting, i, i+1)
	c.note("%d enters", p.number)
}

func (p *process) Wanted(_ alg.Request, sure bool) {
	if p.watching && sure {
		p.cluster.note("%d is wanted", p.number)
	}
}

func (p *process) made(r alg.Request) bool { return r.Stamp.Session == p.session }

func (p *process) holding() (own []alg.Request) {
	for _, h := range p.cluster.inside.Open() {
		if p.made(h.Holder) {
			own = append(own, h.Holder)
		}
	}
	return own
}

func (p *process) waiting() []alg.Request {
	return slices.DeleteFunc(slices.Clone(p.cluster.waiting), func(r alg.Request) bool { return !p.made(r) })
}

func (c *Cluster) describe(m alg.Message) string {
	text := m.Kind.String()
	if m.Stamp.Time != 0 {
		text += fmt.Sprint(" ", m.Stamp.Time)
	}
	if m.Wanted {
		text += " wanted"
	}
	if m.Token != nil && len(m.Token.Holders) > 0 {
		var holders []int
		for _, h := range m.Token.Holders {
			holders = append(holders, c.find(h.Stamp.Session).number)
		}
		text += fmt.Sprint(" ", holders)
	}
	return text
}
