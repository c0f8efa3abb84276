package sqltest

import (
	"database/sql"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testfleet"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/registry"
)

// The tests of whole fleets have names that begin with TestAFleet. CI runs them without the race detector,
// under which so many replicas would starve each other.

const poolSize = 5

// A service is replicas that each have a pool of their own, and reach the database through one relay.
type service struct {
	*testfleet.Fleet
	database database
	relay    *testserver.Relay
	pools    map[*testfleet.Replica]*sql.DB
	observer registry.Registry // which no fault strikes
}

// eachService runs a test on each route, side by side.
func eachService(t *testing.T, routes []route, size int, test func(*testing.T, *service)) {
	t.Parallel()
	each(t, routes, func(t *testing.T, d database) {
		t.Parallel()
		s := &service{
			Fleet: testfleet.New(t),
			pools: map[*testfleet.Replica]*sql.DB{}, observer: d.registry(),
		}
		s.database, s.relay = d.relayed()
		for range size {
			s.grow()
		}
		s.recovers("at the start")
		test(t, s)
	})
}

func (s *service) grow() {
	db := s.database.openPool(poolSize)
	s.pools[s.Join(s.database.registryOn(db, "billing"))] = db
}

func (s *service) recovers(situation string) {
	s.database.t.Helper()
	s.AwaitRenewals(situation, s.observer)
}

func TestAFleetLosesNoLockWhileTheDatabaseMisbehaves(t *testing.T) {
	eachService(t, append([]route{pgxPooled}, direct...), 3, func(_ *testing.T, s *service) {
		s.relay.Mute()
		s.recovers("the open connections have fallen silent")

		s.relay.Set(testserver.Fault{Refusing: true})
		s.relay.Reset()
		s.Work("the database is down", testfleet.Outage)
		s.relay.Set(testserver.Fault{})
		s.recovers("the database is back")

		s.database.exec("DROP TABLE peerlock_registry")
		s.recovers("the table has been dropped")
		s.grow()
		s.Work("a replica has joined since", 0)
	})
}

func TestAFleetLosesNoLockWhileTheServiceFillsItsPool(t *testing.T) {
	eachService(t, []route{pgx, pq, mySQL}, 1, func(t *testing.T, s *service) {
		db := s.pools[s.Replicas[0]]
		occupy(t, db, poolSize-1)
		go func() { // one more query, which takes any connection that comes free
			if conn, err := db.Conn(t.Context()); err == nil {
				<-t.Context().Done()
				conn.Close()
			}
		}()
		s.recovers("the pool is full")
	})
}

func TestAFleetWaitsForLockedRowsOnFewConnections(t *testing.T) {
	eachService(t, []route{pgx, mySQL}, 3, func(t *testing.T, s *service) {
		d := s.database
		count := "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
		if d.isMySQL() {
			count = "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE()"
		}
		for _, db := range s.pools {
			db.SetMaxOpenConns(0)
		}
		before := scan[int](t, d.admin, count)
		tx, err := d.open().Begin()
		must(t, err)
		defer func() { _ = tx.Rollback() }()
		_, err = tx.Exec("UPDATE peerlock_registry SET version = version")
		must(t, err)
		s.Work("the rows are locked", testfleet.Outage)
		// With no jobs, a replica has four statements under way at most, and the server may not yet
		// have ended as many more.
		if now := scan[int](t, d.admin, count); now > before+8*len(s.Replicas) {
			t.Errorf("the server's connections have gone from %d to %d", before, now)
		}
		must(t, tx.Rollback())
		s.recovers("the rows are free again")
	})
}

func TestAFleetMayCloseEachDatabaseHandleFirst(t *testing.T) {
	eachService(t, []route{pgx}, 3, func(t *testing.T, s *service) {
		for _, old := range s.Replicas {
			s.grow()
			must(t, s.pools[old].Close())
			s.Leave(old)
			s.Work("an old replica has left", 0)
		}
		s.recovers("all have been replaced")
	})
}

// The statement is that of docs/deploying.md.
func TestAFleetChangesItsSecretWithoutDowntime(t *testing.T) {
	eachService(t, []route{pgx}, 4, func(t *testing.T, s *service) {
		secret := func() string {
			value, _, err := s.observer.Get(t.Context(), "secret")
			must(t, err)
			return string(value)
		}
		old := secret()
		s.database.exec("UPDATE peerlock_registry SET value = '' WHERE cluster = 'billing' AND name = 'secret'")
		testproc.Eventually(t, "a new secret", func() bool {
			s.Work("the secret is emptied", time.Second)
			return secret() != ""
		})
		if secret() == old {
			t.Fatal("the old secret was put back")
		}
		s.grow()
		s.Leave(s.Replicas[0])
		s.recovers("the secret has changed")
	})
}
