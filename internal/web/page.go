package web

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/peerlock/peerlock"
)

// refreshEvery is how often an open tab loads the page again, unless its reader has paused it.
const refreshEvery = 10 * time.Second

// policy forbids scripts and every request that the page could make.
const policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'"

//go:embed page.html page.css
var pageSource embed.FS

var pageTemplate = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"count": count, "number": number}
	return template.Must(template.New("page.html").Funcs(funcs).ParseFS(pageSource, "*"))
})

// A page is all that the template sees. Names, labels and jobs' errors enter it only through [page.text].
//
// It has one rule: it is green only if nothing that this node can learn is wrong, and it never
// states what it does not know.
type page struct {
	Node      node
	At        string
	ShowNames bool
	Filter    string
	Refresh   int  // in seconds, or 0 if it is paused
	Links     bool // the endpoints are beside the page

	Findings   []finding
	Incomplete bool // some calls may be missing
	JobsStale  bool // their records can't be read
	Stuck      *row // the name with the longest wait, if that is notable

	Members           []member
	Replicas, Clients listing[other]
	Plot              plot
	Jobs              listing[jobRow]
	Shards            listing[groupRow]
	Held, Waiting     int
	Locks, Roles      listing[row]
}

// A node is the part of a Status that has no lock's name or label.
type node struct {
	ID, Leader       string
	Founded, InFleet bool
	Algorithm        peerlock.Algorithm
	Election         peerlock.Election
	TTL              time.Duration
	Term             int64
}

// A listing is the first rows of a table that may be long.
type listing[Row any] struct {
	Rows    []Row
	Matches int // all that the filter leaves
}

// More counts the rows that are left out.
func (l listing[Row]) More() int { return l.Matches - len(l.Rows) }

// list makes a row of each of the first items.
func list[Item, Row any](items []Item, limit int, row func(Item) Row) listing[Row] {
	l := listing[Row]{Matches: len(items)}
	for _, item := range items[:min(limit, len(items))] {
		l.Rows = append(l.Rows, row(item))
	}
	return l
}

func asItIs[Row any](r Row) Row { return r }

// firstThose returns the items with those in front that matter most, so that a limit hides none of them.
func firstThose[Item any](items []Item, matters func(Item) bool) (sorted []Item) {
	var rest []Item
	for _, item := range items {
		if matters(item) {
			sorted = append(sorted, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(sorted, rest...)
}

// A name is a link to the page that is filtered for it.
type name struct {
	Text   string // "" if names are hidden
	Paused bool   // as the page is, which the link keeps
	Open   bool   // the filter is this very name, so nothing is shortened
}

func (h *handler) servePage(w http.ResponseWriter, r *http.Request) {
	p := page{ShowNames: h.cfg.ShowNames, Links: endsInSlash(r)}
	if !r.URL.Query().Has("paused") {
		p.Refresh = int(refreshEvery.Seconds())
	}
	if p.ShowNames { // or else a reader could find a name by guessing at its letters
		p.Filter = strings.TrimSpace(r.URL.Query().Get("name"))
	}
	found := h.surveyor.get()
	p.fill(h.status(), found) // the status comes last, since the survey may have taken seconds

	var html bytes.Buffer
	if err := pageTemplate().Execute(&html, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	_, _ = html.WriteTo(w) // the reader has gone
}

// endsInSlash looks at the path as it was sent, before any prefix was stripped.
func endsInSlash(r *http.Request) bool {
	sent, _, _ := strings.Cut(r.RequestURI, "?")
	return strings.HasSuffix(cmp.Or(sent, r.URL.Path), "/")
}

// fill adds each part with its findings, the gravest first.
func (p *page) fill(s peerlock.Status, found *survey) {
	p.At = found.at.UTC().Format("2006-01-02 15:04:05 MST")
	p.Node = node{
		ID: s.ID, Leader: s.Leader, Founded: s.View != 0, InFleet: inFleet(s.Members),
		Algorithm: s.Algorithm, Election: s.Election, TTL: s.TTL, Term: s.Term,
	}
	p.judgeNode(s)
	p.addNodes(s, found)
	p.addCalls(found)
	p.addJobs(found)
	p.addShards(found)
	p.Plot = newPlot(s.RecentWaits, found.waits)
}

// text returns what users have written, as the reader may see it.
func (p *page) text(s string) string {
	if !p.ShowNames {
		return ""
	}
	return legible(s)
}

// limit returns the most rows for a table that is kept short unless the reader is looking for something.
func (p *page) limit(unfiltered int) int {
	if p.Filter != "" {
		return maxLocks
	}
	return unfiltered
}

func (p *page) name(s string) name {
	return name{Text: p.text(s), Paused: p.Refresh == 0, Open: filter(p.Filter).names(s)}
}
