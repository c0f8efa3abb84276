package sim

import (
	"encoding/binary"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/journal"
)

// checkMessage checks that a named or a wide record covers a vote before it is sent.
func (k *checker) checkMessage(p *process, m alg.Message) {
	k.noteMessage(p, m)
	if m.Kind != alg.Grant || k.world.Settings.Algorithm != "lin" || p.lostRecords() {
		return
	}
	for key, value := range p.node.disk.records {
		if key >= journal.FirstVoteKey && alg.Session(binary.BigEndian.Uint64(value)) == m.Stamp.Session &&
			(len(value) == 8 || string(value[8:]) == m.Name) {
			return
		}
	}
	k.failf("%s votes for %q with no record on its disk", p.node.ID, m.Name)
}
