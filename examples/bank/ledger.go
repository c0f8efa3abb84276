package main

import (
	"fmt"
	"net"
	"net/rpc"
	"slices"
	"sync"
)

// Tellers move money among the customers all the time, and in the bank's own
// accounts only when the story says so.
var (
	customers   = []string{"alice", "bob", "carol"}
	ownAccounts = []string{"reserve", "till", "vault"}
)

const openingBalance = 1000

// An Entry is an account's balance, with the token of the lock on that account.
type Entry struct {
	Account string
	Token   int64
	Balance int
}

// A Ledger stands for a database. It believes any balance that it is told, so
// only locks and their tokens keep the total right.
type Ledger struct {
	mu       sync.Mutex
	accounts map[string]Entry // each with the highest token seen
	writes   int
}

func newLedger() *Ledger {
	l := &Ledger{accounts: make(map[string]Entry)}
	for _, name := range slices.Concat(customers, ownAccounts) {
		l.accounts[name] = Entry{Balance: openingBalance}
	}
	return l
}

// Read fills in the balance. It records the token too, or an earlier holder
// could still write between this read and the write that is based on it.
func (l *Ledger) Read(e Entry, reply *Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	stored := l.accounts[e.Account]
	e.Balance = stored.Balance
	if e.Token > stored.Token {
		l.accounts[e.Account] = e
	}
	*reply = e
	return nil
}

// Write stores all the entries, or none if any token is stale, and then says why.
func (l *Ledger) Write(entries []Entry, refusal *string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		if seen := l.accounts[e.Account].Token; e.Token < seen {
			*refusal = fmt.Sprintf("token %d for %s is below %d", e.Token, e.Account, seen)
			return nil
		}
	}
	for _, e := range entries {
		l.accounts[e.Account] = e
	}
	l.writes++
	return nil
}

// audit checks that no money was made or lost.
func (l *Ledger) audit() (total, transfers int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.accounts {
		total += e.Balance
	}
	if want := len(l.accounts) * openingBalance; total != want {
		err = fmt.Errorf("the accounts hold $%d, and began with $%d", total, want)
	}
	return total, l.writes, err
}

// serve answers tellers until the listener is closed.
func (l *Ledger) serve(listener net.Listener) {
	server := rpc.NewServer()
	_ = server.Register(l) // fails only for a type without methods to call
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go server.ServeConn(conn)
	}
}
