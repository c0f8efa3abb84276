package recipes_test

import (
	"context"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/peerlock/peerlock"
)

// A leaderWorker takes jobs on every replica, and does them on the leader.
type leaderWorker struct {
	role *peerlock.Role
	jobs chan string // unbuffered, so that no job is stranded on an old leader
}

// run does jobs whenever this replica leads, until ctx ends. The others reach it at host.
func (l *leaderWorker) run(
	ctx context.Context, host string, do func(ctx context.Context, job string, term int64),
) error {
	return l.role.Lead(peerlock.Label(ctx, host), func(ctx context.Context, term int64) error {
		for ctx.Err() == nil {
			select {
			case job := <-l.jobs:
				do(ctx, job, term)
			case <-ctx.Done():
			}
		}
		return nil
	})
}

func (l *leaderWorker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	switch leader, err := l.role.Leader(ctx); {
	case err != nil:
	case leader.Self:
		select {
		case l.jobs <- r.PathValue("job"):
			w.WriteHeader(http.StatusAccepted)
			return
		case <-leader.Done:
		case <-ctx.Done():
		}
	// One hop at most: replicas can briefly disagree about who leads.
	case r.Header.Get("Forwarded-To-Leader") == "":
		forward := r.Clone(ctx)
		forward.Header.Set("Forwarded-To-Leader", "1")
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: leader.Label}).ServeHTTP(w, forward)
		return
	}
	http.Error(w, "no leader took the job; try again", http.StatusServiceUnavailable)
}

// A worker that runs only on the leader, to which the followers forward.
func Example_forwarding() {
	var node *peerlock.Node // from peerlock.New

	worker := &leaderWorker{role: node.Role("worker"), jobs: make(chan string)}
	http.Handle("POST /jobs/{job}", worker)
	go func() { log.Fatal(http.ListenAndServe(":8080", nil)) }()

	log.Print(worker.run(context.Background(), "app-0:8080", func(_ context.Context, job string, term int64) {
		log.Printf("doing %q in term %d", job, term)
	}))
}
