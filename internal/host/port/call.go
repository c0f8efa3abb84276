package port

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/peerlock/peerlock/internal/base/codec"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
)

// A call of a replica's port starts with magic and a request, and gets a reply. Each is
// its length (2 bytes, big-endian) and a struct that may gain fields at its end. A call
// that reaches the member then goes on as any connection between two nodes.
const magic = "peerport"

var (
	errNoReplica = errors.New("the other end is not a replica: check the address")
	errTooLong   = errors.New("a replica's ID or address is too long to pass on")
)

type purpose uint8

const (
	join   purpose = iota + 1 // the member
	locate                    // the cluster
	ask                       // a question
	probe                     // call the caller back
)

type request struct {
	Purpose    purpose
	Generation uint64 // to join
	Question   fleet.Question
	From       fleet.Host // to call back
}

type reply struct {
	Self     fleet.Host
	Joined   bool
	Location Location
	Answer   fleet.Answer
	Trouble  string // with the call back
}

// A Location is where a generation's members are. The zero value is nowhere.
type Location struct {
	Generation uint64
	Members    []view.Member
}

func write[T request | reply](w io.Writer, prefix string, v *T) error {
	body, err := codec.Marshal(v)
	if err != nil {
		return err
	}
	if len(body) > math.MaxUint16 {
		return errTooLong
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte(prefix), uint16(len(body))), body...))
	return err
}

// read takes not a byte more than v.
func read[T request | reply](r io.Reader, v *T) error {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	if codec.Unmarshal(body, v) != nil {
		return errNoReplica
	}
	return nil
}
