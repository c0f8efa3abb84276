// Package wire turns envelopes into frames and back.
//
// The format is package codec's. Nearly all envelopes are packets of plain lock
// messages, and those are written and read by hand, to the same bytes, to spare each
// lock the cost of reflection.
package wire

import (
	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/codec"
	"github.com/peerlock/peerlock/internal/group"
)

// The number of fields in each struct, and how many of them are nil at its end.
const (
	envelopeFields, envelopeNils = 13, 6
	packetFields                 = 10
	entryFields, entryNils       = 9, 3

	maxEntries = 1 << 10 // more are left to codec, which has its own limits
)

// An Encoder reuses its buffers. The zero value is ready.
type Encoder struct {
	general codec.Encoder[group.Envelope]
	out     writer
}

// Encode returns a frame that is valid until the next call.
func (enc *Encoder) Encode(e *group.Envelope) ([]byte, error) {
	p := e.Packet
	if p == nil || p.News != nil || p.Entries == nil || len(p.Entries) > maxEntries ||
		*e != (group.Envelope{Cluster: e.Cluster, Run: e.Run, Disk: e.Disk, View: e.View, Packet: p}) {
		return enc.general.Encode(e)
	}
	w := enc.out[:0].array(envelopeFields).uint(e.Cluster).uint(e.Run).uint(e.Disk).uint(e.View).nils(1).
		array(packetFields).uint(uint64(p.From)).uint(uint64(p.To)).uint(p.ToRun).bool(p.Relayed).uint(p.View).nils(1).
		uint(uint64(p.Clock)).uint(p.Ack).uint(p.Offset).array(len(p.Entries))
	plain := p.Clock >= 0
	for i := range p.Entries {
		m := &p.Entries[i]
		plain = plain && m.Token == nil && m.Candidates == nil && m.Holding == nil && m.Stamp.Time >= 0 && len(m.Name) < 1<<16
		w = w.array(entryFields).uint(m.View).uint(uint64(m.Kind)).string(m.Name).
			array(2).uint(uint64(m.Stamp.Time)).uint(uint64(m.Stamp.Session)).bool(m.Shared).bool(m.Try).nils(entryNils)
	}
	if enc.out = w.nils(envelopeNils).uint(0); !plain {
		return enc.general.Encode(e)
	}
	return enc.out, nil
}

// A Decoder reuses its state. The zero value is ready.
type Decoder struct{ general codec.Decoder[group.Envelope] }

// Decode overwrites e, which then shares no memory with frame.
func (dec *Decoder) Decode(frame []byte, e *group.Envelope) error {
	if decodePlain(reader{data: frame}, e) {
		return nil
	}
	return dec.general.Decode(frame, e)
}

func decodePlain(r reader, e *group.Envelope) bool {
	r.array(envelopeFields)
	*e = group.Envelope{Cluster: r.uint(), Run: r.uint(), Disk: r.uint(), View: r.uint()}
	r.nils(1)
	if r.array(packetFields); r.failed {
		return false
	}
	p := &group.Packet{From: alg.Session(r.uint()), To: alg.Session(r.uint()), ToRun: r.uint(), Relayed: r.bool(), View: r.uint()}
	r.nils(1)
	p.Clock, p.Ack, p.Offset = r.int(), r.uint(), r.uint()
	n := r.length()
	if r.failed || n > maxEntries {
		return false
	}
	p.Entries = make([]group.Entry, n)
	for i := range p.Entries {
		m := &p.Entries[i]
		r.array(entryFields)
		m.View, m.Kind, m.Name = r.uint(), alg.Kind(r.byte()), r.string()
		r.array(2)
		m.Stamp, m.Shared, m.Try = alg.Stamp{Time: r.int(), Session: alg.Session(r.uint())}, r.bool(), r.bool()
		r.nils(entryNils)
	}
	r.nils(envelopeNils)
	e.Packet, e.Leave = p, alg.Session(r.uint())
	return !r.failed && len(r.data) == 0
}
