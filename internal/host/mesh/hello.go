package mesh

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/peerlock/peerlock/transport"
)

// Version is that of the protocol. Nodes of different versions refuse each other.
const Version = 3

// A hello opens each direction of a connection:
//
//	"peerlock" | version (2) | ID length (1) | body length (1) | ID | body
//
// That much must never change, so that any two versions can refuse each other
// by name. In this version the body starts with the incarnation, the timeout in
// nanoseconds and the serial, 8 bytes each. All numbers are big-endian.
const (
	magic      = "peerlock"
	prefixSize = len(magic) + 4
	bodySize   = 24
	maxID      = 128
)

var (
	// ErrVersion is wrapped by the error for a peer of another protocol version.
	ErrVersion = errors.New("incompatible protocol version")
	// ErrAuth is wrapped by the error for a peer whose secret or certificate
	// differs, or when only one side uses TLS.
	ErrAuth = transport.ErrAuth

	errPeerTLS = fmt.Errorf("%w: the peer uses TLS and this node does not; "+
		"give every node the same secret or TLS settings", ErrAuth)
	errNotPeerlock = errors.New("the other end is not a peerlock node: check the address")
)

type hello struct {
	id          string
	incarnation uint64
	timeout     time.Duration
	serial      uint64 // rises with each of the sender's handshakes
}

// clampTimeout keeps a senseless timeout from making keep-alives a busy loop.
func clampTimeout(d time.Duration) time.Duration {
	return min(max(d, 20*time.Millisecond), time.Minute)
}

func (h hello) encode() []byte {
	b := binary.BigEndian.AppendUint16([]byte(magic), Version)
	b = append(b, byte(len(h.id)), bodySize)
	b = append(b, h.id...)
	b = binary.BigEndian.AppendUint64(b, h.incarnation)
	b = binary.BigEndian.AppendUint64(b, uint64(h.timeout))
	return binary.BigEndian.AppendUint64(b, h.serial)
}

// readHello reads a hello and not a byte more.
func readHello(r io.Reader) (hello, error) {
	var prefix [prefixSize]byte
	_, err := io.ReadFull(r, prefix[:])
	switch {
	case (prefix[0] == 0x15 || prefix[0] == 0x16) && prefix[1] == 3: // a TLS alert or handshake
		return hello{}, errPeerTLS
	case err != nil:
		return hello{}, err
	case string(prefix[:len(magic)]) != magic:
		return hello{}, errNotPeerlock
	}
	theirs := binary.BigEndian.Uint16(prefix[len(magic):])
	idSize, size := int(prefix[prefixSize-2]), int(prefix[prefixSize-1])
	rest := make([]byte, idSize+size)
	if _, err := io.ReadFull(r, rest); err != nil {
		return hello{}, err
	}
	id, body := string(rest[:idSize]), rest[idSize:]
	if theirs != Version {
		return hello{}, fmt.Errorf("%w: peer %q speaks version %d and this node version %d; "+
			"run releases with the same protocol on both",
			ErrVersion, id, theirs, Version)
	}
	if idSize > maxID || size < bodySize {
		return hello{}, errNotPeerlock
	}
	if binary.BigEndian.Uint64(body) == 0 { // no node has that incarnation
		return hello{}, ErrReplica
	}
	return hello{
		id:          id,
		incarnation: binary.BigEndian.Uint64(body),
		timeout:     clampTimeout(time.Duration(binary.BigEndian.Uint64(body[8:]))),
		serial:      binary.BigEndian.Uint64(body[16:]),
	}, nil
}
