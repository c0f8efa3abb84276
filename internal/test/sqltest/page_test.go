package sqltest

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testfleet"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/internal/test/testserver"
	"github.com/peerlock/peerlock/peerlockhttp"
)

var markup = regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`)

// A tab is a replica's page, read through a reverse proxy that strips a prefix.
type tab struct {
	t   *testing.T
	url string
}

func openTab(t *testing.T, r *testfleet.Replica) tab {
	origin := httptest.NewServer(peerlockhttp.Handler(r.Node))
	t.Cleanup(origin.Close)
	target, err := url.Parse(origin.URL)
	must(t, err)
	proxy := httptest.NewServer(http.StripPrefix("/locks", httputil.NewSingleHostReverseProxy(target)))
	t.Cleanup(proxy.Close)
	return tab{t, proxy.URL + "/locks/"}
}

// await reloads the page until it has every phrase, and returns its words.
func (b tab) await(phrases ...string) (words string) {
	b.t.Helper()
	testproc.Eventually(b.t, "a page with "+strings.Join(phrases, ", "), func() bool {
		request, err := http.NewRequestWithContext(testfleet.Context(b.t), http.MethodGet, b.url, nil)
		must(b.t, err)
		reply, err := new(http.Transport).RoundTrip(request)
		must(b.t, err)
		defer reply.Body.Close()
		page, err := io.ReadAll(reply.Body)
		must(b.t, err)
		words = strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(string(page), " "))), " ")
		for _, phrase := range phrases {
			if !strings.Contains(words, phrase) {
				time.Sleep(100 * time.Millisecond)
				return false
			}
		}
		return true
	})
	return words
}

func TestThePageWarnsWhileTheDatabaseIsDownOrHangs(t *testing.T) {
	for name, fault := range map[string]testserver.Fault{"down": {Refusing: true}, "hanging": {Silent: true}} {
		t.Run(name, func(t *testing.T) {
			eachService(t, []route{pgx}, 4, func(t *testing.T, s *service) { // so that one runs no member
				migrate := func(context.Context, int64) error { return nil }
				_, err := s.Replicas[0].Once(t.Context(), "schema", 7, migrate)
				must(t, err)
				var tabs []tab
				for _, r := range s.Replicas {
					tabs = append(tabs, openTab(t, r))
				}
				tabs[3].await("Ready.", "4 with a lease", "as number 7")

				s.relay.Set(fault)
				if fault.Refusing {
					s.relay.Reset()
				}
				for _, b := range tabs {
					words := b.await("the registry can't be used", "locks end in at most", "records can't be read",
						"Locks 4 held", s.Replicas[1].HeldName())
					if strings.Contains(words, "Ready.") || strings.Contains(words, "Not ready") {
						t.Errorf("the page is not amber: %s", words)
					}
				}

				s.relay.Set(testserver.Fault{})
				for _, b := range tabs {
					b.await("Ready.", "as number 7")
				}
				for _, r := range s.Replicas {
					s.Leave(r) // with the lock that it has had throughout
				}
			})
		})
	}
}
