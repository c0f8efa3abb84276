//go:build unix

package web_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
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
		if b.eval(`document.documentElement.scrollWidth > innerWidth`) != "false" {
			t.Errorf("the page is wider than a window of %d pixels", width)
		}
		const outOfSight = `[...document.querySelectorAll("#locks :is(.id, .age, .token)")].filter(e => {
			const box = e.getBoundingClientRect()
			return box.width == 0 || box.right > innerWidth
		}).length`
		if n := b.eval(outOfSight); n != "0" {
			t.Errorf("at %d pixels, %s holders, ages and tokens are out of sight", width, n)
		}
		if b.eval(`[...document.querySelectorAll("#locks tr")].some(e => e.offsetHeight > 200)`) != "false" {
			t.Errorf("at %d pixels, a row is over 200 pixels high", width)
		}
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
