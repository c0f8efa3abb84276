package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock"
)

const statusHelp = `
Shows the cluster's settings, members and clients, and what holds up its locks, if
anything. Exits with 69 if no majority answers.

Examples:
  PEERLOCK_REGISTRY=postgres://app@db/app peerlock status --cluster billing
  peerlock status --peers app-0:7400 --secret-file /etc/peerlock/secret
  peerlock status --json | jq -r '.members[] | select(.up | not) | .id'
`

const leaderHelp = `
Shows the cluster's leader or that of ROLE, and waits for one if need be.

Examples:
  peerlock leader --json | jq -r .id
  peerlock leader mailer --timeout 5s
`

func defineStatus(f *flags) func() error {
	a := newAdmin(f, "")
	a.partial = func(node *peerlock.Node) report { return statusWith(node, nil) }
	return func() error { return a.ask(settledStatus) }
}

// settledStatus gives the slower members a second to answer, since a client is
// ready as soon as a majority has.
func settledStatus(ctx context.Context, node *peerlock.Node) (report, error) {
	for end := time.Now().Add(time.Second); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		isDown := func(m peerlock.Member) bool { return !m.Up }
		if s := node.Status(); s.Leader != "" && !slices.ContainsFunc(s.Members, isDown) {
			break
		}
	}
	clients, err := node.Clients(ctx)
	return statusWith(node, clients), err
}

// statusWith leaves this command out of the clients.
func statusWith(node *peerlock.Node, clients []peerlock.Client) report {
	s := node.Status()
	s.ClientList = slices.DeleteFunc(clients, func(c peerlock.Client) bool { return c.ID == s.ID })
	return newStatusReport(s)
}

func defineLeader(f *flags) func() error {
	a := newAdmin(f, "")
	return func() error {
		return a.ask(func(ctx context.Context, node *peerlock.Node) (report, error) {
			find := node.Leader
			if len(f.operands) > 0 {
				role := resolveName(ctx, node, f.operands[0])
				find, a.caveat = node.Role(role).Leader, fmt.Sprintf("; perhaps nobody stands for the role %q", role)
			}
			leader, err := find(ctx)
			if err != nil {
				return nil, err
			}
			return leaderReport{leader.ID, leader.Addr, leader.Term, leader.Label}, nil
		})
	}
}
