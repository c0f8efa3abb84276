package port

import (
	"bytes"
	"net"
	"testing"
)

func TestACallJoinsOnlyAMemberOfItsGeneration(t *testing.T) {
	for generation, want := range map[uint64]bool{0: false, 6: false, 7: true, 8: false} {
		p := New(Config{Self: self})
		p.member.Store(&listener{generation: 7, calls: make(chan net.Conn, 1)})
		var call bytes.Buffer
		if err := write(&call, magic, &request{Purpose: join, Generation: generation}); err != nil {
			t.Fatal(err)
		}
		if taken, err := p.serve(&script{said: bytes.NewReader(call.Bytes())}); taken != want || err != nil {
			t.Errorf("generation %d: taken is %v, with the error %v", generation, taken, err)
		}
	}
}
