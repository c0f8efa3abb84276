package sqltest

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testfleet"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/transport"
)

// shortGrace is for the tests that wait for its end.
const shortGrace = 5 * time.Second

// on returns what one more replica would have, for a server at its own address or a relay's.
func on(t *testing.T, server *testserver.Postgres, addr string) registry.Registry {
	return registry.Postgres(connect(t, "pgx", server.URL(addr)), "billing")
}

// newFleet starts three replicas, and waits until all are members.
func newFleet(t *testing.T, server *testserver.Postgres, addr string, options ...peerlock.Option) *testfleet.Fleet {
	f := testfleet.New(t, options...)
	for range 3 {
		f.Join(on(t, server, addr))
	}
	f.AwaitRenewals("at the start", on(t, server, server.Addr))
	return f
}

func TestAFleetRidesOutAFailoverToALaggingStandby(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t)
	standby := primary.Standby()
	name := testserver.NewRelay(t, primary.Addr)
	f := newFleet(t, primary, name.Addr)

	// The standby misses a change of members.
	standby.Upstream.Set(testserver.Fault{Silent: true})
	f.Join(on(t, primary, name.Addr))
	f.Leave(f.Replicas[0])
	f.AwaitRenewals("the standby lags", on(t, primary, primary.Addr))
	before, err := f.Replicas[0].Leader(testfleet.Context(t))
	must(t, err)

	primary.Destroy()
	f.Work("there is no primary", testfleet.Outage)
	name.Redirect(standby.Addr)
	f.Work("the primary's name leads to the standby", 2*time.Second)
	standby.Promote()
	f.AwaitRenewals("the standby is promoted", on(t, standby, standby.Addr))

	after, err := f.Join(on(t, standby, name.Addr)).Leader(testfleet.Context(t))
	if err != nil || after.Term != before.Term {
		t.Errorf("the leader was %+v, and is %+v (%v)", before, after, err)
	}
	f.Work("a replica has joined since", 0)
}

// The old primary runs on, and shows the old side writes that it can't acknowledge.
func TestAFleetStopsFirstWhenASynchronousStandbyIsPromotedElsewhere(t *testing.T) {
	t.Parallel()
	for name, memberGoesWithIt := range map[string]bool{"with a member": true, "with a newcomer": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := testserver.StartPostgres(t)
			standby := primary.Standby()
			primary.SetSynchronous(true)
			network, far := transport.NewNetwork(), testserver.NewRelay(t, primary.Addr)
			f := testfleet.New(t, peerlock.WithRegistryGrace(shortGrace))
			start := func(host, database string) *testfleet.Replica {
				return f.Start(on(t, primary, database),
					peerlock.WithTransport(network.Host(host)), peerlock.WithListen(host+":7400"))
			}
			holder := f.Admit(start("a", primary.Addr))
			f.Admit(start("b", primary.Addr))
			var rival *testfleet.Replica
			if memberGoesWithIt {
				rival = f.Admit(start("far", far.Addr))
			}
			f.AwaitRenewals("at the start", on(t, primary, primary.Addr))

			network.Isolate("far")
			standby.Promote()
			far.Redirect(standby.Addr)
			far.Reset()
			if rival == nil {
				rival = start("far", far.Addr)
			}
			lock := mustLock(t, rival, holder.HeldName())
			if !errors.Is(holder.Held.Err(), peerlock.ErrLost) || lock.Token() <= holder.Held.Token() {
				t.Errorf("the token %d was granted beside %d, whose lock has the error %v",
					lock.Token(), holder.Held.Token(), holder.Held.Err())
			}
		})
	}
}

func mustLock(t *testing.T, r *testfleet.Replica, name string) *peerlock.Lock {
	t.Helper()
	lock, err := r.Lock(testfleet.Context(t), name)
	must(t, err)
	return lock
}

func TestAFleetOnADumpOfProductionStaysOut(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t)
	production := newFleet(t, primary, primary.Addr)
	dump := primary.Copy()
	staging := testfleet.New(t)
	replica := staging.Start(on(t, dump, dump.Addr))
	migrate := func(r *testfleet.Replica) (bool, error) {
		return r.Once(testfleet.Context(t), "migrate", 2, func(context.Context, int64) error { return nil })
	}
	migrated := make(chan bool, 1)
	go func() {
		ran, _ := migrate(replica)
		migrated <- ran
	}()

	if problem := staging.AwaitProblem(replica, "is a copy"); !strings.Contains(problem, "staging") {
		t.Errorf("it does not say what to do: %s", problem)
	}
	clients, err := production.Replicas[0].Clients(testfleet.Context(t))
	if err != nil || len(clients) != len(production.Replicas) {
		t.Errorf("production has the clients %v (%v)", clients, err)
	}

	// The advice gives staging a cluster and jobs of its own.
	dump.SQL("DELETE FROM peerlock_registry")
	if !<-migrated {
		t.Error("staging has not run its migration")
	}
	if ran, err := migrate(production.Replicas[0]); !ran || err != nil {
		t.Errorf("production has not run its migration: %v", err)
	}
	mustLock(t, replica, production.Replicas[0].HeldName())
	production.AwaitRenewals("staging runs beside it", on(t, primary, primary.Addr))

	const secret = "SELECT value FROM peerlock_registry WHERE name = 'secret'"
	if dump.SQL(secret) == primary.SQL(secret) {
		t.Error("staging has kept production's secret")
	}
}

func TestAFleetOnARestoredBackupWaitsForTheOldReplicas(t *testing.T) {
	t.Parallel()
	from := testserver.StartPostgres(t)
	old := newFleet(t, from, from.Addr, peerlock.WithRegistryGrace(shortGrace))
	to := from.Copy()
	moved := testfleet.New(t, peerlock.WithRegistryGrace(shortGrace))
	successor := moved.Start(on(t, to, to.Addr))
	moved.AwaitProblem(successor, "is a copy")
	old.Work("a successor waits", testfleet.Outage+shortGrace) // as it would for dead members
	moved.AwaitProblem(successor, "is a copy")

	last := mustLock(t, old.Replicas[0], "invoice")
	for _, r := range old.Replicas {
		old.Leave(r)
	}
	if next := mustLock(t, successor, "invoice"); next.Token() <= last.Token() {
		t.Errorf("the token %d follows %d", next.Token(), last.Token())
	}
}

func TestAFleetRidesOutARestoreInPlace(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t)
	f := newFleet(t, server, server.Addr)
	backup := server.Dump()
	for _, old := range f.Replicas {
		f.Join(on(t, server, server.Addr))
		f.Leave(old)
	}
	f.AwaitRenewals("all whom the backup lists have left", on(t, server, server.Addr))

	server.Restore(backup)
	newcomer := f.Start(on(t, server, server.Addr))
	f.AwaitRenewals("the backup is restored", on(t, server, server.Addr))
	f.Admit(newcomer)
	f.Work("a replica has joined since", 0)
}

func TestAFleetPutsItsSecretInNoRenewal(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t, "log_statement=mod")
	newFleet(t, server, server.Addr)
	secret, _, err := on(t, server, server.Addr).Get(t.Context(), "secret")
	must(t, err)
	log := server.Log()
	writes := strings.Count(log, "UPDATE peerlock_registry")
	if n := strings.Count(log, hex.EncodeToString(secret)) + strings.Count(log, string(secret)); n != 1 || writes < 6 {
		t.Errorf("the log has the secret %d times, want only when it was made, and has %d renewals", n, writes)
	}
}
