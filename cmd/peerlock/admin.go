package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/web"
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

const membersHelp = `
Adds a member, gives one a new address, or removes one for good, and shows the
result. Start a new member first, with a peer list that includes it.

Examples:
  peerlock members add d=app-3:7400
  peerlock members remove a
`

const evictHelp = `
Ends the lease of a member or client, and returns once its locks are free, which
takes up to its TTL. A command that it runs is killed first.

Example:
  peerlock evict "$(peerlock locks backup --json | jq -r '.[0].holder')"
`

// An admin is a command that joins as a client, asks one thing and prints a report.
type admin struct {
	cluster
	json    bool
	timeout time.Duration
	caveat  string // what to know when there is no answer
	warning string // what to say after a success
	removes bool   // it removes a member, which a founding may be waiting for while no majority answers
	// partial, if set, reports what is known when the cluster can't be joined.
	partial func(*peerlock.Node) report
}

// changeCaveat is what the commands that change the cluster add when they time out.
const changeCaveat = "; the change may still take effect"

func newAdmin(f *flags, caveat string) *admin {
	a := &admin{caveat: caveat}
	a.defineClient(f)
	f.BoolVar(&a.json, "json", false, "print JSON")
	f.durationVar(&a.timeout, "timeout", time.Minute, "the `time` after which to give up altogether")
	return a
}

func (a *admin) ask(question func(context.Context, *peerlock.Node) (report, error)) error {
	if a.timeout == 0 {
		return usagef("--timeout is 0; give a duration such as 30s")
	}
	// A client that died without leaving would hold up others' questions for a TTL.
	// So this one leaves on a signal too. It prints only after leaving, because a
	// write can block or raise SIGPIPE.
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(interrupted, a.timeout)
	defer cancel()
	var r report
	node, err := a.join(ctx)
	if node != nil {
		if err == nil || a.removes && a.problem.Cause == errs.MemberAbsent {
			r, err = question(ctx, node)
		} else if a.partial != nil {
			r = a.partial(node)
		}
		a.leave(node)
	}
	if err != nil && interrupted.Err() != nil {
		r, err = nil, errors.New("interrupted"+a.caveat)
	} else if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, peerlock.ErrNoQuorum) {
		// The error may say who or what it was waiting for.
		late := fmt.Sprint("no answer within the --timeout of ", a.timeout)
		reason := strings.Replace(err.Error(), context.DeadlineExceeded.Error(), late, 1)
		err = failf(exitFailed, "%s%s", reason, a.caveat)
	}
	stop()
	if err == nil && a.warning != "" {
		err = failf(0, "%s", a.warning)
	}
	switch {
	case r == nil:
		return err
	case a.json:
		return cmp.Or(web.WriteJSON(os.Stdout, r), err)
	}
	return cmp.Or(r.table().write(os.Stdout), err)
}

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

func defineMembers(f *flags) func() error {
	a := newAdmin(f, changeCaveat)
	return func() error {
		words := f.operands
		if len(words) == 2 { // ID=ADDR is the same as ID ADDR
			words = append(words[:1], strings.SplitN(words[1], "=", 2)...)
		}
		for i, word := range words {
			words[i] = strings.Trim(word, listSpace) // as when it is copied from a peer list
		}
		add := len(words) == 3 && strings.EqualFold(words[0], "add")
		remove := len(words) == 2 && strings.EqualFold(words[0], "remove")
		if !add && !remove {
			return f.misuse("say whom to add or remove (`peerlock status` lists the members)")
		}
		a.removes = remove
		return a.ask(func(ctx context.Context, node *peerlock.Node) (_ report, err error) {
			if add {
				err = node.AddMember(ctx, words[1], words[2])
			} else {
				err = a.remove(ctx, node, words[1])
			}
			if err != nil {
				return nil, reworded{err}
			}
			return settledStatus(ctx, node)
		})
	}
}

// remove succeeds for an ID that is gone, so that it can be repeated, unless that looks like a typo.
func (a *admin) remove(ctx context.Context, node *peerlock.Node, id string) error {
	members := node.Status().Members
	if !slices.ContainsFunc(members, func(m peerlock.Member) bool { return m.ID == id }) {
		for _, m := range members {
			if strings.EqualFold(m.ID, id) || strings.EqualFold(m.Addr, id) {
				return fmt.Errorf("%q is not a member, but %q is; nothing has changed", id, m.ID)
			}
		}
		a.warning = fmt.Sprintf("%q is not a member, so nothing has changed", id)
	} else if len(members) == 3 {
		a.warning = "warning: the two members that are left tolerate no failure; add a third"
	}
	return node.RemoveMember(ctx, id)
}

func defineEvict(f *flags) func() error {
	a := newAdmin(f, changeCaveat)
	return func() error {
		id := f.operands[0]
		return a.ask(func(ctx context.Context, node *peerlock.Node) (report, error) {
			if err := node.Evict(ctx, id); err != nil {
				return nil, err
			}
			return evictReport{strings.TrimSpace(id)}, nil
		})
	}
}
