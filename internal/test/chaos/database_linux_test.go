package chaos

import (
	"net"

	"github.com/peerlock/peerlock/internal/test/testserver"
)

// A database is the replicas' registry: a PostgreSQL primary, and a standby to fail over to.
type database struct {
	primary *testserver.Postgres
	standby *testserver.Postgres // nil until a failover is due
	deposed *testserver.Postgres // the last primary, while some hosts still use it
	spare   *testserver.Postgres // where copies are restored; nil until the first

	backup string // a dump from some time ago

	// A namespace has no other link to the servers than its host's relay.
	relays []*testserver.Relay
}

func newDatabase(c *cluster) *database {
	d := &database{primary: testserver.StartPostgres(c.t)}
	for _, h := range c.hosts {
		var listener net.Listener
		c.check(h.do(func() (err error) {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
			return err
		}))
		d.relays = append(d.relays, testserver.RelayFrom(c.t, listener, d.primary.Addr))
	}
	return d
}

func (d *database) url(host int) string { return d.primary.URL(d.relays[host].Addr) }

func (d *database) set(hosts []int, f testserver.Fault) {
	for _, i := range hosts {
		d.relays[i].Set(f)
	}
}

// addStandby prepares for a failover.
func (d *database) addStandby(synchronous bool) {
	d.standby = d.primary.Standby()
	d.primary.SetSynchronous(synchronous)
}

// cutOffStandby keeps the primary's later commits from the standby.
func (d *database) cutOffStandby() { d.standby.Upstream.Set(testserver.Fault{Silent: true}) }

// promote makes the standby the primary of those hosts. The others keep the old one until heal.
func (d *database) promote(hosts []int) {
	d.standby.Promote()
	d.primary, d.standby, d.deposed = d.standby, nil, d.primary
	d.connect(hosts, d.primary)
}

// connect gives hosts another server, until heal.
func (d *database) connect(hosts []int, server *testserver.Postgres) {
	for _, i := range hosts {
		d.relays[i].Redirect(server.Addr)
		d.relays[i].Reset()
	}
}

// copyToSpare restores a fresh dump of the primary beside it.
func (d *database) copyToSpare() {
	if d.spare == nil {
		d.spare = d.primary.Copy()
	} else {
		d.spare.Restore(d.primary.Dump())
	}
}

// awaitSeenThrough waits until a replica has noted in the copy that its cluster runs elsewhere.
func (d *database) awaitSeenThrough() {
	d.spare.Await(`SELECT position('"elsewhere"' IN value) > 0 FROM peerlock_registry WHERE name = 'slot-0'`)
}

func (d *database) heal() {
	if d.deposed != nil {
		d.deposed.Destroy()
		d.deposed = nil
	}
	for _, r := range d.relays {
		r.Redirect(d.primary.Addr)
		r.Set(testserver.Fault{})
	}
}
