// Package peerlockhttp serves a node's probes and metrics, and a page that shows who
// holds and awaits what, and how the members, jobs and shards are doing:
//
//	mux.Handle("/debug/peerlock/", peerlockhttp.Handler(node))
package peerlockhttp

import (
	"net/http"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/web"
)

// Handler serves these paths under any prefix, with or without [http.StripPrefix]:
//
//	/         the page; ?name=TEXT keeps what has the text in a name, a label or an ID
//	/livez    200, whatever the state of the other nodes
//	/readyz   200 if [peerlock.Status.Ready], or else 503 with the reason
//	/status   the node's view of the cluster, as JSON
//	/metrics  the node's metrics, in Prometheus's text format
//
// Each may end in a slash. A mistyped probe, such as /healthz/, gets 404.
//
// It changes nothing, and authenticates nobody. The page shows the names and labels of the
// whole cluster's locks, and its jobs' errors, so keep it from the public. The metrics name
// this node's jobs and groups of shards. The other paths show no names.
//
// Only the page uses the network. It asks every node, and after two seconds shows what it has.
// It is green only if it has found nothing wrong.
func Handler(node *peerlock.Node) http.Handler {
	return web.Handler(node, web.Config{ShowNames: true})
}
