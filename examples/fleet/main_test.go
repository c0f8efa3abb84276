package main

import (
	"os"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestMain(m *testing.M) {
	testproc.Role("fleet", main)
	m.Run()
}

func TestStory(t *testing.T) {
	tmp := t.TempDir()
	cmd := testproc.Self("fleet")
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp)
	p := testproc.Start(t, cmd)
	for _, want := range []string{
		"Scale out", "2 2 2 2 2 2", "Replace each", "Registry down", "Kill the leader", "Kill the oldest", "4 4 4",
		"Scale to two", "6 6", "Kill one of the two", "Audit: 12 replicas",
	} {
		p.Stdout.Await(t, want)
	}
	if status := p.Wait(); status != 0 || strings.TrimSpace(p.Stderr.String()) != "" {
		t.Errorf("it exited with %d", status)
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("files left: %v, %v", left, err)
	}
}

func TestTheBooksRefuseAStaleTokenAndCatchALostUpdate(t *testing.T) {
	b, name := newBooks(), counters[0]
	b.read(Entry{Name: name, Token: 2})
	if b.write(nil, Entry{name, 1, 1}) {
		t.Error("a stale write was accepted")
	}
	for i, wantErr := range []bool{false, true} {
		b.write(nil, Entry{name, 2, 1})
		if _, err := b.audit(); (err != nil) != wantErr {
			t.Errorf("after %d writes of 1, the audit says %v", i+1, err)
		}
	}
}
