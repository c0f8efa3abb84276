package main

import (
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/ring"
)

var sizes = []int{3, 5, 9}

func TestLocksCostWhatTheFormulasSay(t *testing.T) {
	for _, n := range sizes {
		size, lateNotice := float64(n), 0.0
		if n == 3 { // the coordinator that is asked last votes before the next request comes, and so sends WANTED
			lateNotice = 1
		}
		for a, want := range map[peerlock.Algorithm]struct {
			idle, saturated float64 // messages for each entry
			delays          span    // before an idle entry
			handover        int
		}{
			peerlock.Lin:            {3 * float64(n/2+1), 3*size + lateNotice, span{2, 2}, 2},
			peerlock.Centralized:    {3, 3, span{2, 2}, 2},
			peerlock.RicartAgrawala: {2 * (size - 1), 2 * (size - 1), span{2, 2}, 1},
			// Two laps, and a request from all but the owner.
			peerlock.TokenRing: {(2*size*size + size - 1) / size, 1, span{0, n}, 1},
		} {
			t.Run(fmt.Sprint(a, "/", n), func(t *testing.T) {
				i, s := must(idle(a, n))(t), must(saturated(a, n))(t)
				equal(t, "messages, idle", i.perEntry(i.lock), want.idle)
				equal(t, "messages, saturated", s.perEntry(s.lock), want.saturated)
				equal(t, "delays, idle", spanOf(i.waits), want.delays)
				equal(t, "handover", spanOf(s.handovers), span{want.handover, want.handover})
				equal(t, "delays, saturated", spanOf(s.waits), span{n * want.handover, n * want.handover})
				equal(t, "heartbeats, saturated", math.Round(s.pulse), math.Round(i.pulse))
			})
		}
	}
}

func TestAnUnusedLockCostsOnlyHeartbeats(t *testing.T) {
	for _, a := range must(parse(nil, io.Discard))(t).algorithms {
		w, nodes := lockers(a, 3)
		call := nodes[1].Lock(name)
		equal(t, "granted", w.Until(ttl, call.Held), true)
		call.Unlock()
		w.Run(ttl)
		sent := meter(w)
		w.Run(ttl)
		equal(t, a.String(), *sent, traffic{heartbeats: max(sent.heartbeats, 1)})
	}
}

func TestElectionsCostWhatTheFormulasSay(t *testing.T) {
	for _, n := range sizes {
		for e, want := range map[peerlock.Election]int{
			peerlock.Bully:        n*n - 1,
			peerlock.Ring:         2 * n * n,
			peerlock.RingMax:      2 * n * n,
			peerlock.ChangRoberts: 3*n - 1,
		} {
			equal(t, fmt.Sprint(e, " of ", n), must(elect(e, n))(t), want)
		}
	}
}

func TestTheHashRingIsEvenAndMovesLittle(t *testing.T) {
	for _, n := range sizes {
		if few, many := spread(n, 1), spread(n, ring.DefaultVirtualNodes); few < 1.5 || many < 1 || many > 1.05 {
			t.Errorf("%d members: the spread is %.2f with one point each, and %.2f with the default", n, few, many)
		}
		share := 1 / float64(n+1)
		byRing, byMod := moved(onRing, n), moved(modN, n)
		if math.Abs(byRing-share) > 0.01 || math.Abs(byMod-(1-share)) > 0.01 {
			t.Errorf("%d members gain one: the ring moves %.3f of the names, and mod n %.3f", n, byRing, byMod)
		}
	}
}

func TestTheReportFitsATerminal(t *testing.T) {
	tables := must(must(parse(nil, io.Discard))(t).measure())(t)
	for line := range strings.SplitSeq(report(tables), "\n") {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestFlags(t *testing.T) {
	got := must(parse([]string{"-algorithm", " Token_Ring", "-election=Ring Max", "-nodes", "2, 4,"}, io.Discard))(t)
	want := plan{
		algorithms: []peerlock.Algorithm{peerlock.TokenRing},
		elections:  []peerlock.Election{peerlock.RingMax},
		sizes:      []int{2, 4},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	equal(t, "tables", len(must(got.measure())(t)), 4)

	for args, advice := range map[string]string{
		"-algorithm raft": "choose from lin,",
		"-election lin":   "choose from bully,",
		"-nodes 1":        "from 2 to 25",
		"-nodes 3,26":     "from 2 to 25",
		"-nodes ,":        "from 2 to 25",
		"lin":             "put -algorithm",
	} {
		var stderr strings.Builder
		if _, err := parse(strings.Fields(args), &stderr); err == nil || !strings.Contains(stderr.String(), advice) {
			t.Errorf("%s: got %v and %q, want %q", args, err, &stderr, advice)
		}
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
