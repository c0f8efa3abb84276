package web

import "github.com/peerlock/peerlock"

// A Status is the JSON of `peerlock status` and of /status. It has no lock's name or label.
type Status struct {
	Ready     bool     `json:"ready"`
	Problem   string   `json:"problem,omitempty"`
	Holdup    string   `json:"holdup,omitempty"`
	Warning   string   `json:"warning,omitempty"`
	View      uint64   `json:"view"`
	Algorithm string   `json:"algorithm,omitempty"`
	Election  string   `json:"election,omitempty"`
	Replicas  int      `json:"replicas,omitempty"`
	Leader    string   `json:"leader,omitempty"`
	Term      int64    `json:"term,string,omitempty"` // jq and JavaScript would round a number
	Members   []Member `json:"members"`
	Clients   []Client `json:"clients,omitempty"`
}

// A Client is a [peerlock.Client] in JSON.
type Client struct {
	ID      string  `json:"id"`
	TTL     float64 `json:"ttl_seconds"`
	Replica bool    `json:"replica,omitempty"`
}

// A Member is a [peerlock.Member] in JSON.
type Member struct {
	ID      string `json:"id"`
	Addr    string `json:"addr"`
	Voting  bool   `json:"voting"`
	Up      bool   `json:"up"`
	Host    string `json:"host,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// NewStatus leaves out what means nothing before the node has found its cluster.
func NewStatus(s peerlock.Status) Status {
	r := Status{Ready: s.Ready, Problem: s.Problem, Holdup: s.Holdup, Warning: s.Warning, View: s.View}
	r.Members = []Member{} // and not null
	if s.View != 0 {
		r.Algorithm, r.Election, r.Replicas = s.Algorithm.String(), s.Election.String(), s.Replicas
		r.Leader, r.Term = s.Leader, s.Term
	}
	for _, m := range s.Members {
		r.Members = append(r.Members, Member(m))
	}
	for _, c := range s.ClientList {
		r.Clients = append(r.Clients, Client{c.ID, c.TTL.Seconds(), c.Replica})
	}
	return r
}
