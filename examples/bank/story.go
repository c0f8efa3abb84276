package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock"
)

const (
	longLease  = 6 * time.Second
	shortLease = 2 * time.Second
	rivalWait  = time.Second
	rounds     = 100 // transfers by each teller in a busy spell
)

// A story is a series of scenes, each of which fails unless it sees what it says.
type story struct {
	ledger  *Ledger
	a, b, c *process
}

func (s *story) play(ctx context.Context) error {
	for _, scene := range []func(context.Context) error{s.open, s.killVoter, s.freezeHolder, s.killLeader} {
		if err := scene(ctx); err != nil {
			return err
		}
		fmt.Println()
	}
	total, transfers, err := s.ledger.audit()
	if err == nil {
		fmt.Printf("Audit: $%d after %d transfers, as at the start. All is well.\n", total, transfers)
	}
	return err
}

func (s *story) open(ctx context.Context) error {
	if err := errors.Join(s.a.start(), s.b.start(), s.c.start()); err != nil {
		return err
	}
	fmt.Printf("Tellers a, b and c are processes %d, %d and %d. There is no lock server.\n",
		s.a.cmd.Process.Pid, s.b.cmd.Process.Pid, s.c.cmd.Process.Pid)
	fmt.Printf("They first wait for their longest lease, %v, in case a lock from before is still held.\n", longLease)
	if err := trade(ctx, s.a, s.b, s.c); err != nil {
		return err
	}
	fmt.Printf("They each make %d transfers at once, among the same %d accounts.\n", rounds, len(customers))
	return nil
}

// killVoter leaves b's disk as the only thing that knows of a's lock: c is down
// when it is taken, and a is frozen so that it can't remind anyone.
func (s *story) killVoter(ctx context.Context) error {
	fmt.Println("1. A lock outlasts a restart of its voters.")
	for _, p := range []*process{s.b, s.c} {
		hasNoVotes := func(st peerlock.Status) bool { return st.Votes == 0 }
		if _, err := p.await(ctx, "old votes to be erased", hasNoVotes); err != nil {
			return err
		}
	}
	s.c.kill()
	if err := s.a.begin(ctx, "vault", "alice"); err != nil {
		return err
	}
	fmt.Println("   With c down, a locks the vault and alice's account by its own vote and b's.")
	// Until then a third record covers all names, and b would not vote at all.
	hasBothVotes := func(st peerlock.Status) bool { return st.Votes == 2 }
	if _, err := s.b.await(ctx, "b to store its votes by name", hasBothVotes); err != nil {
		return err
	}
	fmt.Println("   b stored that a may have any of its votes. Since a keeps these two, b now lists them instead.")
	switch err := s.a.freeze(); {
	case errors.Is(err, errors.ErrUnsupported):
		fmt.Println("   This system can't freeze a process, so a may also remind b of its votes.")
	case err != nil:
		return err
	default:
		fmt.Println("   a is frozen, so it can't remind anyone.")
	}

	s.b.kill()
	if err := errors.Join(s.b.start(), s.c.start()); err != nil {
		return err
	}
	restarted, err := s.b.await(ctx, "b to start", func(st peerlock.Status) bool { return st.View > 0 })
	if err != nil {
		return err
	}
	if restarted.VotesLoaded < 2 {
		return fmt.Errorf("b gave 2 votes, and found %d on its disk", restarted.VotesLoaded)
	}
	fmt.Printf("   b is killed and restarted, and finds %d votes on its disk. c returns.\n", restarted.VotesLoaded)

	if locked, err := s.c.try(ctx, "vault", "till", rivalWait); err != nil {
		return err
	} else if locked {
		return errors.New("c locked the vault while a held it")
	}
	fmt.Println("   c can't lock the vault. A majority has restarted, and their disks might be old backups,")
	fmt.Printf("   so they grant nothing new for %v.\n", longLease)

	if err := s.a.thaw(); err != nil {
		return err
	}
	if r, err := s.a.commit(ctx); err != nil {
		return err
	} else if r != (Receipt{}) {
		return fmt.Errorf("a should have kept its locks: %+v", r)
	}
	if err := s.c.transfer(ctx, "vault", "till"); err != nil {
		return err
	}
	fmt.Println("   a, still the holder, finishes its transfer. After that wait, c gets the vault.")
	return nil
}

func (s *story) freezeHolder(ctx context.Context) error {
	fmt.Println("2. A late write is refused.")
	if err := s.b.begin(ctx, "alice", "bob"); err != nil {
		return err
	}
	if err := s.b.freeze(); errors.Is(err, errors.ErrUnsupported) {
		fmt.Println("   Skipped: this system can't freeze a process. Run it on Linux or macOS to see this.")
		_, err = s.b.commit(ctx)
		return err
	} else if err != nil {
		return err
	}
	fmt.Println("   b locks alice's account, reads her balance, and is frozen.")

	frozen := time.Now()
	if err := s.c.transfer(ctx, "alice", "carol"); err != nil {
		return err
	}
	fmt.Printf("   b's lease runs out, and after %.1f s c gets the lock and changes the balance.\n",
		time.Since(frozen).Seconds())

	if err := s.b.thaw(); err != nil {
		return err
	}
	r, err := s.b.commit(ctx)
	if err != nil {
		return err
	}
	if r.Refusal == "" || !r.Lost {
		return fmt.Errorf("b should have lost its locks and been refused: %+v", r)
	}
	fmt.Printf("   b wakes and writes. The ledger refuses: %s.\n", r.Refusal)
	return nil
}

func (s *story) killLeader(ctx context.Context) error {
	fmt.Println("3. The leader is replaced.")
	old, err := s.a.await(ctx, "the highest ID to lead", func(st peerlock.Status) bool { return st.Leader == s.c.id })
	if err != nil {
		return err
	}
	s.c.kill()
	killed := time.Now()
	fmt.Printf("   %s leads in term %d, and is killed.\n", old.Leader, old.Term)

	hasNewLeader := func(st peerlock.Status) bool { return st.Leader != "" && st.Leader != old.Leader }
	next, err := s.a.await(ctx, "the next leader", hasNewLeader)
	if err != nil {
		return err
	}
	if next.Term <= old.Term {
		return fmt.Errorf("term %d followed term %d", next.Term, old.Term)
	}
	fmt.Printf("   %s leads in term %d, after %.1f s.\n", next.Leader, next.Term, time.Since(killed).Seconds())
	if err := trade(ctx, s.a, s.b); err != nil {
		return err
	}
	fmt.Printf("   a and b each make %d more transfers.\n", rounds)
	return nil
}

// trade has the tellers make random transfers, all at the same time.
func trade(ctx context.Context, tellers ...*process) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, p := range tellers {
		g.Go(func() error {
			for range rounds {
				pick := rand.Perm(len(customers))
				if err := p.transfer(ctx, customers[pick[0]], customers[pick[1]]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return g.Wait()
}
