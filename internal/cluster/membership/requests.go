package membership

import (
	"fmt"
	"maps"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/lease"
)

const (
	// maxNodes leaves room for each member to rejoin twice.
	maxNodes = view.MaxSessions - 2*view.MaxMembers
	maxAdmin = 256
)

// TooMany is the refusal of a cluster that is full.
var TooMany = fmt.Sprintf("the cluster has its limit of %d members and clients", maxNodes)

// A SessionRequest is what a session asks of the next view. Each ping repeats it.
type SessionRequest struct {
	Join     bool
	ClockLow bool // it needs a new range of tokens
	Status   view.Status
	Won      uint64 // the version of the electors whose election it has won
	Resigned int64  // the last term that it has finished with
	Addr     string // a replica's advertised address, which a view carries only while it leads
	Label    string // likewise, of its call of Lead
}

// A record is the newest of all that a session has asked for.
type record struct {
	status   view.Status
	won      uint64
	resigned int64
	addr     string
	label    string
	admitted bool // it has been in a view, so it can't join again
	left     bool
}

// A joiner asks to join, and knew of the given view when it did.
type joiner struct {
	view.Session
	view uint64
}

type pendingAdmin struct {
	AdminRequest
	expires peer.Time
}

// Requests is what a member has been asked to put into views. It is not stored, since
// every request is repeated until it is met. The zero value is empty.
type Requests struct {
	sessions map[alg.Session]record
	joiners  []joiner
	admin    []pendingAdmin
	lowView  uint64 // the newest view in which some clock has run low
}

func (r *Requests) set(s alg.Session, rec record) {
	if r.sessions == nil {
		r.sessions = make(map[alg.Session]record)
	}
	r.sessions[s] = rec
}

// Install follows a new view.
func (r *Requests) Install(v *view.View) {
	for _, s := range v.Sessions {
		if rec := r.sessions[s.ID]; !rec.admitted {
			rec.admitted = true
			r.set(s.ID, rec)
		}
	}
	r.joiners = slices.DeleteFunc(r.joiners, func(j joiner) bool {
		return v.Has(j.ID) || j.Store != 0 && refusal(v, &j) != ""
	})
}

// Forget drops the requests of all sessions but those to keep.
func (r *Requests) Forget(keep func(alg.Session) bool) {
	maps.DeleteFunc(r.sessions, func(s alg.Session, _ record) bool { return !keep(s) })
	r.joiners = slices.DeleteFunc(r.joiners, func(j joiner) bool { return !keep(j.ID) })
}

// Session takes the request of a session that knows of the view numbered known. It
// reports whether that may call for a new view, and why the session can't join, if so.
func (r *Requests) Session(
	v *view.View, s view.Session, known uint64, req SessionRequest,
) (news bool, refused string) {
	old := r.sessions[s.ID]
	rec := old
	if req.Status.Version > rec.status.Version && len(req.Addr) <= view.MaxAddr && len(req.Label) <= view.MaxLabel {
		rec.status, rec.addr, rec.label = req.Status, req.Addr, req.Label
	}
	rec.won, rec.resigned = max(rec.won, req.Won), max(rec.resigned, req.Resigned)
	news = rec != old
	if news {
		r.set(s.ID, rec)
	}
	if req.ClockLow && known > r.lowView && known <= v.Number {
		r.lowView, news = known, true
	}
	if !req.Join || rec.admitted || rec.left {
		return news, ""
	}
	j := joiner{s, known}
	r.joiners = slices.DeleteFunc(r.joiners, func(old joiner) bool { return old.ID == j.ID && old.view <= j.view })
	overtaken := slices.ContainsFunc(r.joiners, func(newer joiner) bool { return newer.ID == j.ID })
	refused = refusal(v, &j)
	if refused == "" && !overtaken {
		r.joiners, news = append(r.joiners, j), true
	}
	return news, refused
}

// refusal returns why a session can't join this view, if it can't.
func refusal(v *view.View, j *joiner) string {
	if j.Store != 0 {
		// A member's latest session must be the live one. So a late request from a
		// process that has since been replaced is void.
		m := v.Member(j.Node)
		if m == nil || m.Store != j.Store || m.Latest > j.view || len(v.Sessions) >= view.MaxSessions {
			return "it is not a voting member yet"
		}
		return ""
	}
	if len(v.Sessions) >= maxNodes {
		return TooMany
	}
	if v.Member(j.Node) != nil || namesake(v, j.Session) != nil {
		return fmt.Sprintf("the ID %q is in use by another process; give each its own (WithID)", j.Node)
	}
	return ""
}

// namesake returns another process's session with the same ID as s, or nil.
func namesake(v *view.View, s view.Session) *view.Session {
	sharesID := func(other view.Session) bool { return other.Node == s.Node && other.Incarnation != s.Incarnation }
	if i := slices.IndexFunc(v.Sessions, sharesID); i >= 0 {
		return &v.Sessions[i]
	}
	return nil
}

// Leave takes word that a session has stopped for good. Only its own process, or its
// successor on the same store, can say so.
func (r *Requests) Leave(v *view.View, from peer.Process, id alg.Session) {
	if s := v.Session(id); view.Owns(from.Incarnation, id) || s != nil && s.Store != 0 && s.Store == from.Store {
		rec := r.sessions[id]
		rec.left = true
		r.set(id, rec)
		r.joiners = slices.DeleteFunc(r.joiners, func(j joiner) bool { return j.ID == id })
	}
}

// Admin takes an operator's request, and returns the reply if it needs one.
func (r *Requests) Admin(f Facts, req AdminRequest) *AdminReply {
	oversized := len(req.ID) > view.MaxID || len(req.Addr) > view.MaxAddr
	// An eviction from a later view would mark sessions that have yet to join.
	tooNew := req.Version > f.View.Number
	if oversized || tooNew || req.Kind == EvictAll && f.View.Member(req.ID) == nil {
		return nil
	}
	if req.Kind == ListClients {
		return &AdminReply{Serial: req.Serial, Clients: f.View.Clients()}
	}
	r.admin = slices.DeleteFunc(r.admin, func(p pendingAdmin) bool {
		return p.AdminRequest == req || p.expires <= f.Now
	})
	if len(r.admin) < maxAdmin {
		r.admin = append(r.admin, pendingAdmin{req, f.Now + lease.Silence(f.TTL)})
	}
	if !req.isEviction() {
		return nil
	}
	return &AdminReply{Serial: req.Serial, Remaining: slices.ContainsFunc(f.View.Sessions, req.evicts)}
}

func (r *Requests) evicts(s view.Session) bool {
	return slices.ContainsFunc(r.admin, func(p pendingAdmin) bool { return p.evicts(s) })
}
