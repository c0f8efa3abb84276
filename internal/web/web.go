// Package web is the HTTP handler behind peerlockhttp and `peerlock serve --http`.
package web

import (
	"fmt"
	"net/http"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/metrics"
)

// Config is what differs between the library's handler and the command's.
type Config struct {
	// ShowNames puts names, labels and jobs' errors on the page, and the names of this node's jobs and
	// shards in its metrics. No other path has any.
	ShowNames bool

	// Reword, if set, rewrites the library's advice for the reader.
	Reword func(string) string
}

type handler struct {
	node     *peerlock.Node
	cfg      Config
	surveyor surveyor
}

// Handler returns the handler that peerlockhttp documents.
func Handler(node *peerlock.Node, cfg Config) http.Handler {
	return &handler{node: node, cfg: cfg, surveyor: surveyor{node: node}}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "this is read-only: use GET", http.StatusMethodNotAllowed)
		return
	}
	switch route(r) {
	case livez:
		h.status() // hangs if the node does
		fmt.Fprintln(w, "ok")
	case readyz:
		if s := h.status(); !s.Ready {
			http.Error(w, OneLine(s.Problem), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	case status:
		w.Header().Set("Content-Type", "application/json")
		_ = WriteJSON(w, NewStatus(h.status())) // the caller has gone
	case exported:
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		writeMetrics(w, metrics.Read(h.status()))
	case thePage:
		h.servePage(w, r)
	default:
		http.Error(w, "not found: the path must end in /livez, /readyz, /status, /metrics, or / for the page",
			http.StatusNotFound)
	}
}

func (h *handler) status() peerlock.Status {
	s := h.node.Status()
	if !h.cfg.ShowNames {
		s.Jobs, s.Shards = nil, nil
	}
	if h.cfg.Reword != nil {
		s.Problem, s.Warning = h.cfg.Reword(s.Problem), h.cfg.Reword(s.Warning)
	}
	return s
}
