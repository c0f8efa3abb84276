package membership

import (
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/view"
)

// answerTime is how long a client waits for its silent peers before it joins the
// cluster of those that have answered.
const answerTime = 250 * time.Millisecond

// foreign reports whether another cluster answers for a member or a listed peer.
func (f Facts) foreign(m view.Member) bool {
	c, ok := f.Peers.At(m.Addr)
	return ok && (m.ID == "" || m.ID == c.ID) && c.Profile.Cluster != 0 && c.Profile.Cluster != f.View.Cluster
}

// Superseded reports whether another cluster has taken this one's place, so that a node
// with no vote should follow. Silence shows that only to one that has never joined.
func (f Facts) Superseded(everJoined bool) bool {
	allSilent := f.Now > answerTime && !slices.ContainsFunc(f.Voters, f.Peers.Reaches)
	allForeign := !slices.ContainsFunc(f.Seeds, func(m view.Member) bool { return !f.foreign(m) })
	return !f.Quorum() && (f.Lost() || allForeign || allSilent && !everJoined)
}

// Doubt says why a client can't be sure which cluster its peer list means, or returns "".
// Joining the wrong one would exclude nobody.
func (f Facts) Doubt() string {
	if f.Store != 0 {
		return ""
	}
	if i := slices.IndexFunc(f.Seeds, f.foreign); i >= 0 {
		return fmt.Sprintf("the peers answer for two clusters, and %s is not in the others'; "+
			"stop the members of the wrong one and empty their data directories, or correct the peer list (WithPeers)",
			describe(f.Seeds[i]))
	}
	for _, m := range f.Seeds {
		if _, ok := f.Peers.At(m.Addr); !ok && f.Peers.Trouble(m.Addr) == "" && f.Now < answerTime {
			return "waiting for " + describe(m) + " to answer"
		}
	}
	return ""
}

// Outgrew reports whether this history has a majority, and all the members of another's view
// and more. It then wins whichever was extended last: a snapshot from before the cluster
// grew can be a majority at once, and must not turn the other members out.
func (f Facts) Outgrew(other *view.View) bool {
	stranger := func(m view.Member) bool { return f.View.Member(m.ID) == nil }
	return f.Quorum() && len(f.View.Members) > len(other.Members) && !slices.ContainsFunc(other.Members, stranger)
}
