package peerlock

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/registry"
	"github.com/peerlock/peerlock/store"
	"github.com/peerlock/peerlock/transport"
)

// An Option configures a [Node]. If one is given twice, the last counts.
type Option func(*options)

type options = config.Options

func newConfig(opts []Option) (*config.Config, error) {
	o := options{TTL: config.DefaultTTL}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return config.New(o)
}

// FromEnv takes options from the variables that `peerlock serve` reads:
//
//	PEERLOCK_ID, PEERLOCK_PEERS, PEERLOCK_LISTEN, PEERLOCK_DATA_DIR, PEERLOCK_TTL
//	PEERLOCK_ALGORITHM, PEERLOCK_ELECTION, PEERLOCK_REPLICAS, PEERLOCK_VIRTUAL_NODES
//	PEERLOCK_SECRET or PEERLOCK_SECRET_FILE
//	PEERLOCK_ACCEPT_SECRET or PEERLOCK_ACCEPT_SECRET_FILE
//	PEERLOCK_TLS_CERT, PEERLOCK_TLS_KEY, PEERLOCK_TLS_CA, PEERLOCK_INSECURE
//
// Those that are not empty win over earlier options, and later options win over them.
// Secret and certificate files that are renewed take effect without a restart.
func FromEnv() Option { return config.FromEnv }

// WithID names this node, in at most 128 bytes with no spaces, commas or equals
// signs. A member's ID must be in the peer list. The default is the host name, to
// which a client adds a random suffix.
func WithID(id string) Option { return func(o *options) { o.ID = id } }

// WithPeers lists the members as id=host:port, one to a string or several with
// commas. A client may leave out the IDs, and needs only one member that answers.
//
// All members must list the same IDs when the cluster first starts. After that it
// only says where to look first, and [Node.AddMember] and [Node.RemoveMember] change
// the members. Keep it current: a member whose list is out of date says so at start.
func WithPeers(peers ...string) Option { return func(o *options) { o.PeerLists = peers } }

// WithRegistry makes this node one of any number of stateless replicas, in place of
// [WithPeers] and [WithDataDir]. Up to three of them also run the cluster's members, in
// memory, and r only says where those are. Locks never touch r, but they end if it is away
// for longer than [WithRegistryGrace] allows. It works with [Lin] and [Centralized].
//
// The ID defaults to the host name with a random suffix. Over TCP, unless [WithSecret],
// [WithTLS] or [WithInsecure] is given, a secret is generated and kept in r. With
// [AsClient] the node never runs a member, opens no port, and only reads r.
//
// An empty registry may have been emptied under a running cluster, so the very first
// lock waits for about a TTL.
func WithRegistry(r registry.Registry) Option {
	return func(o *options) { o.Registry, o.UseRegistry = r, true }
}

// WithRegistryLease sets for how long this replica's member may serve after each write to the
// registry, from 500 ms to 1 h. If most members die, the one that is left waits that long. The
// default is 15 s, and any deploy may change it.
func WithRegistryLease(d time.Duration) Option { return func(o *options) { o.RegistryLease = &d } }

// WithRegistryGrace sets how long an outage of the registry the members ride out, while they all
// reach each other. A fleet that dies whole waits as much longer, unless it restarts in place. The
// default is a minute, 0 turns it off, and the limit is 1 h. Any deploy may change it.
func WithRegistryGrace(d time.Duration) Option { return func(o *options) { o.RegistryGrace = &d } }

// InProcess makes the node its own cluster, with no port, disk or wait, for development and unit
// tests. Every call works, but excludes only this node's callers, and the records of jobs end with it.
//
// Beside [WithPeers], [WithRegistry], [WithAdvertise] or [AsClient] it is an error, so that a
// deployment can't be left with it by mistake. The options for ports, disks and secrets are ignored.
func InProcess() Option { return func(o *options) { o.InProcess = true } }

