package main

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/peerlock/peerlock/internal/base/catalog"
)

func drawn(t *testing.T, args string) string {
	t.Helper()
	p, err := parse(strings.Fields(args), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := p.draw()
	if err != nil {
		t.Fatalf("%s: %v", args, err)
	}
	return picture
}

// everything returns the arguments that pick each algorithm and election.
func everything() (args []string) {
	for _, b := range catalog.Backends {
		args = append(args, "-algorithm "+b.Name)
	}
	for _, m := range catalog.Elections {
		args = append(args, "-election "+m.Name)
	}
	return args
}

// In the manual, each diagram follows a comment with the command that draws it.
func TestTheManualShowsWhatIsDrawn(t *testing.T) {
	text, err := os.ReadFile("../../docs/algorithms.md")
	if err != nil {
		t.Fatal(err)
	}
	manual := strings.ReplaceAll(string(text), "\r", "")
	figure := regexp.MustCompile("(?s)<!-- go run ./examples/trace (.*?) -->\n(```.*?\n```\n)")
	for _, match := range figure.FindAllStringSubmatch(manual, -1) {
		args, shown := match[1], match[2]
		if picture := drawn(t, args); shown != picture && shown != "```text\n"+picture+"```\n" {
			t.Errorf("in docs/algorithms.md, the diagram for %s should be:\n%s", args, picture)
		}
	}
	if !figure.MatchString(manual) {
		t.Error("docs/algorithms.md has no diagram")
	}
}

func TestEveryRunEndsAndFitsATerminal(t *testing.T) {
	for _, choice := range everything() {
		variants, outcome, times := []string{""}, " leads", 1
		if strings.HasPrefix(choice, "-algorithm") {
			variants, outcome, times = []string{"", " -together", " -shared", " -together -shared"}, " unlocks", 2
		}
		for _, variant := range variants {
			for _, nodes := range []string{"", " -nodes 9"} {
				picture := drawn(t, choice+variant+nodes)
				if strings.Count(picture, outcome) != times {
					t.Errorf("want%s %d times:\n%s", outcome, times, picture)
				}
				for line := range strings.SplitSeq(picture, "\n") {
					if utf8.RuneCountInString(line) > columns {
						t.Fatalf("too wide:\n%s", picture)
					}
				}
			}
		}
	}
}

func TestEveryStrokeOfTheTerminal(t *testing.T) {
	const ms = time.Millisecond
	d := diagram{title: "title", lanes: []string{"a", "b", "c"}, events: []event{
		{at: -ms, action: remark, lane: 1, text: "waits"},
		{at: 0, action: send, lane: 0, to: 2, text: "ONE"},
		{at: 0, action: enter, lane: 1, text: "enters"},
		{at: 0, action: send, lane: 2, to: 0, text: "TWO"},
		{at: 12 * ms, action: send, lane: 1, to: 0, text: "THREE"},
		{at: 12 * ms, action: send, lane: 1, to: 2, text: "FOUR"},
		{at: 12 * ms, action: leave, lane: 1, text: "unlocks"},
		{at: 12 * ms, action: crash, lane: 1, text: "crashes"},
		{at: 12 * ms, action: send, lane: 0, to: 2, text: "FIVE"},
	}}
	const want = `title

 ms   a         b         c
      │         ○         │   b waits
      │         │         │
  0   ├─────────┼────────►│   ONE
      │         ┳         │   b enters
      │◄────────╂─────────┤   TWO
      │         ┃         │
 12   │◄────────┨         │   THREE
      │         ┠────────►│   FOUR
      │         ┻         │   b unlocks
      │         ╳         │   b crashes
      ├──────────────────►│   FIVE

`
	if got := d.terminal(); !strings.HasPrefix(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestFlags(t *testing.T) {
	for args, same := range map[string]string{
		"":                       "-algorithm lin -nodes 3",
		"-algorithm Centralised": "-algorithm centralized",
		"-election Ring_Max":     "-election ring-max -nodes 4",
	} {
		if got, want := drawn(t, args), drawn(t, same); got != want {
			t.Errorf("%q draws:\n%s\nwant:\n%s", args, got, want)
		}
	}
	for args, advice := range map[string]string{
		"-algorithm bully":       "choose from lin,",
		"-election raft":         "choose from bully,",
		"-nodes 2":               "from 3 to 9",
		"-nodes 10":              "from 3 to 9",
		"-election ring -shared": "are for locks",
		"bully":                  "put -algorithm or -election",
	} {
		var said strings.Builder
		_, err := parse(strings.Fields(args), &said)
		if first, _, _ := strings.Cut(said.String(), "\n"); err == nil || !strings.Contains(first, advice) {
			t.Errorf("%s: the first line is %q, want %q", args, first, advice)
		}
	}
}
