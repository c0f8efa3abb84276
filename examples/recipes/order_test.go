package recipes_test

import (
	"context"
	"errors"
	"log"
	"net/http"
	"time"

	"github.com/peerlock/peerlock"
)

// perOrder lets one request at a time, across all replicas, work on each order.
func perOrder(node *peerlock.Node, work func(ctx context.Context, order string, token int64) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		order := r.PathValue("order")

		// This bounds the wait and the work, and ends if the client goes away.
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
		defer cancel()
		began := false
		err := node.Do(ctx, "order/"+order, func(ctx context.Context, token int64) error {
			began = true
			return work(ctx, order, token)
		})
		switch {
		case err == nil:
			w.WriteHeader(http.StatusNoContent)
		case began:
			http.Error(w, "failed, and may have taken effect", http.StatusInternalServerError)
		case errors.Is(err, peerlock.ErrInvalidName):
			http.Error(w, "the order's ID is too long", http.StatusBadRequest)
		case errors.Is(err, peerlock.ErrNoQuorum), errors.Is(err, peerlock.ErrClosed):
			http.Error(w, "nothing was done; try again", http.StatusServiceUnavailable)
		default:
			http.Error(w, "the order is busy; try again", http.StatusConflict)
		}
	}
}

// A lock for each order in an HTTP handler.
func Example_httpHandler() {
	var node *peerlock.Node // from peerlock.New

	http.Handle("POST /orders/{order}/pay", perOrder(node, func(ctx context.Context, order string, token int64) error {
		log.Printf("paying for %q with token %d", order, token)
		return ctx.Err()
	}))
}
