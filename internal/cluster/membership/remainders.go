package membership

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// toldRemainders reports whether a voter has told its remainders under the present members.
func (f Facts) toldRemainders(s peer.StoreID) bool {
	c, _ := f.Peers.With(s)
	return c.Profile.Remainders != nil && c.Profile.Remainders.MembersVersion == f.View.MembersVersion
}

// mayChangeMembers reports whether the last change is complete: a view has confirmed it, and a
// majority has said what is left of the leases from before it. Both follow within a few round trips.
func (f Facts) mayChangeMembers() bool {
	return f.View.Confirmed() && f.Voters.Majority(f.toldRemainders)
}

// remainders returns what a change of members may carry: for each session, the least time
// within which the promises of a majority have all ended. It needs mayChangeMembers.
func (f Facts) remainders() (carried []view.Remainder) {
	var told []Profile
	for _, s := range f.Voters {
		if c, _ := f.Peers.With(s); f.toldRemainders(s) {
			told = append(told, c.Profile)
		}
	}
	lefts := make([]time.Duration, len(told))
	for _, s := range f.View.Sessions {
		for i, voter := range told {
			left, listed := voter.Remainders.Of(s.ID, s.TTL)
			if listed { // one that is not may have been renewed since
				left = max(voter.RemaindersAt+left-f.Now, 0)
			}
			lefts[i] = left
		}
		slices.Sort(lefts)
		majority := len(f.Voters)/2 + 1
		if left := lefts[majority-1]; left < s.TTL {
			carried = append(carried, view.Remainder{Session: s.ID, Left: left})
		}
	}
	return carried
}

// withoutDropped returns the remainders of those sessions that v still has.
func withoutDropped(v *view.View) view.Remainders {
	kept := view.Remainders{MembersVersion: v.Remainders.MembersVersion}
	for _, r := range v.Remainders.Sessions {
		if v.Has(r.Session) {
			kept.Sessions = append(kept.Sessions, r)
		}
	}
	return kept
}
