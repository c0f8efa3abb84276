//go:build unix

package web_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/peerlockhttp"
	"github.com/peerlock/peerlock/peerlocktest"
)

// behindAProxy serves h through a reverse proxy that strips a prefix, and returns the URL of its root.
func behindAProxy(t *testing.T, h http.Handler) string {
	origin := httptest.NewServer(h)
	t.Cleanup(origin.Close)
	target, err := url.Parse(origin.URL)
	check(t, err)
	proxy := httptest.NewServer(http.StripPrefix("/proxy", httputil.NewSingleHostReverseProxy(target)))
	t.Cleanup(proxy.Close)
	return proxy.URL + "/proxy"
}

func TestAnOpenTabFollowsTheNode(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	c := peerlocktest.NewCluster(t, 1, peerlock.WithTTL(time.Minute))
	page := behindAProxy(t, peerlockhttp.Handler(c.Node(0))) + "/"
	b.open(page + "?paused")
	b.load(page+"readyz", func() { b.click(`a[href="readyz"]`) })

	b.open(page)
	check(t, c.Node(0).Close())
	b.load(page, func() { b.passTime(11 * time.Second) })
	if got := b.eval(`document.querySelector(".finding").innerText`); !strings.HasPrefix(got, "Not ready") {
		t.Errorf("the tab says %q", got)
	}
}

