package chaos

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sys/unix"

	"github.com/peerlock/peerlock"
	clusterlayer "github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/registry"
)

// nodeRole makes the test binary run as a node. It reads its nodeConfig from
// standard input.
const nodeRole = "chaos node"

// leaving is set before the node is closed.
var leaving atomic.Bool

type nodeConfig struct {
	Index       int
	Peers       []string
	Dir, Secret string
	Algorithm   peerlock.Algorithm
	Election    peerlock.Election
	Seed        uint64
	TTL         time.Duration

	// In registry mode these take the place of Peers, Dir and Secret.
	Postgres, Listen string
}

func (cfg nodeConfig) options() []peerlock.Option {
	common := []peerlock.Option{
		peerlock.WithAlgorithm(cfg.Algorithm), peerlock.WithElection(cfg.Election), peerlock.WithTTL(cfg.TTL),
	}
	if isClient(cfg.Index) {
		common = append(common, peerlock.AsClient())
	}
	if cfg.Postgres == "" {
		return append(common, peerlock.WithID(nodeID(cfg.Index)), peerlock.WithPeers(cfg.Peers...),
			peerlock.WithDataDir(cfg.Dir), peerlock.WithSecret(cfg.Secret))
	}
	db, err := sql.Open("pgx", cfg.Postgres)
	must(err)
	return append(common, peerlock.WithRegistry(registry.Postgres(db, "chaos")),
		peerlock.WithRegistryLease(registryLease()), peerlock.WithRegistryGrace(registryGrace()),
		peerlock.WithListen(cfg.Listen))
}

// locks reports whether a node can lock. Any can lead.
func (cfg nodeConfig) locks(node int) bool {
	return !isClient(node) || cfg.Algorithm == peerlock.Lin || cfg.Algorithm == peerlock.Centralized
}

// A report is a line of a node's output: that it is ready, or all that is known so
// far of a worker's current call.
type report struct {
	Ready  bool
	Worker int
	Calls  []call
}

func TestMain(m *testing.M) {
	testproc.Role(nodeRole, runNode)
	testproc.Role(adminRole, runAdmin)
	m.Run()
}

// runNode works until the process is killed, or leaves on SIGTERM.
func runNode() {
	var cfg nodeConfig
	must(json.NewDecoder(os.Stdin).Decode(&cfg))
	ttl = cfg.TTL
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	node, err := peerlock.New(cfg.options()...)
	must(err)
	log.Println("started at", int64(now()))
	for id := range sharer + 1 {
		w := &worker{node: node, index: cfg.Index, id: id, rng: seeded(cfg.Seed, uint64(id))}
		work := w.lock
		switch {
		case id == leader:
			work = w.lead
		case !cfg.locks(cfg.Index):
			continue
		case id == sharer:
			work = w.share
		}
		go func() {
			for ctx.Err() == nil {
				work()
			}
		}()
	}
	if err := node.Ready(ctx); ctx.Err() == nil && !dismissed(err) {
		must(err)
		send(report{Ready: true})
	}
	<-ctx.Done()
	leaving.Store(true)
	must(node.Close())
	must(syscall.Kill(os.Getpid(), syscall.SIGKILL)) // any other end fails the run
}

// dismissed reports whether err comes of the node's leaving or being removed. One that is
// removed without cause fails the run by making no progress.
func dismissed(err error) bool {
	return errors.Is(err, peerlock.ErrClosed) && (leaving.Load() || errors.Is(err, clusterlayer.ErrRemoved))
}

// send makes one short write to a pipe, so a kill can't tear it.
func send(r report) { must(json.NewEncoder(os.Stdout).Encode(r)) }

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func now() instant {
	var ts unix.Timespec
	must(unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts))
	return instant(ts.Nano())
}

func nodeID(i int) string { return "n" + strconv.Itoa(i) }

func seeded(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

func upTo(rng *rand.Rand, d time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(d))) }
