package script

import (
	"fmt"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/journal"
	"github.com/peerlock/peerlock/internal/ledger"
)

// A process implements algorithms.Env, with the ledger that ships.
type process struct {
	cluster *Cluster
	number  int
	session alg.Session // 0 while it is down
	mutex   alg.Mutex

	ledger  *ledger.Ledger
	journal *journal.Journal
	disk    []journal.Record // only grows, as no time passes in which to erase
}

func (p *process) Self() alg.Session  { return p.session }
func (p *process) Ledger() alg.Ledger { return p.ledger }

// Gradually takes no time here. The simulator spreads chores out.
func (p *process) Gradually(chore func() bool) {
	for more := true; more; {
		more = chore()
	}
}

func (p *process) Send(to alg.Session, m alg.Message) {
	c, from := p.cluster, p.session
	if peer := c.find(to); peer != nil {
		c.post(p.number, peer.number, c.describe(m), func() { peer.mutex.Receive(from, m) })
	}
}

func (p *process) Enter(r alg.Request) {
	c := p.cluster
	i := slices.IndexFunc(c.waiting, r.Same)
	if i < 0 {
		return // the grant crossed the release, and a node ignores it too
	}
	if slices.ContainsFunc(c.inside, r.Conflicts) {
		c.t.Errorf("%d enters while %+v are inside", p.number, c.inside)
	}
	c.waiting, c.inside = slices.Delete(c.waiting, i, i+1), append(c.inside, r)
	c.note("%d enters", p.number)
}

func (p *process) Probe(holder alg.Session, try alg.Request) {
	if peer := p.cluster.find(holder); peer != nil {
		p.cluster.note("%d probes %d for %d", p.number, peer.number, try.Stamp.Time)
	}
}

func (p *process) made(r alg.Request) bool { return r.Stamp.Session == p.session }

func (p *process) load() {
	var err error
	p.journal = new(journal.Journal)
	if p.ledger, err = ledger.Load(p.journal, p.disk); err != nil {
		p.cluster.t.Fatal(err)
	}
}

func (p *process) begin() {
	c := p.cluster
	p.ledger.Begin(c.epoch)
	p.mutex = c.backend.New(p, c.roster)
}

func (p *process) commit() {
	if batch := p.journal.Take(); batch != nil {
		p.disk = append(p.disk, batch...)
		p.journal.Done()
		p.mutex.(alg.Durable).Stored()
	}
}

func (c *Cluster) describe(m alg.Message) string {
	text := m.Kind.String()
	if m.Stamp.Time != 0 {
		text += fmt.Sprint(" ", m.Stamp.Time)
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
