//go:build unix

package web_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/peerlockhttp"
	"github.com/peerlock/peerlock/peerlocktest"
)

func TestInChromium(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	c := peerlocktest.NewCluster(t, 3, peerlock.WithTTL(time.Minute))
	s := site{t, c, peerlockhttp.Handler(c.Node(0))}
	shown := map[string]string{
		`<script>document.title="run"</script>`: "",
		`"><img src=/image onerror=alert(1)>`:   "",
		`</table>&amp; {{.}} <!--`:              "",
		"счёт  请求 חשבון":                        "",
		strings.Repeat("w", 256):                "",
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
	mux.Handle("/debug/locks", s.handler)
	server := httptest.NewServer(mux)
	defer server.Close()
	page := server.URL + "/debug/locks"
	texts := func(selector string) []string {
		script := fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join("\n")`, selector)
		return slices.Sorted(strings.SplitSeq(b.eval(script), "\n"))
	}

	// A busy machine may leave a survey incomplete.
	testproc.Eventually(t, "a whole page", func() bool {
		b.open(page)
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
	for scheme, width := range map[string]int{"light": 1200, "dark": 360} {
		b.emulate(width, 800, scheme)
		backgrounds = append(backgrounds, b.eval(`getComputedStyle(document.body).backgroundColor`))
		if b.eval(`document.documentElement.scrollWidth > innerWidth`) != "false" {
			t.Errorf("the page is wider than a window of %d pixels", width)
		}
	}
	if backgrounds[0] == backgrounds[1] {
		t.Errorf("light and dark both have the background %s", backgrounds[0])
	}

	b.eval(`document.querySelector("input").focus()`)
	b.load(page+"?name=%22%3E%3CIMG", func() { b.submit(`"><IMG`) })
	got, typed := texts("#locks .name"), b.eval(`document.querySelector("input").value`)
	if len(got) != 1 || !strings.HasPrefix(got[0], `"><img`) || typed != `"><IMG` {
		t.Errorf("the filter %q leaves %q", typed, got)
	}

	for _, url := range b.requests {
		if !strings.HasPrefix(url, page) && !strings.HasPrefix(url, "data:") {
			t.Errorf("the page asked for %s", url)
		}
	}
	if len(b.requests) < 2 || len(b.logged) > 0 {
		t.Errorf("the browser asked for %q, and logged %q", b.requests, b.logged)
	}
}
