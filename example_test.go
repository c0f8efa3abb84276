package peerlock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"
	_ "time/tzdata" // for an image that has no time zones

	"github.com/peerlock/peerlock"
)

// A cluster of one, which is enough for development. In production, every replica
// lists all three members and has its own ID, a lasting directory and the secret.
func Example() {
	dir, err := os.MkdirTemp("", "peerlock")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	node, err := peerlock.New(
		peerlock.WithID("a"),
		peerlock.WithPeers("a=127.0.0.1:7400"),
		peerlock.WithListen("127.0.0.1:0"), // any free port, since it has no peer to dial it
		peerlock.WithDataDir(dir),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	lock, err := node.Lock(context.Background(), "invoice/42")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("held:", lock.Err() == nil)
	fmt.Println("unlock:", lock.Unlock())
	// Output:
	// held: true
	// unlock: <nil>
}

var anyNode *peerlock.Node // from peerlock.New

func ExampleNode_LockAll() {
	lock, err := anyNode.LockAll(context.Background(), "account/to", "account/from")
	if err != nil {
		log.Fatal(err)
	}
	defer lock.Unlock() //nolint:errcheck // both writes carry the token
	fmt.Println("write to both accounts with the token", lock.Token())
}

// At most 20 exports run in the whole fleet, and a large one counts as five.
func ExampleSemaphore() {
	permits, err := anyNode.Semaphore("exports", 20).Acquire(context.Background(), 5)
	if err != nil {
		log.Fatal(err)
	}
	defer permits.Unlock() //nolint:errcheck // the export watches the context
	select {
	case <-time.After(time.Minute):
	case <-permits.Context().Done():
		fmt.Println("stop:", permits.Err())
	}
}

func ExampleNode_TryRLock() {
	lock, err := anyNode.TryRLock(context.Background(), "catalog")
	if errors.Is(err, peerlock.ErrLocked) {
		fmt.Println("it is being rewritten")
	} else if err == nil {
		fmt.Println("read it, and unlock:", lock.Unlock())
	}
}

func ExampleLabel() {
	ctx := peerlock.Label(context.Background(), "nightly report")
	err := anyNode.Do(ctx, "ledger", func(context.Context, int64) error { return nil })
	fmt.Println(err)
}

func ExampleNode_Waiters() {
	waiters, err := anyNode.Waiters(context.Background(), "ledger")
	if err != nil {
		log.Fatal(err)
	}
	for _, w := range waiters {
		fmt.Printf("%s has waited %v for %q\n", w.ID, time.Since(w.Since), w.Label)
	}
}

// End any hold of the name that has lasted for over an hour.
func ExampleNode_Revoke() {
	ctx := context.Background()
	holders, err := anyNode.Holders(ctx, "ledger")
	if err != nil {
		log.Fatal(err)
	}
	for _, h := range holders {
		if time.Since(h.Since) > time.Hour {
			fmt.Println(anyNode.Revoke(ctx, h.Name, h.Token))
		}
	}
}

// Every replica runs this, and one at a time sends the mail.
func ExampleRole_Lead() {
	ctx := peerlock.Label(context.Background(), "http://10.0.0.7:8080")
	err := anyNode.Role("mailer").Lead(ctx, func(ctx context.Context, term int64) error {
		fmt.Println("send mail, fenced by", term)
		<-ctx.Done()
		return nil
	})
	log.Fatal(err)
}

// Follow a role's leader, to forward requests to it.
func ExampleRole_Leader() {
	for {
		leader, err := anyNode.Role("mailer").Leader(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("forward to", leader.Label)
		<-leader.Done
	}
}

// Pass a lock's context to the calls that are made under it. If another node takes these
// names in the opposite order, one of the two inner calls fails and the other goes on.
func Example_deadlock() {
	err := anyNode.Do(context.Background(), "orders", func(ctx context.Context, _ int64) error {
		return anyNode.Do(ctx, "stock", func(context.Context, int64) error { return nil })
	})
	if errors.Is(err, peerlock.ErrDeadlock) {
		fmt.Println("both are released, so try again:", err)
	}
}

// Every replica does this as it starts. One runs each migration, and the others wait for it.
func ExampleNode_Once() {
	var node *peerlock.Node // from peerlock.New

	for version, statement := range []string{"CREATE TABLE IF NOT EXISTS …", "CREATE INDEX IF NOT EXISTS …"} {
		_, err := node.Once(context.Background(), "schema", int64(version), func(ctx context.Context, _ int64) error {
			log.Print("applying ", statement)
			return ctx.Err()
		})
		if err != nil {
			log.Fatal(err)
		}
	}
}

func ExampleNode_Every() {
	var node *peerlock.Node // from peerlock.New

	err := node.Every(context.Background(), "report", time.Minute, func(ctx context.Context, tick time.Time) error {
		log.Print("writing the report for ", tick)
		return ctx.Err()
	})
	log.Print("no more reports: ", err)
}

// Cron starts this program on several hosts, on the hour.
func ExampleNode_Tick() {
	var node *peerlock.Node // from peerlock.New
	ctx := context.Background()

	tick, err := node.Tick(ctx, time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	ran, err := node.Once(ctx, "backup", tick.UnixNano(), func(ctx context.Context, _ int64) error {
		log.Print("making the backup of ", tick)
		return ctx.Err()
	})
	log.Print(ran, err)
}

// Each night at 02:30 in Berlin. In the night that has no such time it runs at 03:30, and in the
// one that has two it runs once.
func ExampleNode_Schedule() {
	var node *peerlock.Node // from peerlock.New

	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		log.Fatal(err)
	}
	next := func(after time.Time) time.Time {
		year, month, day := after.In(berlin).Date()
		if today := time.Date(year, month, day, 2, 30, 0, 0, berlin); today.After(after) {
			return today
		}
		return time.Date(year, month, day+1, 2, 30, 0, 0, berlin)
	}
	err = node.Schedule(context.Background(), "invoices", next, func(ctx context.Context, tick time.Time) error {
		log.Print("sending the invoices of ", tick.Format(time.DateOnly))
		return ctx.Err()
	})
	log.Print("no more invoices: ", err)
}

func ExampleNode_Jobs() {
	var node *peerlock.Node // from peerlock.New

	jobs, err := node.Jobs(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, job := range jobs {
		if job.Failures > 0 {
			log.Printf("%q has failed %d times since %v: %q", job.Name, job.Failures, job.Succeeded, job.Error)
		}
	}
}
