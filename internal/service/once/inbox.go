package once

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
)

// An inquiry is a request at a member.
type inquiry struct {
	from alg.Session
	Request
}

// maxInquiries bounds the requests that wait together at a member. The excess is sent again.
const maxInquiries = 2 * view.MaxJobs

// An inbox is the requests that wait for one table, oldest first, each once.
type inbox struct {
	inquiries []inquiry
	known     map[inquiryID]bool
}

type inquiryID struct {
	from alg.Session
	id   uint64
}

func (b *inbox) add(q inquiry) {
	if b.known == nil {
		b.known = make(map[inquiryID]bool)
	}
	if id := (inquiryID{q.from, q.ID}); !b.known[id] && len(b.inquiries) < maxInquiries {
		b.inquiries, b.known[id] = append(b.inquiries, q), true
	}
}

func (b *inbox) take() []inquiry {
	taken := b.inquiries
	*b = inbox{}
	return taken
}

// An outbox gathers replies, so that each session gets its own together.
type outbox struct {
	sessions []alg.Session // in the order of their first replies
	replies  map[alg.Session][]Reply
}

func (b *outbox) add(to alg.Session, r Reply) {
	if b.replies == nil {
		b.replies = make(map[alg.Session][]Reply)
	}
	if b.replies[to] == nil {
		b.sessions = append(b.sessions, to)
	}
	b.replies[to] = append(b.replies[to], r)
}

func (b *outbox) flush(send func(to alg.Session, m *Message)) {
	for _, to := range b.sessions {
		for batch := range slices.Chunk(b.replies[to], maxWindow) {
			send(to, &Message{Replies: batch})
		}
	}
}

// inquiries returns those of a message's requests that make sense.
func (m *Message) inquiries() (valid []inquiry) {
	for _, r := range m.Requests[:min(len(m.Requests), maxWindow)] {
		if r.valid() {
			valid = append(valid, inquiry{m.Session, r})
		}
	}
	return valid
}
