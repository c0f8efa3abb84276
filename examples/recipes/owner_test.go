package recipes_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/peerlock/peerlock"
)

// A keyRouter takes requests on every replica, and serves each on the one that owns its key.
type keyRouter struct {
	shards *peerlock.Shards
	passes []chan pass // for each shard; unbuffered, so that none is left over from an old owner

	// serve handles a request on the owner. Its context ends if the shard is lost.
	serve func(ctx context.Context, w http.ResponseWriter, r *http.Request, token int64)
}

// A pass lets one request use a shard, which does not move until that has called done.
type pass struct {
	held  context.Context
	token int64
	done  func()
}

func newKeyRouter(node *peerlock.Node, group string, count int) *keyRouter {
	k := &keyRouter{shards: node.Shards(group, count)}
	for range count {
		k.passes = append(k.passes, make(chan pass))
	}
	return k
}

// run serves this replica's share until ctx ends. The others reach it at host.
func (k *keyRouter) run(ctx context.Context, host string) error {
	return k.shards.Run(peerlock.Label(ctx, host), func(ctx context.Context, shard int, token int64) error {
		var requests sync.WaitGroup
		defer requests.Wait()
		for ctx.Err() == nil {
			requests.Add(1)
			select {
			case k.passes[shard] <- pass{peerlock.Held(ctx), token, requests.Done}:
			case <-ctx.Done():
				requests.Done()
			}
		}
		return nil
	})
}

// termHeader has the term of the owner to which a request was forwarded. A request goes on only to a
// later owner, so it can't go round in circles while replicas disagree.
const termHeader = "Forwarded-To-Term"

func (k *keyRouter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	shard := k.shards.Of(r.PathValue("key"))
	tried, _ := strconv.ParseInt(r.Header.Get(termHeader), 10, 64) // 0 if it has not been forwarded
	for ctx.Err() == nil {
		owner, err := k.shards.Owner(ctx, shard)
		if err != nil {
			break
		}
		if !owner.Self && owner.Term > tried {
			forward := r.Clone(r.Context())
			forward.Header.Set(termHeader, fmt.Sprint(owner.Term))
			httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: owner.Label}).ServeHTTP(w, forward)
			return
		}
		select {
		case p := <-k.passes[shard]:
			defer p.done()
			k.serve(p.held, w, r, p.token)
			return
		case <-owner.Done:
		case <-ctx.Done():
		}
	}
	http.Error(w, "no owner took the request; try again", http.StatusServiceUnavailable)
}

// Each tenant's requests are served by one replica at a time, to which the others forward.
func Example_owner() {
	var node *peerlock.Node // from peerlock.New

	tenants := newKeyRouter(node, "tenants", 256)
	tenants.serve = func(_ context.Context, w http.ResponseWriter, r *http.Request, token int64) {
		fmt.Fprintf(w, "serving %q with the token %d\n", r.PathValue("key"), token)
	}
	http.Handle("/tenants/{key}", tenants)
	go func() { log.Fatal(http.ListenAndServe(":8080", nil)) }()

	log.Print(tenants.run(context.Background(), "app-0:8080"))
}
