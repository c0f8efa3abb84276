package membership

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// Problem says what keeps a node from taking locks, or returns "". It is told whether
// the node's session has joined, the last reason that a member gave why it can't, and
// its Founder if it has one.
func (f Facts) Problem(joined bool, refusal string, founder *Founder) string {
	if joined && f.Healthy() && (f.Store == 0 || f.View.IsVoter(f.Store)) {
		if f.View.Quarantine != 0 {
			return f.quarantineProblem()
		}
		return ""
	}
	var obstacle string
	if founder != nil {
		obstacle = founder.Obstacle(f)
	} else if f.Store == 0 {
		obstacle = waitsToFound(f.foundersWait())
	}
	switch {
	case f.View.Number == 0:
		return f.foundingProblem(obstacle)
	case f.refounders() != nil:
		return "a majority of the members have lost their disks, so " + founding("the cluster again", obstacle)
	case f.Store != 0 && !f.View.IsVoter(f.Store):
		return f.outsiderProblem(refusal)
	case !f.Healthy():
		return f.quorumProblem(refusal)
	case f.Doubt() != "":
		return f.Doubt()
	case refusal != "":
		return fmt.Sprintf("the cluster refuses this node: %s", printable(refusal))
	}
	return "waiting for the members to admit this node"
}

// ExplainRefusal tells a client that is refused for its ID whether that will pass by itself.
func ExplainRefusal(v *view.View, s view.Session, refusal string, reachable func(peer.Incarnation) bool) string {
	old := namesake(v, s)
	if bothClients := old != nil && s.Store == 0 && old.Store == 0; bothClients && !reachable(old.Incarnation) {
		return fmt.Sprintf("the last process with the ID %q has gone silent, "+
			"so this one is waiting for its lease of %v to end", s.Node, old.TTL)
	}
	return refusal
}

// foundersWait returns the longest wait that a listed peer has told of.
func (f Facts) foundersWait() (longest time.Duration) {
	for _, m := range f.Seeds {
		c, _ := f.Peers.At(m.Addr)
		longest = max(longest, c.Profile.FoundingWait)
	}
	return longest
}

func founding(what, obstacle string) string {
	return strings.TrimSuffix("the members are founding "+what+": "+obstacle, ": ")
}

func (f Facts) foundingProblem(obstacle string) string {
	var missing []string
	settings := f.Settings
	for _, m := range f.Seeds {
		if f.isSelf(m) {
			continue
		}
		if c, ok := f.Peers.At(m.Addr); !ok {
			missing = append(missing, describe(m)+" does not answer"+f.trouble(m.Addr))
		} else if f.Store == 0 && (m.ID == "" || m.ID == c.ID) {
			missing = append(missing, describe(m)+" is still waiting for its cluster's first start")
		} else if err := f.cofounder(c, m.ID, &settings); err != nil {
			missing = append(missing, fmt.Sprintf("%s: %v", describe(m), err))
		}
	}
	switch {
	case f.Store == 0 && obstacle != "":
		return founding("the cluster", obstacle)
	case f.Store == 0 && len(missing) == 0:
		return "no cluster found"
	case f.Store == 0:
		return "no cluster found: " + strings.Join(missing, "; ")
	case len(missing) == 0:
		return founding("the cluster", obstacle)
	}
	if obstacle != "" && !strings.HasSuffix(obstacle, LeasesMayStand) { // this one will not pass by itself
		missing = append(missing, obstacle)
	}
	return "a member with an empty data directory must reach a running cluster, or else every listed member: " +
		strings.Join(missing, "; ")
}

func (f Facts) outsiderProblem(refusal string) string {
	m := f.View.Member(f.ID)
	if m == nil {
		return fmt.Sprintf("%q is not a member of the cluster; add it with AddMember", f.ID)
	}
	if f.Peers.Reaches(m.Store) {
		return fmt.Sprintf("the ID %q is in use by another live process, at %s; give each its own (WithID)",
			m.ID, printable(m.Addr))
	}
	problem := "this member's data directory is new, so it has no say until the others have swapped it in"
	if !f.Quorum() {
		return problem + ", and " + f.quorumProblem(refusal)
	}
	if c, _ := f.Peers.At(m.Addr); c.Incarnation != f.Incarnation {
		problem += fmt.Sprintf("; they look for it at %s, which AddMember can change", printable(m.Addr))
	}
	return problem
}

func (f Facts) quorumProblem(refusal string) string {
	var missing []string
	for _, m := range f.View.Members {
		c, _ := f.Peers.At(m.Addr)
		switch {
		case m.Store == 0 || f.healthy(m.Store):
		case f.Peers.Reaches(m.Store):
			missing = append(missing, describe(m)+" can't write to its disk")
		case f.foreign(m):
			missing = append(missing, describe(m)+" belongs to another cluster")
		case c.ID == m.ID:
			missing = append(missing, describe(m)+" has lost its disk")
		default:
			missing = append(missing, describe(m)+" does not answer"+f.trouble(m.Addr))
		}
	}
	problem := "no majority of members is reachable: " + strings.Join(missing, "; ")
	if refusal != "" {
		problem += "; the last refusal was: " + printable(refusal)
	}
	if f.Lost() {
		problem += "; too many disks are lost to go on, " +
			"so the cluster will be founded again once every member is running" + f.removalAdvice()
	}
	return problem
}

// GoneForGood is in the text of a problem that a removal can end, although no majority answers.
const GoneForGood = "gone for good"

// removalAdvice names the way out for a founding that waits for a member which will never answer.
func (f Facts) removalAdvice() string {
	i := slices.IndexFunc(f.View.Members, f.absent)
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("; if %q is %s, remove it with RemoveMember", f.View.Members[i].ID, GoneForGood)
}

func (f Facts) trouble(addr string) string {
	if trouble := f.Peers.Trouble(addr); trouble != "" {
		return " (" + printable(trouble) + ")"
	}
	return ""
}

func describe(m view.Member) string {
	if m.ID == "" {
		return printable(m.Addr)
	}
	return fmt.Sprintf("%q at %s", m.ID, printable(m.Addr))
}

// printable keeps a peer's text from controlling a terminal, or forging or flooding a log.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, s[:min(len(s), 1024)])
}
