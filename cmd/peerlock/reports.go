package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/web"
)

// These are the commands' results; see [report]. Tokens and terms are strings in JSON,
// because jq and JavaScript would round them.

type statusReport struct{ web.Status }

func newStatusReport(s peerlock.Status) statusReport {
	s.Problem, s.Warning = inFlagTerms.Replace(s.Problem), inFlagTerms.Replace(s.Warning)
	return statusReport{web.NewStatus(s)}
}

func (r statusReport) table() table {
	if r.View == 0 {
		return nil
	}
	t := table{
		{"ALGORITHM", "ELECTION", "COORDINATORS", "VIEW"},
		{r.Algorithm, r.Election, strconv.Itoa(r.Replicas), fmt.Sprint(r.View)},
	}
	for _, part := range []table{r.members(), r.replicas(), r.clients(), r.problems(), r.holdup()} {
		if len(part) > 1 { // it has more than its heading
			t = append(append(t, nil), part...)
		}
	}
	return t
}

// nameOf returns the ID by which users know a member, which under a registry is its replica's.
func nameOf(m web.Member) string { return cmp.Or(m.Host, m.ID) }

func (r statusReport) members() table {
	t := table{{"MEMBER", "ADDRESS", "UP", "VOTING", "LEADER"}}
	byName := func(a, b web.Member) int { return cmp.Compare(nameOf(a), nameOf(b)) }
	for _, m := range slices.SortedFunc(slices.Values(r.Members), byName) {
		t = append(t, []string{nameOf(m), m.Addr, yesNo(m.Up), yesNo(m.Voting), yesNo(nameOf(m) == r.Leader)})
	}
	return t
}

func (r statusReport) replicas() table {
	t := table{{"REPLICA", "TTL", "MEMBER", "LEADER"}}
	for _, c := range r.Clients {
		if c.Replica {
			isMember := slices.ContainsFunc(r.Members, func(m web.Member) bool { return m.Host == c.ID })
			t = append(t, []string{c.ID, ttlOf(c), yesNo(isMember), yesNo(c.ID == r.Leader)})
		}
	}
	return t
}

func (r statusReport) clients() table {
	t := table{{"CLIENT", "TTL"}}
	for _, c := range r.Clients {
		if !c.Replica {
			t = append(t, []string{c.ID, ttlOf(c)})
		}
	}
	return t
}

func ttlOf(c web.Client) string {
	return time.Duration(c.TTL * float64(time.Second)).Round(time.Millisecond).String()
}

func (r statusReport) problems() table {
	t := table{{"WARNING"}}
	if r.Warning != "" {
		t = append(t, []string{r.Warning})
	}
	for _, m := range r.Members {
		if m.Problem != "" {
			t = append(t, []string{nameOf(m) + ": " + m.Problem})
		}
	}
	return t
}

func (r statusReport) holdup() table {
	if r.Holdup == "" {
		return nil
	}
	return table{{"HOLDUP"}, {r.Holdup}}
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

type leaderReport struct {
	ID    string `json:"id"`
	Addr  string `json:"addr"`
	Term  int64  `json:"term,string"`
	Label string `json:"label,omitempty"`
}

func (r leaderReport) table() table {
	t := table{{"LEADER", "ADDRESS", "TERM"}, {r.ID, r.Addr, fmt.Sprint(r.Term)}}
	if r.Label != "" {
		t[0], t[1] = append(t[0], "LABEL"), append(t[1], r.Label)
	}
	return t
}

type evictReport struct {
	Evicted string `json:"evicted"`
}

func (r evictReport) table() table { return table{{"EVICTED"}, {r.Evicted}} }

// A call is what holders and waiters have in common.
type call struct {
	Name       string    `json:"name"`
	NameBase64 []byte    `json:"name_base64,omitempty"` // if JSON can't carry the name
	Mode       string    `json:"mode"`
	Since      time.Time `json:"since"`
	Kind       string    `json:"kind"`
	Label      string    `json:"label,omitempty"`
}

func newCall(kind, name, label string, shared bool, since time.Time) call {
	c := call{
		Name: name, Mode: "exclusive",
		Since: since.UTC().Truncate(time.Second), Kind: cmp.Or(kind, "lock"), Label: label,
	}
	if shared {
		c.Mode = "shared"
	}
	c.NameBase64 = bytesUnlessUTF8(name)
	return c
}

type locksReport []holderReport

type holderReport struct {
	call
	Holder  string        `json:"holder"`
	Token   int64         `json:"token,string"`
	Weight  int           `json:"weight,omitempty"`
	Waiters waitersReport `json:"waiters,omitempty"` // under a name's first holder
}

func newLocksReport(holders []peerlock.Holder, waiters waitersReport) locksReport {
	type key struct{ kind, name string } // each kind has names of its own
	queues := make(map[key]waitersReport)
	for _, w := range waiters {
		queues[key{w.Kind, w.Name}] = append(queues[key{w.Kind, w.Name}], w)
	}
	r := make(locksReport, len(holders))
	for i, h := range holders {
		c := newCall(h.Kind, h.Name, h.Label, h.Shared, h.Since)
		r[i] = holderReport{c, h.ID, h.Token, h.Weight, queues[key{c.Kind, c.Name}]}
		delete(queues, key{c.Kind, c.Name})
	}
	return r
}

// table puts the name last, where a long or wide one can't upset the columns.
func (r locksReport) table() table {
	t := table{{"HOLDER", "MODE", "TOKEN", "SINCE", "KIND", "LABEL", "NAME"}}
	for _, h := range r {
		if h.Weight > 0 {
			h.Mode = fmt.Sprint("weight=", h.Weight)
		}
		since := h.Since.Format(time.RFC3339)
		t = append(t, []string{h.Holder, h.Mode, fmt.Sprint(h.Token), since, h.Kind, h.Label, h.Name})
	}
	return t
}

type waitersReport []waiterReport

type waiterReport struct {
	call
	Waiter string `json:"waiter"`
}

func newWaitersReport(waiters []peerlock.Waiter) waitersReport {
	r := make(waitersReport, len(waiters))
	for i, w := range waiters {
		r[i] = waiterReport{newCall(w.Kind, w.Name, w.Label, w.Shared, w.Since), w.ID}
	}
	return r
}

func (r waitersReport) table() table {
	t := table{{"WAITER", "MODE", "SINCE", "KIND", "LABEL", "NAME"}}
	for _, w := range r {
		t = append(t, []string{w.Waiter, w.Mode, w.Since.Format(time.RFC3339), w.Kind, w.Label, w.Name})
	}
	return t
}

// stacked is the table of holders, above that of waiters if there are any.
type stacked struct {
	holders locksReport
	waiters waitersReport
}

func (s stacked) table() table {
	if len(s.waiters) == 0 {
		return s.holders.table()
	}
	return append(append(s.holders.table(), nil), s.waiters.table()...)
}

type revokeReport struct {
	Revoked string `json:"revoked"`
	Token   int64  `json:"token,string"`
}

func (r revokeReport) table() table {
	return table{{"TOKEN", "REVOKED"}, {fmt.Sprint(r.Token), r.Revoked}}
}
