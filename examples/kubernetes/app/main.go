// App is a stateless service that locks and leads. deployment.yaml runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock"
	peerlockkube "github.com/peerlock/peerlock/contrib/kubernetes"
)

func main() {
	listen := flag.String("listen", ":7400", "the address for other replicas")
	web := flag.String("http", ":8080", "the address for requests and probes")
	flag.Parse()
	if err := run(*listen, *web); err != nil {
		log.Fatal(err)
	}
}

func run(listen, web string) error {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	node, err := peerlock.New(peerlock.WithRegistry(peerlockkube.Registry("billing")), peerlock.WithListen(listen))
	if err != nil {
		return err
	}

	server := &http.Server{Addr: web, Handler: routes(node), ReadHeaderTimeout: 10 * time.Second}
	g, ctx := errgroup.WithContext(signalled)
	g.Go(server.ListenAndServe)
	g.Go(func() error {
		return node.Lead(context.Background(), func(ctx context.Context, term int64) error {
			log.Println("leading in term", term)
			<-ctx.Done() // the work that only one pod may do goes here
			return nil
		})
	})
	<-ctx.Done()

	// The requests finish first, since they take locks. Then the leader drains, and the node hands
	// everything over. Without that, every stop is a crash.
	drain, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	stopErr := errors.Join(server.Shutdown(drain), node.Shutdown(drain))
	if err := g.Wait(); signalled.Err() == nil {
		return errors.Join(err, stopErr)
	}
	return stopErr
}

func routes(node *peerlock.Node) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(http.ResponseWriter, *http.Request) {})
	// Only the start is gated. Later, all pods would be unready together, even for requests that take no lock.
	var started atomic.Bool
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s := node.Status(); s.Ready {
			started.Store(true)
		} else if !started.Load() {
			http.Error(w, s.Problem, http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("POST /invoices/{id}", func(w http.ResponseWriter, r *http.Request) {
		err := node.Do(r.Context(), "invoice/"+r.PathValue("id"), func(_ context.Context, token int64) error {
			_, err := fmt.Fprintln(w, token) // the work on this invoice goes here
			return err
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	return mux
}
