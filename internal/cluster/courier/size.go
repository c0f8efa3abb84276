package courier

import (
	"github.com/peerlock/peerlock/internal/cluster/wire"
	"github.com/peerlock/peerlock/internal/cluster/wire/generic"
)

// fixed is about the bytes of a struct, apart from its strings and lists.
const fixed = 32

// messageSize estimates the encoding of m, which would cost too much to make twice.
func messageSize(m *wire.Message) int {
	size := fixed + len(m.Name) + len(m.Candidates)
	if t := m.Token; t != nil {
		size += len(t.Holders) * (fixed + len(m.Name))
	}
	if h := m.Holding; h != nil {
		size += fixed + len(h.ID) + len(h.Label)
	}
	if r := m.Report; r != nil {
		size += fixed
		for _, seat := range r.Seats {
			size += fixed + len(seat.ID)
		}
	}
	if m.Directory != nil {
		size += directorySize(m.Directory)
	}
	return size
}

// directorySize is a part of messageSize.
func directorySize(m *generic.Directory) (size int) {
	if r := m.Roles; r != nil {
		if size += fixed + len(r.Entry.Key); r.Entry.Value != nil {
			size += fixed + len(r.Entry.Value.ID) + len(r.Entry.Value.Addr) + len(r.Entry.Value.Label)
		}
	}
	if w := m.Waits; w != nil {
		if size += fixed + len(w.Entry.Key); w.Entry.Value != nil {
			size += fixed + len(w.Entry.Value.Node) + len(w.Entry.Value.Holds.Name) + len(w.Entry.Value.Wants.Name)
		}
	}
	return size
}
