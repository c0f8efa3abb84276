package membership

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

// Problem says what keeps a node from taking locks, if anything. It is told whether
// the node's session has joined, the last reason that a member gave why it can't, and
// its Founder if it has one.
func (f Facts) Problem(joined bool, refusal errs.Problem, founder *Founder) errs.Problem {
	if joined && f.Healthy() && (f.Store == 0 || f.View.IsVoter(f.Store)) {
		if f.View.Withholds() {
			return f.quarantineProblem()
		}
		return errs.Problem{}
	}
	var obstacle errs.Problem
	if founder != nil {
		obstacle = founder.Obstacle(f)
	} else if f.Store == 0 {
		obstacle = waitsToFound(f.foundersWait())
	}
	switch {
	case f.View.Number == 0:
		return f.foundingProblem(obstacle)
	case f.refounders() != nil:
		return within("a majority of the members have lost their disks, so the members are founding the cluster again",
			obstacle)
	case f.Store != 0 && !f.View.IsVoter(f.Store):
		return errs.Problem{Text: f.outsiderProblem(refusal.Text)}
	case !f.Healthy():
		return f.quorumProblem(refusal.Text)
	case f.Doubt() != "":
		return errs.Problem{Text: f.Doubt()}
	case refusal.Text != "":
		return errs.Problem{Cause: refusal.Cause, Text: "the cluster refuses this node: " + printable(refusal.Text)}
	}
	return errs.Problem{Text: "waiting for the members to admit this node"}
}

// ExplainRefusal tells a client that is refused for another client's ID whether that is still running.
// A member's ID is different, since that never comes free.
func ExplainRefusal(v *view.View, s view.Session, refusal string, reachable func(peer.Incarnation) bool) errs.Problem {
	switch old := namesake(v, s); {
	case old == nil || s.Store != 0 || v.Member(s.Node) != nil:
		return errs.Problem{Text: refusal}
	case reachable(old.Incarnation):
		return errs.Problem{Cause: errs.IDInUse, Text: refusal}
	default:
		return errs.Problem{Cause: errs.NamesakeSilent, Text: fmt.Sprintf("the last process with the ID %q has gone "+
			"silent, so this one is waiting for its lease of %v to end", s.Node, old.TTL)}
	}
}

// Warning returns a member that has told of a warning of its own, with that, or else no text.
func (f Facts) Warning() (view.Member, string) {
	for _, m := range f.View.Members {
		if c, heard := f.Peers.With(m.Store); heard && c.Profile.Warning != "" {
			return m, printable(c.Profile.Warning)
		}
	}
	return view.Member{}, ""
}

// foundersWait returns the longest wait that a listed peer has told of.
func (f Facts) foundersWait() (longest time.Duration) {
	for _, m := range f.Seeds {
		c, _ := f.Peers.At(m.Addr)
		longest = max(longest, c.Profile.FoundingWait)
	}
	return longest
}

// within puts what is going on before the obstacle to it, if there is one.
func within(activity string, obstacle errs.Problem) errs.Problem {
	obstacle.Text = strings.TrimSuffix(activity+": "+obstacle.Text, ": ")
	return obstacle
}

func (f Facts) foundingProblem(obstacle errs.Problem) errs.Problem {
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
	case f.Store == 0 && obstacle.Text == "":
		return within("no cluster found", errs.Problem{Text: strings.Join(missing, "; ")})
	case f.Store == 0 || len(missing) == 0:
		return within("the members are founding the cluster", obstacle)
	}
	if obstacle.Text != "" && obstacle.Cause != errs.LeasesMayStand { // this one will not pass by itself
		missing = append(missing, obstacle.Text)
	}
	return within("a member with an empty data directory must reach a running cluster, or else every listed member",
		errs.Problem{Text: strings.Join(missing, "; ")})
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
		return problem + ", and " + f.quorumProblem(refusal).Text
	}
	if c, _ := f.Peers.At(m.Addr); c.Incarnation != f.Incarnation {
		problem += fmt.Sprintf("; they look for it at %s, which AddMember can change", printable(m.Addr))
	}
	return problem
}

func (f Facts) quorumProblem(refusal string) errs.Problem {
	var missing []string
	var diskLost bool
	for _, m := range f.View.Members {
		c, _ := f.Peers.At(m.Addr)
		switch {
		case m.Store == 0 || f.healthy(m.Store):
		case f.Peers.Reaches(m.Store):
			missing = append(missing, describe(m)+" can't write to its disk")
		case f.foreign(m):
			missing = append(missing, describe(m)+" belongs to another cluster")
		case c.ID == m.ID:
			missing, diskLost = append(missing, describe(m)+" has lost its disk"), true
		default:
			missing = append(missing, describe(m)+" does not answer"+f.trouble(m.Addr))
		}
	}
	problem := errs.Problem{Text: "no majority of members is reachable: " + strings.Join(missing, "; ")}
	if refusal != "" {
		problem.Text += "; the last refusal was: " + printable(refusal)
	}
	absent := slices.IndexFunc(f.View.Members, f.absent)
	switch {
	case f.Lost():
		problem.Text += "; too many disks are lost to go on, " +
			"so the cluster will be founded again once every member is running"
		if absent >= 0 {
			problem.Cause = errs.MemberAbsent
			problem.Text += fmt.Sprintf("; if %q is gone for good, remove it with RemoveMember",
				f.View.Members[absent].ID)
		}
	case diskLost && absent >= 0 && !f.Quorum():
		// A removal would not do. The silent member may be renewing leases with those that kept their disks.
		problem.Text += fmt.Sprintf("; if %q is gone for good, start it again with an empty data directory",
			f.View.Members[absent].ID)
	}
	return problem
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
