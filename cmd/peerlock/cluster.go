package main

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/config"
)

// listSpace is what may surround the entries of a peer list.
const listSpace = ", \t\r\n"

// A cluster is how to reach the members. Its fields are exported because run sends
// it to another process.
type cluster struct {
	ID, Peers                    string
	TTL, ConnectTimeout          time.Duration
	SecretFile, AcceptSecretFile string
	TLSCert, TLSKey, TLSCA       string
	Insecure                     bool
}

func (c *cluster) define(f *flags) {
	f.StringVar(&c.Peers, f.setting("peers"), "", "the members, as a `list` of id=host:port with commas; only serve needs the IDs")
	c.TTL = config.DefaultTTL
	f.Var((*lease)(&c.TTL), f.setting("ttl"), "this node's lease: the `time` for which its locks outlive it")
	f.StringVar(&c.SecretFile, f.setting("secret-file"), "", "a `file` with the cluster's secret; or put the secret itself in "+secretVariable)
	f.StringVar(&c.AcceptSecretFile, f.setting("accept-secret-file"), "", "a `file` with a second secret to accept during a change; or put it in "+acceptSecretVariable)
	f.StringVar(&c.TLSCert, f.setting("tls-cert"), "", "a PEM `file` with this node's certificate, in place of a secret")
	f.StringVar(&c.TLSKey, f.setting("tls-key"), "", "a PEM `file` with that certificate's key")
	f.StringVar(&c.TLSCA, f.setting("tls-ca"), "", "a PEM `file` with the authority that signs the nodes' certificates")
	f.BoolVar(&c.Insecure, f.setting("insecure"), false, "allow plain TCP off loopback, where anyone who reaches a member controls the cluster")
}

func (c *cluster) defineClient(f *flags) {
	c.define(f)
	f.durationVar(&c.ConnectTimeout, f.setting("connect-timeout"), 5*time.Second, "the `time` after which to give up reaching a majority of members")
}

// inFlagTerms rewrites the library's advice, which names Go options.
var inFlagTerms = strings.NewReplacer(
	", or use AsClient", "", ", and run the rest with AsClient", "", "5*time.Second", "5s",
	"WithID", "--id", "WithPeers", "--peers", "WithListen", "--listen", "WithDataDir", "--data-dir",
	"WithTTL", "--ttl", "WithReplicas", "--replicas", "WithVirtualNodes", "--virtual-nodes",
	"WithAlgorithm", "--algorithm", "WithElection", "--election", "WithSecret", "--secret-file",
	"WithTLS", "--tls-cert", "WithInsecure", "--insecure", "AddMember", "`peerlock members add`",
)

// A reworded error is one of the library's, in flag terms.
type reworded struct{ error }

func (e reworded) Error() string { return inFlagTerms.Replace(e.error.Error()) }
func (e reworded) Unwrap() error { return e.error }

func (c *cluster) start(opts ...peerlock.Option) (*peerlock.Node, error) {
	if strings.Trim(c.Peers, listSpace) == "" {
		return nil, usagef("no peers; set --peers or PEERLOCK_PEERS, such as a=host-a:7400,b=host-b:7400,c=host-c:7400")
	}
	security, err := c.security()
	if err != nil {
		return nil, usagef("%v", err)
	}
	opts = append(opts, peerlock.WithID(c.ID), peerlock.WithPeers(c.Peers), peerlock.WithTTL(c.TTL))
	node, err := peerlock.New(append(opts, security...)...)
	if err != nil {
		return nil, usagef("%v", reworded{err})
	}
	return node, nil
}

// join starts a client and waits until it is ready. If there is a node, the caller
// must close it, even with an error.
func (c *cluster) join(ctx context.Context) (*peerlock.Node, error) {
	if c.ConnectTimeout == 0 {
		return nil, usagef("--connect-timeout is 0; give a duration such as 5s")
	}
	node, err := c.start(peerlock.AsClient(), peerlock.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.ConnectTimeout)
	defer cancel()
	if err = node.Ready(ctx); err != nil && ctx.Err() != nil {
		err = failf(exitUnreachable, "%s", strings.TrimSuffix(reworded{err}.Error(), ": "+ctx.Err().Error()))
	}
	return node, err
}
