// Bank shows peerlock surviving what it promises to survive. It starts three
// tellers, each an OS process, that move money between accounts under locks. It
// kills and freezes them on the way, audits the total, and exits non-zero if
// anything is off.
//
//	go run ./examples/bank
//
// The story is in story.go. The code to copy is in teller.go, which takes the
// locks, and ledger.go, which checks their fencing tokens.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// patience bounds the whole run, which takes a small part of it on an idle machine.
const patience = 2 * time.Minute

func main() {
	run := direct
	if len(os.Args) > 1 {
		run = func() error { return serveTeller(os.Args[1:]) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bank:", err)
		os.Exit(1)
	}
}

// direct sets the stage, plays the story and clears up.
func direct() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(),
		os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	dir, err := os.MkdirTemp("", "peerlock-bank-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	s := story{ledger: newLedger()}
	go s.ledger.serve(listener)

	peers, err := freePeers("a", "b", "c")
	if err != nil {
		return err
	}
	hire := func(id string, ttl time.Duration) *process {
		args := []string{
			"-id", id, "-ttl", ttl.String(), "-peers", peers, "-dir", dir, "-ledger", listener.Addr().String(),
		}
		return &process{id: id, args: args}
	}
	// The first freeze must be well within a's lease.
	s.a, s.b, s.c = hire("a", longLease), hire("b", shortLease), hire("c", shortLease)

	err = s.play(ctx)
	for _, p := range []*process{s.a, s.b, s.c} {
		p.kill()
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			fmt.Fprint(os.Stderr, p.log.String())
		}
	}
	return err
}
