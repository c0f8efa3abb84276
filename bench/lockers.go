package main

import (
	"context"
	"hash/fnv"
	"math"
	"path/filepath"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/peerlock/peerlock"
	options "github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

// A locker is one goroutine's way to hold one name at a time. Its calls have no
// deadline, so that no system pays to watch one: the parent kills what hangs.
type locker interface {
	// lock returns the fencing token, or 0 if the system has none.
	lock(name string) (token int64, err error)
	unlock() error
}

var forever = context.Background()

func openPeerlock(w *worker, s Spec) (err error) {
	// The cluster is new, so it need not wait for the leases of an earlier one.
	fresh := options.Fresh{Transport: transport.TCP{}}
	opts := []peerlock.Option{peerlock.WithTTL(s.TTL), peerlock.WithTransport(fresh)}
	if s.Member != "" {
		opts = append(opts,
			peerlock.WithID(s.Member), peerlock.WithAlgorithm(s.Algorithm), peerlock.WithListen(s.Listen))
	}
	switch {
	case s.Replica:
		opts = append(opts, peerlock.WithRegistry(registry.Dir(filepath.Join(s.Dir, "registry"))))
	case s.Member == "":
		opts = append(opts, peerlock.WithPeers(s.Addrs...), peerlock.AsClient())
	default:
		file, err := store.OpenBolt(filepath.Join(s.Dir, s.Member))
		if err != nil {
			return err
		}
		opts = append(opts, peerlock.WithPeers(s.Addrs...), peerlock.WithStore(slowStore{file, s.SyncDelay}))
	}
	if s.Secret != "" {
		opts = append(opts, peerlock.WithSecret(s.Secret))
	}
	if w.node, err = peerlock.New(opts...); err != nil {
		return err
	}
	w.newLocker = func() (locker, error) { return &peerLocker{node: w.node}, nil }
	return w.node.Ready(forever)
}

type peerLocker struct {
	node *peerlock.Node
	held *peerlock.Lock
}

func (l *peerLocker) lock(name string) (token int64, err error) {
	if l.held, err = l.node.Lock(forever, name); err != nil {
		return 0, err
	}
	return l.held.Token(), nil
}

func (l *peerLocker) unlock() error { return l.held.Unlock() }

// openEtcd makes one session for the process. That is cheapest, and safe here
// because no two of its goroutines want the same name.
func openEtcd(w *worker, s Spec) error {
	client, err := etcd.New(etcd.Config{Endpoints: s.Addrs})
	if err != nil {
		return err
	}
	session, err := concurrency.NewSession(client, concurrency.WithTTL(int(math.Ceil(s.TTL.Seconds()))))
	w.newLocker = func() (locker, error) { return &etcdLocker{session: session, failover: s.Failover}, nil }
	return err
}

type etcdLocker struct {
	session  *concurrency.Session
	failover bool
	held     *concurrency.Mutex
}

// lock reports no token: the revision that Mutex shows is the store's latest,
// not the key's.
func (l *etcdLocker) lock(name string) (int64, error) {
	l.held = concurrency.NewMutex(l.session, name)
	return 0, l.do(l.held.Lock)
}

func (l *etcdLocker) unlock() error { return l.do(l.held.Unlock) }

// do retries during a failover. A request that went to a dead leader would
// otherwise wait for the server's own timeout, long after the election.
func (l *etcdLocker) do(op func(context.Context) error) error {
	for l.failover {
		ctx, cancel := context.WithTimeout(forever, 100*time.Millisecond)
		err := op(ctx)
		cancel()
		if err == nil {
			return nil
		}
	}
	return op(forever)
}

func openRedsync(w *worker, s Spec) error {
	var pools []redsyncredis.Pool
	for _, addr := range s.Addrs {
		// No caller waits for a connection, or for retries to a dead server.
		server := redis.NewClient(&redis.Options{Addr: addr, PoolSize: 128, MaxRetries: -1, DialerRetries: 1})
		pools = append(pools, goredis.NewPool(server))
	}
	client := redsync.New(pools...)
	opts := []redsync.Option{
		redsync.WithExpiry(s.TTL), redsync.WithFailFast(s.FailFast),
		redsync.WithTries(math.MaxInt), redsync.WithRetryDelay(time.Millisecond),
	}
	w.newLocker = func() (locker, error) { return &redLocker{client: client, opts: opts}, nil }
	return nil
}

type redLocker struct {
	client *redsync.Redsync
	opts   []redsync.Option
	held   *redsync.Mutex
}

func (l *redLocker) lock(name string) (int64, error) {
	l.held = l.client.NewMutex(name, l.opts...)
	return 0, l.held.Lock()
}

func (l *redLocker) unlock() error {
	// It fails if one of a bare majority has just been killed, which does no harm.
	_, _ = l.held.Unlock()
	return nil
}

// openPostgres gives each goroutine a connection, since advisory locks belong to
// one. pgx prepares the two statements on first use.
func openPostgres(w *worker, s Spec) error {
	w.newLocker = func() (locker, error) {
		conn, err := pgx.Connect(forever, s.Addrs[0])
		return &pgLocker{conn: conn}, err
	}
	return nil
}

type pgLocker struct {
	conn *pgx.Conn
	key  int64
}

func (l *pgLocker) lock(name string) (int64, error) {
	h := fnv.New64a()
	h.Write([]byte(name))
	l.key = int64(h.Sum64())
	_, err := l.conn.Exec(forever, "select pg_advisory_lock($1)", l.key)
	return 0, err
}

func (l *pgLocker) unlock() error {
	_, err := l.conn.Exec(forever, "select pg_advisory_unlock($1)", l.key)
	return err
}
