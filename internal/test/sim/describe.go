package sim

import (
	"fmt"
	"strconv"
	"strings"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// short counts a token's ticks from the founding, for traces.
func (k *checker) short(token int64) int64 { return max(token-k.base, 0) / view.Step }

func (k *checker) session(s alg.Session) string {
	if p := k.world.process(s); p != nil {
		return fmt.Sprintf("%s#%d.%d", p.node.ID, p.incarnation>>32&(1<<20-1), uint32(s))
	}
	return "none"
}

func (k *checker) request(r alg.Request) string {
	text := strings.Trim(strconv.Quote(r.Name), `"`) // a semaphore's and a role's have raw bytes
	if r.Shared {
		text += " shared"
	}
	if r.Try {
		text += " try"
	}
	if r.Stamp.Time != 0 {
		text += fmt.Sprintf(" (%d %s)", k.short(r.Stamp.Time), k.session(r.Stamp.Session))
	}
	return text
}

func (k *checker) describeView(v *view.View) string {
	var members, sessions []string
	for _, m := range v.Members {
		members = append(members, fmt.Sprintf("%s/%02x", m.ID, m.Store>>56))
	}
	for _, s := range v.Sessions {
		sessions = append(sessions, k.session(s.ID))
	}
	return fmt.Sprintf("view %d: epoch %d, members %v, sessions %v, leader %s",
		v.Number, v.Epoch, members, sessions, k.session(v.Leader))
}

// describe says where each node stands, for when the cluster is stuck.
func (k *checker) describe() string {
	lines := []string{k.describeView(k.view)}
	for _, n := range k.world.Nodes {
		if p := n.proc; p != nil {
			lines = append(lines, fmt.Sprintf("%s/%02x: session %s, view %d, leader %q, %d held, %d waiting %s",
				n.ID, n.disk.identity>>56, k.session(p.Session()), p.View().Number, p.leader.ID,
				p.Counts().Held, p.Counts().Waiting, p.Problem()))
		}
	}
	return strings.Join(lines, "\n")
}
