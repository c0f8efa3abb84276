package mesh

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"
)

// ErrReplica is wrapped by the error for an address at which a replica answers. Its
// cluster's members are dialled through package port.
var ErrReplica = errors.New("a replica answers there, whose cluster is kept in a registry and takes only clients")

// Redirect answers a node's hello at a replica's port, so that its dial ends with [ErrReplica].
// It is given the bytes that have been read of the stream already.
func Redirect(stream net.Conn, read []byte, id string) error {
	_, err := answer(resumed{stream, io.MultiReader(bytes.NewReader(read), stream)}, hello{id: id})
	return err
}

// resumed is a stream that is read from its start once more.
type resumed struct {
	net.Conn
	from io.Reader
}

func (r resumed) Read(b []byte) (int, error) { return r.from.Read(b) }

// Accept runs a port that several meshes share, within the limits of a mesh's own. It calls
// serve for each stream, and closes those that are not taken. It tells refused of callers
// whose version or security differs and of failures of next, and returns once ctx has ended
// and next has failed.
func Accept(
	ctx context.Context, next func() (net.Conn, error), serve func(net.Conn) (taken bool, err error),
	refused func(error),
) {
	var workers sync.WaitGroup
	defer workers.Wait()
	l := limiter{slots: semaphore.NewWeighted(maxHandshakes)}
	admit := func(stream net.Conn) {
		if !l.begin(&stream) {
			_ = stream.Close()
			return
		}
		workers.Go(func() {
			defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
			taken, err := serve(stream)
			if l.finish(&stream) {
				l.slots.Release(1)
			}
			if !taken {
				_ = stream.Close()
			}
			if misconfigured(err) {
				refused(err)
			}
		})
	}
	l.accept(ctx, next, backoff{limit: maxBackoff}, admit, refused)
}
