//go:build unix

package main

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

func TestMistakesGetOneLineWithTheFix(t *testing.T) {
	t.Parallel()
	addr := testproc.Addrs(t, 1)[0]
	u := newUser(t)
	for line, fix := range map[string]string{
		"statu":                                  "begin with one of serve, run",
		"--json status":                          "put flags after it",
		"status":                                 "or --peers or PEERLOCK_PEERS",
		"status --pers x":                        "not defined: --pers",
		"status --\x1b[2J":                       `--\x1b[2J`,
		"status extra":                           `unexpected argument "extra"`,
		"status --secret=hunter2":                "--secret-file or PEERLOCK_SECRET",
		"status --ttl soon":                      "such as 500ms",
		"status --peers @ --ttl 1ms":             "give --ttl at least",
		"status --peers @ --tls-ca x":            "must each name a PEM file",
		"status --peers @ --secret-file hunter2": "give a file's name",
		"status --ttl 5000":                      "5000ms or 5000s",
		"leader --timeout 0":                     "--timeout is 0",
		"leader --connect-timeout 0":             "--connect-timeout is 0",
		"run job -l":                             "not defined: --l",
		"serve --peers a=@ --id a --data-dir x --replicas -1": "-1 is out of range for --replicas",
		"run job --":               "one name, then the command",
		"members add d":            "add ID=HOST:PORT",
		"health":                   "set --http or PEERLOCK_HTTP",
		"evict":                    "an argument is missing",
		"serve --algorithm paxos":  "choose from lin",
		"serve --peers a=@ --id a": "set one with --data-dir",
		"serve --peers a=@ --id b": "choose one with --id",
	} {
		p := u.start(strings.Fields(strings.ReplaceAll(line, "@", addr))...)
		p.expect(exitUsage, fix)
		text := p.Stderr.String()
		if strings.Count(text, "\n") != 1 || strings.Contains(text, "hunter2") || strings.Contains(text, "AsClient") {
			t.Errorf("%s: %q", line, text)
		}
	}
	u.with("PEERLOCK_TTL=soon").start("status").expect(exitUsage, "in PEERLOCK_TTL")
	u.with("PEERLOCK_INSECURE=yes").start("status").expect(exitUsage, "true or false")
	for _, c := range commands {
		help := u.ok(c.name, "--help")
		isOffline := c.name == "health" || c.name == "version"
		if !strings.Contains(help, "Example") || strings.Contains(help, "PEERLOCK_PEERS") == isOffline {
			t.Errorf("the help of %s is %s", c.name, help)
		}
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	format := regexp.MustCompile(`^peerlock \S+ \(protocol 3, go.*\)\n$`)
	if text := u.ok("version"); !format.MatchString(text) || u.ok("--version") != text {
		t.Error(text)
	}
	if text := u.ok("version", "--json"); !strings.Contains(text, `"protocol":3`) {
		t.Error(text)
	}
}

func TestNoClusterFailsWithTheReason(t *testing.T) {
	t.Parallel()
	u := newUser(t).with("PEERLOCK_PEERS="+testproc.Addrs(t, 1)[0], "PEERLOCK_CONNECT_TIMEOUT=100ms")
	for _, line := range []string{"status", "locks", "leader", "evict a", "members remove a", "run job -- true"} {
		u.start(strings.Fields(line)...).expect(exitUnreachable, "does not answer")
	}
}

func TestAnyNameIsShownSafelyAndExactly(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	for _, name := range []string{"plain/é", "\x1b[2J\t\n\x7f\u009b\u202e\U000e0001 \"", "\x9b\xff"} {
		p := u.hold(`echo $PEERLOCK_TOKEN held; cat`, name)
		token := strings.Fields(p.Stdout.String())[0]
		busy := u.start("run", "--nonblock", name, "--", "true")
		busy.expect(exitBusy, strconv.Quote(name))
		text, table := u.ok("locks", "--json", name), u.ok("locks", name)
		for _, out := range []string{text, table, busy.Stderr.String()} {
			unprintable := func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }
			if !utf8.ValidString(out) || strings.ContainsFunc(out, unprintable) {
				t.Errorf("unsafe output %q", out)
			}
		}
		if !strings.Contains(text, `"token": "`+token+`"`) || !strings.Contains(table, token) ||
			strings.Count(table, "\n") != 2 {
			t.Errorf("want the token %s in %s and %s", token, text, table)
		}
		if h := ask[locksReport](u, "locks", name)[0]; h.Name != name && string(h.NameBase64) != name {
			t.Errorf("got %+v, want the name %q", h, name)
		}
	}
	if all := ask[locksReport](u, "locks"); len(all) != 3 {
		t.Errorf("got %+v", all)
	}
	if none := u.ok("locks", "free", "--json"); none != "[]\n" {
		t.Errorf("got %q", none)
	}
}