// WithAdvertise sets the host:port at which the others reach this replica. The default is
// the address of [WithListen] if that names a host, and else the address of the interface
// that has this machine's default route. Only on Linux is that known; elsewhere it is the first.
func WithAdvertise(addr string) Option { return func(o *options) { o.Advertise = addr } }

// WithListen sets the address to listen on. The default is this node's entry in the
// peer list, or every interface at that port if the entry is a DNS name, which may
// not resolve yet. With a registry it is ":7400", and port 0 takes any that is free.
func WithListen(addr string) Option { return func(o *options) { o.Listen = addr } }

// WithDataDir sets the directory in which a member keeps its votes. Each member needs its
// own. If it outlives the process, a restart costs less; if not, the cluster heals by itself.
func WithDataDir(dir string) Option { return func(o *options) { o.DataDir = dir } }

// AsClient makes a node that never votes and learns the cluster's settings. It
// uses no disk or port, and ignores the options for them. Clients can lock under
// [Lin] and [Centralized].
func AsClient() Option { return func(o *options) { o.Client = true } }

// WithAlgorithm chooses the lock algorithm, on which all members must agree for the
// life of the cluster. The default is [Lin].
func WithAlgorithm(a Algorithm) Option {
	return func(o *options) { o.Algorithm = a.String() }
}

// WithElection chooses the election, on which all members must agree for the life
// of the cluster. The default is [Bully].
func WithElection(e Election) Option {
	return func(o *options) { o.Election = e.String() }
}

// WithPreemption lets a higher ID take the lead from a node that is inside
// [Node.Lead], as in the textbook elections. Each such takeover cuts the leader's work
// short. Give it to every node: it is the leader's own option that counts.
func WithPreemption() Option { return func(o *options) { o.Preemption = true } }

// WithTTL sets this node's lease, from 100 ms to 24 h. Its locks outlive it by that
// long, and it loses them if it is paused or cut off for about three quarters of
// that. Nodes may differ: under [Lin] and [Centralized], a dead node's lease delays
// only the names that it held or awaited, unless their coordinators crash too. The
// default is 5 s.
func WithTTL(ttl time.Duration) Option { return func(o *options) { o.TTL = ttl } }

// WithReplicas sets the number of coordinators for each name under [Lin], when the
// cluster is founded. The default is the cluster's, or 3 for a new one.
func WithReplicas(n int) Option { return func(o *options) { o.Replicas = &n } }

// WithVirtualNodes sets each member's number of points on the hash ring, when the
// cluster is founded. The default is the cluster's, or 4,096 for a new one.
func WithVirtualNodes(n int) Option { return func(o *options) { o.VirtualNodes = &n } }

// WithSecret secures the cluster with mutual TLS from a shared secret of at least
// 16 random bytes. Whoever has it has full control of the cluster.
//
// To change it, take every node through (old, new), then (new, old), then (new).
func WithSecret(current string, alsoAccept ...string) Option {
	return func(o *options) { o.Secrets = append([]string{current}, alsoAccept...) }
}

// WithTLS secures the cluster with mutual TLS from certificates, as
// [transport.Secure] describes.
func WithTLS(cfg *tls.Config) Option { return func(o *options) { o.TLS, o.UseTLS = cfg, true } }

// WithInsecure allows plain TCP off loopback, where anyone who can reach a member's
// port then has full control of the cluster.
func WithInsecure() Option { return func(o *options) { o.Insecure = true } }

// WithTransport replaces TCP. [WithSecret] and [WithTLS] apply on top of it, but are
// not required: any transport but [transport.TCP] is trusted to be private.
func WithTransport(t transport.Transport) Option { return func(o *options) { o.Transport = t } }

// WithStore replaces the bbolt file of [WithDataDir]. The node closes the store.
func WithStore(s store.Store) Option { return func(o *options) { o.Store = s } }

// WithLogger sets the log. A member tells it of each change of leader or members, and it is
// otherwise quiet while all is well. The node never waits for it. The default is [slog.Default].
func WithLogger(l *slog.Logger) Option { return func(o *options) { o.Logger = l } }
