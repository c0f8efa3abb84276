package main

import (
	"context"
	"errors"
	"flag"
	"net/rpc"
	"os"
	"path/filepath"
	"time"

	"github.com/peerlock/peerlock"
)

// A Transfer is an order to a teller.
type Transfer struct {
	From, To string
	Amount   int
	Wait     time.Duration // for the locks
}

// A Receipt says how a transfer ended.
type Receipt struct {
	Refusal string // the ledger's, or "" if the money moved
	Lost    bool   // a lock had been lost
}

// A Teller is a member of the cluster. It makes one transfer at a time, in two
// steps, so that the story can strike between them.
type Teller struct {
	node   *peerlock.Node
	ledger *rpc.Client

	locks   []*peerlock.Lock
	entries []Entry
}

// Begin locks both accounts and works out their new balances. It reports false
// if the wait ran out.
func (t *Teller) Begin(order Transfer, locked *bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), order.Wait)
	defer cancel()
	change := map[string]int{order.From: -order.Amount, order.To: order.Amount}
	// Everyone locks in the same order, so nobody deadlocks.
	for _, account := range []string{min(order.From, order.To), max(order.From, order.To)} {
		lock, err := t.node.Lock(ctx, "account/"+account)
		if err != nil {
			t.unlock()
			if errors.Is(err, context.DeadlineExceeded) {
				return nil
			}
			return err
		}
		t.locks = append(t.locks, lock)

		var e Entry
		if err := t.ledger.Call("Ledger.Read", Entry{Account: account, Token: lock.Token()}, &e); err != nil {
			t.unlock()
			return err
		}
		e.Balance += change[account]
		t.entries = append(t.entries, e)
	}
	*locked = true
	return nil
}

// Commit writes the balances and unlocks. It doesn't check the locks first, which
// is just what a pause between that check and the write would amount to.
func (t *Teller) Commit(_ struct{}, r *Receipt) error {
	err := t.ledger.Call("Ledger.Write", t.entries, &r.Refusal)
	r.Lost = t.unlock()
	return err
}

func (t *Teller) unlock() (lost bool) {
	for _, lock := range t.locks {
		lost = errors.Is(lock.Unlock(), peerlock.ErrLost) || lost
	}
	t.locks, t.entries = nil, nil
	return lost
}

// Status reports on the teller's node.
func (t *Teller) Status(_ struct{}, s *peerlock.Status) error {
	*s = t.node.Status()
	return nil
}

// serveTeller takes orders on standard input. That closes when the parent dies,
// so a teller never outlives it.
func serveTeller(args []string) error {
	flags := flag.NewFlagSet("the tellers that bank starts", flag.ExitOnError)
	id := flags.String("id", "", "this member's ID")
	peers := flags.String("peers", "", "all members")
	dir := flags.String("dir", "", "where the members keep their data")
	ttl := flags.Duration("ttl", shortLease, "this member's lease")
	ledgerAddr := flags.String("ledger", "", "the ledger's address")
	_ = flags.Parse(args)
	if *ledgerAddr == "" {
		return errors.New("run it with no arguments")
	}

	node, err := peerlock.New(
		peerlock.WithID(*id),
		peerlock.WithPeers(*peers),
		peerlock.WithDataDir(filepath.Join(*dir, *id)),
		peerlock.WithTTL(*ttl),
	)
	if err != nil {
		return err
	}
	ledger, err := rpc.Dial("tcp", *ledgerAddr)
	if err != nil {
		return err
	}
	if err := rpc.Register(&Teller{node: node, ledger: ledger}); err != nil {
		return err
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	return nil
}
