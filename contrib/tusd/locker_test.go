package peerlocktusd_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tus/tusd/v2/pkg/filestore"
	"github.com/tus/tusd/v2/pkg/handler"

	"github.com/peerlock/peerlock"
	peerlocktusd "github.com/peerlock/peerlock/contrib/tusd"
	"github.com/peerlock/peerlock/peerlocktest"
)

func Example() {
	node, err := peerlock.New(peerlock.FromEnv())
	if err != nil {
		log.Fatal(err)
	}
	composer := handler.NewStoreComposer()
	filestore.New("/mnt/shared/uploads").UseIn(composer)
	peerlocktusd.New(node).UseIn(composer)
	uploads, err := handler.NewHandler(handler.Config{BasePath: "/files/", StoreComposer: composer})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/files/", http.StripPrefix("/files/", uploads))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// servers is tusd's handler on three nodes, over one directory, with one upload.
type servers struct {
	*testing.T
	cluster *peerlocktest.Cluster
	urls    []string
	dir, id string
}

const first, second = "the first half, ", "and the second"

func newServers(t *testing.T) *servers {
	s := &servers{T: t, cluster: peerlocktest.NewCluster(t, 3, peerlock.WithTTL(time.Minute)), dir: t.TempDir()}
	for i := range 3 {
		composer := handler.NewStoreComposer()
		filestore.New(s.dir).UseIn(composer)
		peerlocktusd.New(s.cluster.Node(i)).UseIn(composer)
		uploads := must(handler.NewHandler(handler.Config{BasePath: "/files/", StoreComposer: composer}))
		server := httptest.NewServer(http.StripPrefix("/files/", uploads))
		t.Cleanup(server.Close)
		s.urls = append(s.urls, server.URL)
	}
	created := s.send(0, http.MethodPost, nil, "Upload-Length", fmt.Sprint(len(first+second)))
	s.id = path.Base(created.header.Get("Location"))
	return s
}

type response struct {
	status int
	header http.Header
	body   string
}

func (s *servers) send(server int, method string, body io.Reader, header ...string) response {
	r := must(http.NewRequestWithContext(s.Context(), method, s.urls[server]+"/files/"+s.id, body))
	r.Header.Set("Tus-Resumable", "1.0.0")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	got, err := http.DefaultClient.Do(r)
	if err != nil {
		return response{body: err.Error()}
	}
	defer got.Body.Close()
	text, _ := io.ReadAll(got.Body) // the server may hang up on a request that it has interrupted
	return response{got.StatusCode, got.Header, string(text)}
}

func (s *servers) patch(server int, offset string, body io.Reader) response {
	return s.send(server, http.MethodPatch, body,
		"Upload-Offset", offset, "Content-Type", "application/offset+octet-stream")
}

// stall sends the first half to server 0, and then nothing. It returns once that half is stored.
func (s *servers) stall() <-chan response {
	body, client := io.Pipe()
	s.Cleanup(func() { _ = client.Close() })
	answer := make(chan response, 1)
	go func() { answer <- s.patch(0, "0", body) }()
	must(io.WriteString(client, first))
	for string(must(os.ReadFile(filepath.Join(s.dir, s.id)))) != first {
		time.Sleep(time.Millisecond)
	}
	return answer
}

// resume does what a client does: it asks one server for the offset, and sends the rest to another.
func (s *servers) resume() {
	s.Helper()
	offset := s.send(1, http.MethodHead, nil).header.Get("Upload-Offset")
	if got := s.patch(2, offset, strings.NewReader(second)); got.status != http.StatusNoContent {
		s.Errorf("resuming at %q: %+v", offset, got)
	}
	if got := s.send(1, http.MethodGet, nil); got.body != first+second {
		s.Errorf("the upload is %+v", got)
	}
}

func (s *servers) expect(got response, want handler.Error) {
	s.Helper()
	if got.status != want.HTTPResponse.StatusCode || !strings.Contains(got.body, want.ErrorCode) {
		s.Errorf("got %+v, want %v", got, want)
	}
}

func TestAnUploadThatStallsIsResumedOnAnotherNode(t *testing.T) {
	s := newServers(t)
	stalled := s.stall()
	s.resume()
	s.expect(<-stalled, handler.ErrUploadInterrupted)
}

func TestAnUploadWhoseLockIsLostIsInterrupted(t *testing.T) {
	s := newServers(t)
	stalled := s.stall()
	s.cluster.Lose("tusd/" + s.id)
	s.expect(<-stalled, handler.ErrUploadInterrupted)
	s.resume()
}

func TestShutdownHandsUploadsOver(t *testing.T) {
	s := newServers(t)
	stalled := s.stall()
	if err := s.cluster.Node(0).Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.expect(<-stalled, handler.ErrUploadInterrupted)
	s.expect(s.send(0, http.MethodGet, nil), handler.ErrServerShutdown)
	s.resume()
}

func TestALockIsAskedForOnlyWhenSomebodyWaits(t *testing.T) {
	for _, id := range []string{"id", strings.Repeat("long", 500)} {
		synctest.Test(t, func(t *testing.T) {
			c, asked := peerlocktest.NewCluster(t, 3), make(chan struct{}, 2)
			holder := must(peerlocktusd.New(c.Node(0)).NewLock(id))
			rival := must(peerlocktusd.New(c.Node(1)).NewLock(id))
			step := func(err error, wantAsked int) {
				t.Helper()
				time.Sleep(time.Second)
				if err != nil || len(asked) != wantAsked {
					t.Fatalf("the error is %v, and it was asked %d times, not %d", err, len(asked), wantAsked)
				}
			}
			ask := func() { asked <- struct{}{} }
			step(holder.Unlock(), 0)
			step(holder.Lock(t.Context(), ask), 0)
			step(holder.Unlock(), 0)
			step(holder.Lock(t.Context(), ask), 0)

			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := rival.Lock(ctx, ask); !errors.Is(err, handler.ErrLockTimeout) {
				t.Errorf("the rival's error is %v", err)
			}
			step(holder.Unlock(), 1)
			step(rival.Lock(t.Context(), ask), 1)
			step(rival.Unlock(), 1)
		})
	}
}
