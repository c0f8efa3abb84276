// Replica is a service that is built both with a release of the library and with today's.
//
// It keeps taking the lock "shared", and prints "held TOKEN FROM UNTIL" for the times, in
// nanoseconds, between which it has seen that it holds it. It prints "ready ALGORITHM" once
// it is ready. For each line "NAME SEQ" of its input it calls Once, and prints "once ran" or
// "once skipped". At the end of its input it closes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/registry"
)

func main() {
	dir := flag.String("registry", "", "the registry's directory")
	algorithm := flag.String("algorithm", "", "the algorithm, unless it is to be the cluster's")
	flag.Parse()
	options := []peerlock.Option{
		peerlock.WithRegistry(registry.Dir(*dir)), peerlock.WithListen("127.0.0.1:0"),
		peerlock.WithTTL(2 * time.Second), peerlock.WithRegistryLease(5 * time.Second),
	}
	if *algorithm != "" {
		var a peerlock.Algorithm
		check(a.UnmarshalText([]byte(*algorithm)))
		options = append(options, peerlock.WithAlgorithm(a))
	}
	node, err := peerlock.New(options...)
	check(err)

	go func() {
		if node.Ready(context.Background()) == nil {
			fmt.Println("ready", node.Status().Algorithm)
		}
	}()
	go func() {
		for {
			err := node.Do(context.Background(), "shared", hold)
			if errors.Is(err, peerlock.ErrClosed) {
				fmt.Println("closed:", err)
				return
			}
		}
	}()
	runJobs(node)
	check(node.Close())
}

func hold(ctx context.Context, token int64) error {
	from := time.Now().UnixNano()
	for range 10 {
		until := time.Now().UnixNano()
		if ctx.Err() != nil {
			break
		}
		fmt.Println("held", token, from, until)
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

func runJobs(node *peerlock.Node) {
	for {
		var name string
		var seq int64
		if _, err := fmt.Scanln(&name, &seq); err != nil {
			return
		}
		ran, err := node.Once(context.Background(), name, seq, func(context.Context, int64) error { return nil })
		check(err)
		fmt.Println("once", map[bool]string{true: "ran", false: "skipped"}[ran])
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
