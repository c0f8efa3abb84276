package web

import (
	"bytes"
	_ "embed"
	"errors"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/ring"
)

// These keep the page small, however much is held.
const (
	maxLocks = 200
	maxRoles = 10
	maxCalls = 4 // holders of one name, and likewise waiters
)

// longWait is the wait from which the page points to a name as stuck.
const longWait = 5 * time.Second

// policy forbids scripts and every request that the page could make.
const policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'"

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"count": count, "number": number}
	return template.Must(template.New("page").Funcs(funcs).Parse(pageSource))
})

// A page is all that the template sees. Names and labels enter it only through [page.text].
type page struct {
	Node      node
	At        string
	ShowNames bool
	Filter    string

	Down       []string // members
	Incomplete string   // why some calls may be missing
	Stuck      *row     // the name with the longest wait, if that is long

	Members       []member
	Plot          plot
	Held, Waiting int
	Locks, Roles  listing
}

// A node is the part of a Status that has no lock's name or label.
type node struct {
	ID, Problem, Holdup, Leader string
	Ready, Founded, Slots       bool
	Algorithm                   peerlock.Algorithm
	Election                    peerlock.Election
	TTL                         time.Duration
	Term                        int64
}

type member struct {
	peerlock.Member
	Share float64 // of the hash ring, in percent
}

type listing struct {
	Rows    []row
	Matches int
}

type row struct {
	Name, Kind               string
	Holders, Waiters         []call
	MoreHolders, MoreWaiters int
	Long                     bool // its first waiter has waited long
}

type call struct {
	ID, Label, Age string
	Token          int64
	Shared         bool
	Weight         int
}

func (h *handler) servePage(w http.ResponseWriter, r *http.Request) {
	p := page{ShowNames: h.cfg.ShowNames}
	if p.ShowNames { // or else a reader could find a name by guessing at its letters
		p.Filter = strings.TrimSpace(r.URL.Query().Get("name"))
	}
	found := h.surveyor.get()
	status := h.status()
	p.addStatus(status)
	p.addSurvey(found)
	p.Plot = newPlot(status.RecentWaits, found.waits)

	var html bytes.Buffer
	if err := pageTemplate().Execute(&html, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	_, _ = html.WriteTo(w) // the reader has gone
}

func (p *page) addStatus(s peerlock.Status) {
	p.Node = node{
		ID: s.ID, Problem: s.Problem, Holdup: s.Holdup, Leader: s.Leader, Ready: s.Ready, Founded: s.View != 0,
		Algorithm: s.Algorithm, Election: s.Election, TTL: s.TTL, Term: s.Term,
	}
	shares := ring.New(s.Ring, s.VirtualNodes).Shares()
	for _, m := range s.Members {
		p.Members = append(p.Members, member{m, 100 * shares[m.ID]})
		p.Node.Slots = p.Node.Slots || m.Host != ""
		if !m.Up {
			p.Down = append(p.Down, m.ID)
		}
	}
}

func (p *page) addSurvey(s *survey) {
	p.At, p.Held, p.Waiting = s.at.UTC().Format("2006-01-02 15:04:05 MST"), s.held, s.waiting
	// The rest of the error repeats the node's status.
	if silent := (errs.Unanswered{}); errors.As(s.err, &silent) {
		p.Incomplete = "after " + brief(patience) + ", this node was still " + silent.Error()
	} else if s.err != nil {
		p.Incomplete = "this node has not heard from every other"
	}
	if len(s.locks) > 0 {
		if first := p.row(s.locks[0], s.at); first.Long {
			p.Stuck = &first
		}
	}
	p.Locks, p.Roles = p.list(s.locks, maxLocks, s.at), p.list(s.roles, maxRoles, s.at)
}

func (p *page) list(entries []*entry, limit int, now time.Time) listing {
	entries = matching(entries, p.Filter)
	l := listing{Matches: len(entries)}
	for _, e := range entries[:min(limit, len(entries))] {
		l.Rows = append(l.Rows, p.row(e, now))
	}
	return l
}

func (p *page) row(e *entry, now time.Time) row {
	r := row{
		Name:        p.text(e.name),
		MoreHolders: max(len(e.holders)-maxCalls, 0),
		MoreWaiters: max(len(e.waiters)-maxCalls, 0),
	}
	if e.kind == "semaphore" {
		r.Kind = e.kind
	}
	for _, h := range e.holders[:len(e.holders)-r.MoreHolders] {
		r.Holders = append(r.Holders, call{h.ID, p.text(h.Label), brief(now.Sub(h.Since)), h.Token, h.Shared, h.Weight})
	}
	for _, w := range e.waiters[:len(e.waiters)-r.MoreWaiters] {
		age := brief(now.Sub(w.Since))
		r.Waiters = append(r.Waiters, call{ID: w.ID, Label: p.text(w.Label), Age: age, Shared: w.Shared})
	}
	r.Long = len(e.waiters) > 0 && now.Sub(e.waiters[0].Since) >= longWait && e.kind != "role"
	return r
}

// text returns a name or a label as the reader may see it.
func (p *page) text(s string) string {
	if !p.ShowNames {
		return ""
	}
	return legible(s)
}
