package main

import (
	"context"
	"flag"
	"log/slog"
	"strings"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/host/config"
	"github.com/peerlock/peerlock/internal/host/credentials"
)

const (
	secretVariable       = credentials.SecretVariable
	acceptSecretVariable = credentials.AcceptSecretVariable
)

// listSpace is what may surround the entries of a peer list.
const listSpace = ", \t\r\n"

// A cluster is how to reach the members. Its fields are exported because run sends
// it to another process.
type cluster struct {
	config.Setup
	Registry       registrySetup // only a client's
	ConnectTimeout time.Duration

	reader     *reader      // nil unless a client has started with a registry
	problem    errs.Problem // why the last wait for readiness failed
	toldOfWait bool
}

// define declares a client's settings, and a member's besides if member is set.
func (c *cluster) define(f *flags, member bool) {
	c.Setup = config.NewSetup()
	c.TTL = config.DefaultTTL
	c.Flags(member).VisitAll(func(one *flag.Flag) { f.Var(one.Value, f.setting(one.Name), one.Usage) })
}

func (c *cluster) defineClient(f *flags) {
	c.define(f, false)
	c.Registry.define(f)
	f.check = func() error { return c.Registry.choose(f, &c.Peers) }
	f.durationVar(&c.ConnectTimeout, f.setting("connect-timeout"), 5*time.Second,
		"the `time` after which to give up reaching a majority of members")
}

// inFlagTerms rewrites the library's advice, which names Go options.
var inFlagTerms = strings.NewReplacer(
	", or use AsClient", "", ", and run the rest with AsClient", "", "5*time.Second", "5s",
	"WithID", "--id", "WithPeers", "--peers", "WithListen", "--listen", "WithDataDir", "--data-dir",
	"WithTTL", "--ttl", "WithReplicas", "--replicas", "WithVirtualNodes", "--virtual-nodes",
	"WithAlgorithm", "--algorithm", "WithElection", "--election", "WithSecret", "--secret-file",
	"WithTLS", "--tls-cert", "WithInsecure", "--insecure", "AddMember", "`peerlock members add`",
	"RemoveMember", "`peerlock members remove`",
	"the registry has no cluster yet; any replica without AsClient founds it", "no replica is running",
)

// A reworded error is one of the library's, in flag terms.
type reworded struct{ error }

func (e reworded) Error() string { return inFlagTerms.Replace(e.error.Error()) }
func (e reworded) Unwrap() error { return e.error }

func (c *cluster) start(opts ...peerlock.Option) (*peerlock.Node, error) {
	if strings.Trim(c.Peers, listSpace) == "" && c.reader == nil {
		return nil, usagef("no peers; set --peers or PEERLOCK_PEERS, such as a=host-a:7400,b=host-b:7400,c=host-c:7400")
	}
	node, err := peerlock.New(append(opts, c.Apply)...)
	if err != nil {
		return nil, usagef("%v", reworded{err})
	}
	return node, nil
}

// join starts a client and waits until it is ready. If there is a node, the caller
// must leave, even with an error.
func (c *cluster) join(ctx context.Context) (*peerlock.Node, error) {
	return c.joinExcusing(ctx, func(bool) (bool, error) { return c.waitsForLeases(), nil })
}

// An excuse reports whether the client's present problem is one to wait out, so that the time is not spent
// connecting. It is told if that time is up, and may end the wait with an error of its own.
type excuse func(late bool) (excused bool, err error)

func (c *cluster) joinExcusing(ctx context.Context, excuse excuse) (*peerlock.Node, error) {
	node, err := c.startClient()
	if err != nil {
		return nil, err
	}
	for connectBy := time.Now().Add(c.ConnectTimeout); ; {
		err := c.awaitReady(ctx, node, min(quietWait, time.Until(connectBy)))
		if exitStatus(err) != exitUnreachable {
			return node, err
		}
		late := ctx.Err() != nil || time.Now().After(connectBy)
		switch excused, refusal := excuse(late); {
		case refusal != nil:
			return node, refusal
		case excused && ctx.Err() == nil:
			connectBy = time.Now().Add(c.ConnectTimeout)
		case late || c.lacksSecret() && c.problem.Cause == errs.NotTrusted:
			return node, err
		}
	}
}

// waitsForLeases reports whether the cluster is waiting out earlier leases, and says so once.
func (c *cluster) waitsForLeases() bool {
	waits := c.problem.Cause == errs.LeasesMayStand
	if waits && !c.toldOfWait {
		c.toldOfWait = true
		go say("waiting: " + inFlagTerms.Replace(c.problem.Text))
	}
	return waits
}

func (c *cluster) startClient() (*peerlock.Node, error) {
	if c.ConnectTimeout == 0 {
		return nil, usagef("--connect-timeout is 0; give a duration such as 5s")
	}
	opts := []peerlock.Option{peerlock.AsClient(), peerlock.WithLogger(slog.New(slog.DiscardHandler))}
	switch {
	case c.Registry.given():
		var err error
		if c.reader, err = c.Registry.open(); err != nil {
			return nil, usagef("%v", err)
		}
		opts = append(opts, peerlock.WithRegistry(c.reader))
	case c.Peers == "":
		return nil, usagef("no peers and no registry; set %s and PEERLOCK_CLUSTER, or --peers or PEERLOCK_PEERS, "+
			"such as a=host-a:7400%s", registryVariable, nestedRegistryAdvice())
	}
	node, err := c.start(opts...)
	return node, c.explainWithheld(err)
}

// leave closes a client, and then its way to the registry.
func (c *cluster) leave(node *peerlock.Node) {
	node.Close()
	c.reader.close()
}

func (c *cluster) awaitReady(ctx context.Context, node *peerlock.Node, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := node.Ready(ctx)
	c.problem = errs.ProblemIn(err)
	switch {
	case err != nil && c.reader.lacksCluster():
		return failf(exitUnreachable, "%s", c.reader.unknown)
	case err != nil && ctx.Err() != nil:
		err = failf(exitUnreachable, "%s", strings.TrimSuffix(reworded{err}.Error(), ": "+ctx.Err().Error()))
	}
	return c.explainWithheld(err)
}