func TestInChromium(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	c := peerlocktest.NewCluster(t, 3, peerlock.WithTTL(time.Minute))
	s := site{t, c, peerlockhttp.Handler(c.Node(0))}
	long := strings.Repeat("w", 256)
	shown := map[string]string{
		`<script>document.title="run"</script>`: "",
		`"><img src=/image onerror=alert(1)>`:   "",
		`</table>&amp; {{.}} <!--`:              "",
		"счёт  请求 חשבון":                        "",
		long:                                    "",
		"nul\x00, \xff\n":                       `"nul\x00, \xff\n"`,
		"\u202egnp.exe":                         `"\u202egnp.exe"`,
		" padded":                               `" padded"`,
		`" padded"`:                             `"\" padded\""`,
	}
	var want []string
	for text, as := range shown {
		s.hold(1, text, text)
		want = append(want, cmp.Or(as, text))
	}
	slices.Sort(want)
	mux := http.NewServeMux()
	mux.Handle("/locks/", s.handler)
	page := behindAProxy(t, mux) + "/locks/"
	texts := func(selector string) []string {
		script := fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join("\n")`, selector)
		return slices.Sorted(strings.SplitSeq(b.eval(script), "\n"))
	}

	// A busy machine may leave a survey incomplete.
	testproc.Eventually(t, "a whole page", func() bool {
		b.open(page + "?paused") // or it might reload under a script
		return b.eval(`document.querySelector(".finding.good") != null`) == "true"
	})
	for _, selector := range []string{"#locks .name", "#locks .label"} {
		if got := texts(selector); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", selector, got, want)
		}
	}
	if n := b.eval(`document.querySelectorAll("script, img").length`); n != "0" {
		t.Errorf("names have become %s elements", n)
	}

	var backgrounds []string
	for scheme, width := range map[string]int{"light": 1200, "dark": 390} {
		b.emulate(width, 800, scheme)
		backgrounds = append(backgrounds, b.eval(`getComputedStyle(document.body).backgroundColor`))
		b.checkLayout(width, 200)
	}
	if backgrounds[0] == backgrounds[1] {
		t.Errorf("light and dark both have the background %s", backgrounds[0])
	}

	b.eval(`document.querySelector("input").focus()`)
	b.load(page+"?name=%22%3E%3CIMG&paused=", func() { b.submit(`"><IMG`) })
	got, typed := texts("#locks .name"), b.eval(`document.querySelector("input").value`)
	if len(got) != 1 || !strings.HasPrefix(got[0], `"><img`) || typed != `"><IMG` {
		t.Errorf("the filter %q leaves %q", typed, got)
	}

	b.open(page + "?paused")
	b.load(page+"?name="+long+"&paused", func() { b.click(`a[href*="www"]`) })
	if b.eval(`[...document.querySelectorAll(".short")].some(e => e.scrollHeight > e.clientHeight + 1)`) != "false" {
		t.Error("an opened name is still cut short")
	}
	if got := texts(".command"); len(got) != 1 || !strings.HasPrefix(got[0], "peerlock revoke "+long+" ") {
		t.Errorf("an opened name has the commands %q", got)
	}

	for _, asked := range b.requests {
		if !strings.HasPrefix(asked, page) && !strings.HasPrefix(asked, "data:") {
			t.Errorf("the page asked for %s", asked)
		}
	}
	if len(b.requests) < 2 || len(b.logged) > 0 {
		t.Errorf("the browser asked for %q, and logged %q", b.requests, b.logged)
	}
}

var shots = flag.String("shots", "", "a `directory` for pictures of what TestATroubledFleetInChromium sees")

// It has the longest texts that users can give, in every part of the page.
func TestATroubledFleetInChromium(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	long := "<b>" + strings.Repeat("w", 997)
	pages := map[string][]byte{}
	synctest.Test(t, func(t *testing.T) {
		c := peerlocktest.NewFleet(t, 5, peerlock.WithTTL(30*time.Second))
		s := (&site{T: t, Cluster: c}).on(0)
		_, others := s.split()
		s = s.on(others[0])
		s.lead(0, long, long[:256])
		s.shards(0, long, 8, untilStopped)
		s.shards(1, long, 9, untilStopped)
		s.every(others[0], long+"/job", time.Minute, func() error { return errors.New(long) })
		s.hold(others[0], long, long[:256])
		s.queue(others[0], long, long[:256])
		s.keep(c.Node(0).Semaphore(long, 10_000).Acquire(t.Context(), 9_999))
		time.Sleep(2 * time.Minute)
		c.IsolateRegistry()
		c.Isolate(others[1])
		time.Sleep(5 * time.Second)
		pages["amber"] = get(s.handler, "/?paused").Body.Bytes()
		time.Sleep(2 * time.Minute)
		pages["red"] = get(s.handler, "/?paused").Body.Bytes()
	})
	for name, page := range pages {
		b.open(serve(t, page))
		for scheme, width := range map[string]int{"light": 1200, "dark": 390} {
			b.emulate(width, 800, scheme)
			b.checkLayout(width, 300)
			if *shots != "" {
				b.photograph(fmt.Sprintf("%s/%s-%d.png", *shots, name, width), width, scheme)
			}
		}
		if n := b.eval(`document.querySelectorAll("b, .finding.good").length`); n != "0" {
			t.Errorf("the %s page is green, or text has become markup", name)
		}
	}
}

// checkLayout demands that nothing sticks out of the window, and that no row or finding is taller than that.
func (b *browser) checkLayout(width, tallest int) {
	b.t.Helper()
	if b.eval(`document.documentElement.scrollWidth > innerWidth`) != "false" {
		b.t.Errorf("the page is wider than a window of %d pixels", width)
	}
	const outOfSight = `[...document.querySelectorAll("section :is(.id, .age, .token, .state)")].filter(e => {
		const box = e.getBoundingClientRect()
		return box.width == 0 || box.right > e.closest("td, section").getBoundingClientRect().right + 1
	}).length`
	if n := b.eval(outOfSight); n != "0" {
		b.t.Errorf("at %d pixels, %s nodes, ages, tokens and states are out of sight", width, n)
	}
	tall := fmt.Sprintf(`[...document.querySelectorAll("tr, .finding")].some(e => e.offsetHeight > %d)`, tallest)
	if b.eval(tall) != "false" {
		b.t.Errorf("at %d pixels, a row is over %d pixels high", width, tallest)
	}
}
