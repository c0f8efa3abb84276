package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/web"
)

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
