package web

import (
	"bytes"
	"cmp"
	_ "embed"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/ring"
)

// refreshEvery is how often an open tab loads the page again, unless its reader has paused it.
const refreshEvery = 10 * time.Second

// maxOthers bounds the clients or replicas that are listed.
const maxOthers = 500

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
	Refresh   int  // in seconds, or 0 if it is paused
	Links     bool // the endpoints are beside the page

	Findings   []finding
	Incomplete bool // some calls may be missing
	Stuck      *row // the name with the longest wait, if that is notable

	Members       []member
	Others        []other
	MoreOthers    int
	Plot          plot
	Held, Waiting int
	Locks, Roles  listing
}

// A node is the part of a Status that has no lock's name or label.
type node struct {
	ID, Leader     string
	Founded, Slots bool
	Algorithm      peerlock.Algorithm
	Election       peerlock.Election
	TTL            time.Duration
	Term           int64
}

type member struct {
	peerlock.Member
	Share float64 // of the hash ring, in percent
}

// An other is a node that is no member: a client, or a replica.
type other struct {
	peerlock.Client
	Silent bool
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
	s := h.status()
	p.addStatus(s)
	p.addSurvey(found)
	p.Plot = newPlot(s.RecentWaits, found.waits)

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

func (p *page) addStatus(s peerlock.Status) {
	p.Node = node{
		ID: s.ID, Leader: s.Leader, Founded: s.View != 0,
		Algorithm: s.Algorithm, Election: s.Election, TTL: s.TTL, Term: s.Term,
	}
	shares := ring.New(s.Ring, s.VirtualNodes).Shares()
	for _, m := range s.Members {
		p.Members = append(p.Members, member{m, 100 * shares[m.ID]})
		p.Node.Slots = p.Node.Slots || m.Host != ""
	}
	p.judgeStatus(s)
}

func (p *page) addSurvey(s *survey) {
	p.At, p.Held, p.Waiting = s.at.UTC().Format("2006-01-02 15:04:05 MST"), s.held, s.waiting
	p.judgeSurvey(s)
	p.addOthers(s)
	if e := s.mostStuck(); e != nil && e.stuckFor(s.at) >= notableWait {
		stuck := p.row(e, 1, s.at)
		p.Stuck = &stuck
	}
	p.Locks, p.Roles = p.list(s.locks, maxLocks, s.at), p.list(s.roles, maxRoles, s.at)
}

// addOthers puts the silent first, so that the limit hides none of them behind the healthy.
func (p *page) addOthers(s *survey) {
	var silent, rest []other
	for _, c := range s.clients {
		if slices.Contains(s.silent.IDs, c.ID) {
			silent = append(silent, other{c, true})
		} else {
			rest = append(rest, other{c, false})
		}
	}
	p.MoreOthers = max(len(s.clients)-maxOthers, 0)
	p.Others = append(silent, rest...)[:len(s.clients)-p.MoreOthers]
}
