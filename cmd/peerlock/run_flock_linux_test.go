package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// shell runs a script with bash in a directory of its own.
func (u user) shell(script string) *process {
	cmd := exec.Command("bash", "-c", script)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = u.env, u.t.TempDir(), &syscall.SysProcAttr{Setsid: true}
	return &process{testproc.Start(u.t, cmd), u.t}
}

// flockPrelude gives the scripts below `hold FLAGS`, which has $N held until `release`.
const flockPrelude = `
hold() { mkfifo in out; $LOCK "$@" $N sh -c 'echo >out; read x <in' & read x <out; }
release() { echo >in; wait; }
s() { "$@"; echo "status $?"; }
quiet() { "$@" 2>/dev/null; }
`

// Each script must give the same output, on both streams, under flock and under run.
var flockScripts = map[string]struct{ script, want string }{
	"order of arguments": {
		`s $LOCK $N printf '%s|' -n -c -- --help 'a b' ''; s $LOCK -- $N echo x; ` +
			`s $LOCK $N sh -c 'exit 3'; s $LOCK $N sh -c 'kill -9 $$'`,
		"-n|-c|--|--help|a b||status 0\nx\nstatus 0\nstatus 3\nstatus 137\n",
	},
	"-c": {
		`SHELL=/bin/bash s $LOCK $N -c 'echo $0 | cat; exit 4'; SHELL= s $LOCK -n $N --command 'echo $0'`,
		"/bin/bash\nstatus 4\n/bin/sh\nstatus 0\n",
	},
	"a free lock": {
		`for f in -n '-w 0.001' -w0 -sn '-E 9 -n'; do s $LOCK $f $N echo ran; done`,
		strings.Repeat("ran\nstatus 0\n", 5),
	},
	"a held lock": {
		`hold; for f in -n --nb '-w 0' '-w .1' '--wait=0.1' -sn '-xnw 600'; do s $LOCK $f $N echo ran; done; release`,
		strings.Repeat("status 1\n", 7),
	},
	"-E": {
		`hold; for f in '-n -E 9' -nE0 '-sE 255 -w0.1' '--nonblock --conflict-exit-code 7'; ` +
			`do s $LOCK $f $N echo ran; done; ` +
			`release; s $LOCK -nE9 $N false`,
		"status 9\nstatus 0\nstatus 255\nstatus 7\nstatus 1\n",
	},
	"a shared lock": {
		`hold -s; for f in -s -sn '-x -s -n' -n -sen; do s $LOCK $f $N true; done; release`,
		"status 0\nstatus 0\nstatus 0\nstatus 1\nstatus 1\n",
	},
	"a wait that ends in time": {
		`hold; s $LOCK -w 600 $N cat log & echo first >log; release`,
		"first\nstatus 0\n",
	},
	"nested": {
		`s $LOCK $N $LOCK -n $N true; s $LOCK -s $N $LOCK -s $N true`,
		"status 1\nstatus 0\n",
	},
	"mistakes": {
		`for a in "-E 256 $N true" "-E x $N true" "-w soon $N true" "-w" "-z $N true" "-nz $N true" "$N -c" ` +
			`"$N -c true extra" "$N" ""; do s quiet $LOCK $a; done`,
		strings.Repeat("status 64\n", 10),
	},
	"a background job keeps the lock": {
		`mkfifo in out; $LOCK $N sh -c '(while [ -e /proc/$$ ]; do sleep 0.01; done; ` +
			`echo >out; read x <in; echo late >log) &' 2>/dev/null &
		read x <out; s $LOCK -n $N true; echo >in; $LOCK $N cat log; wait $!`,
		"status 1\nlate\n",
	},
	"-o leaves a background job without the lock": {
		`mkfifo in out; s $LOCK -o $N sh -c '(read x <in; echo alive >out) & exit 3'
		s $LOCK -no $N true; s $LOCK --close $N true; echo >in; cat out`,
		"status 3\nstatus 0\nstatus 0\nalive\n",
	},
	"-o holds the lock while the command runs": {
		`hold -o; s $LOCK -n $N true; release`,
		"status 1\n",
	},
	"no first line, and a relative PATH": {
		`mkdir bin; echo 'echo "$0" "$@"' >bin/job; chmod +x bin/job; ` +
			`s $LOCK $N bin/job 1; PATH=bin:$PATH s $LOCK $N job 2`,
		"bin/job 1\nstatus 0\nbin/job 2\nstatus 0\n",
	},
	"ignored signals": {
		`for sig in TERM QUIT USR1 USR2 ALRM HUP; do (trap '' $sig; s $LOCK $N sh -c "kill -$sig \$PPID \$\$"); done
		$LOCK $N grep SigIgn /proc/self/status | cmp - <(grep SigIgn /proc/self/status)`,
		strings.Repeat("status 0\n", 6),
	},
}

func TestScriptsRunAsUnderFlock(t *testing.T) {
	t.Parallel()
	u, _ := newCluster(t, 1)
	u = u.with("PEERLOCK_SECRET_FILE=" + writeFile(t, testSecret))
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for tool, lock := range map[string]string{"flock": "flock", "peerlock": self + " run"} {
		for name, c := range flockScripts {
			t.Run(fmt.Sprint(tool, "/", name), func(t *testing.T) {
				version, _ := exec.Command("flock", "--version").Output()
				if tool == "flock" && !strings.Contains(string(version), "util-linux") {
					t.Skip("util-linux's flock is not installed")
				}
				t.Parallel()
				path := filepath.Join(t.TempDir(), "lock")
				p := user{t, u.env}.with("LOCK="+lock, "N="+path).shell(flockPrelude + c.script)
				if got := p.expect(0, ""); got != c.want || p.Stderr.String() != "" {
					t.Errorf("got %q and %q, want %q", got, &p.Stderr, c.want)
				}
			})
		}
	}
}
