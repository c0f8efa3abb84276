//go:build unix

package web_test

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock/peerlockhttp"
	"github.com/peerlock/peerlock/peerlocktest"
)

var picture = flag.String("picture", "", "the `file` to which TestPicture writes, such as ../../docs/page.png")

var width = flag.Int("width", 1100, "that of the picture, in pixels")

// TestPicture draws the manual's picture, of ten minutes in fake time.
func TestPicture(t *testing.T) {
	if *picture == "" {
		t.Skip("give -picture")
	}
	var page []byte
	now := time.Now().Round(0)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now)) // before there are heartbeats to sit through
		c := peerlocktest.NewFleet(t, 5)
		s := site{t, c, peerlockhttp.Handler(c.Node(0))}
		s.lead(1, "mailer", "10.0.0.12:8080")
		s.lead(2, "mailer", "10.0.0.13:8080")
		_, err := c.Node(3).Once(t.Context(), "schema", 42, func(context.Context, int64) error { return nil })
		check(t, err)
		breaks := time.Now().Add(8 * time.Minute)
		for node := range 5 {
			s.shards(node, "outbox", 64, untilStopped)
			s.every(node, "send-reminders", time.Minute, func() error {
				if time.Now().After(breaks) {
					return errors.New("dial tcp 10.0.4.7:25: connection refused")
				}
				return nil
			})
		}
		work := func(span, mean time.Duration) {
			for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(time.Second) {
				rival := s.hold(1, "cart", "")
				time.AfterFunc(time.Duration(rand.ExpFloat64()*float64(mean)), func() { _ = rival.Unlock() })
				check(t, c.Node(0).Do(t.Context(), "cart", func(context.Context, int64) error { return nil }))
			}
		}
		work(7*time.Minute, time.Millisecond)
		s.hold(1, "ledger/eu", "month-end close")
		work(time.Minute, 30*time.Millisecond)
		s.queue(2, "ledger/eu", "refund 8841")
		work(90*time.Second, 300*time.Millisecond)
		s.queue(4, "ledger/eu", "payout batch")
		s.keep(c.Node(2).Semaphore("exports", 8).Acquire(t.Context(), 3))
		work(20*time.Second, time.Second)
		page = get(s.handler, "/").Body.Bytes()
	})
	b := newBrowser(t)
	b.open(serve(t, page))
	b.photograph(*picture, *width, "light")
}

// serve returns the URL of a page that was made in fake time.
func serve(t *testing.T, page []byte) string {
	write := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) }
	server := httptest.NewServer(http.HandlerFunc(write))
	t.Cleanup(server.Close)
	return server.URL + "/"
}

// photograph saves the whole of the tab's page.
func (b *browser) photograph(path string, width int, scheme string) {
	b.t.Helper()
	b.emulate(width, 800, scheme)
	height, err := strconv.ParseFloat(b.eval(`document.documentElement.offsetHeight`), 64)
	check(b.t, err)
	b.emulate(width, int(height)+1, scheme)
	b.screenshot(path)
}
