package upgrade

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/test/testproc"
	"github.com/peerlock/peerlock/registry"
)

// A deployment is replicas of testdata/replica that share a directory as their registry.
type deployment struct {
	*testing.T
	dir      string
	replicas []replica // all that have been started
}

type replica struct {
	*testproc.Process
	old bool
}

func (d *deployment) start(version string, flags ...string) replica {
	cmd := exec.Command(program(d.T, version, "replica"), append(flags, "-registry", d.dir)...)
	r := replica{testproc.Start(d, cmd), version != "today"}
	d.replicas = append(d.replicas, r)
	return r
}

func (d *deployment) awaitReady(r replica) (algorithm string) {
	d.Helper()
	r.Stdout.Await(d, "ready ")
	return r.Stdout.Await(d, "\n")
}

func (d *deployment) stop(r replica) {
	r.Stdin.Close()
	r.Wait()
}

func (d *deployment) wantOnce(r replica, name string, seq int, want string) {
	d.Helper()
	fmt.Fprintln(r.Stdin, name, seq)
	r.Stdout.Await(d, "once ")
	if got := r.Stdout.Await(d, "\n"); got != want {
		d.Errorf("number %d of %s %s, and should have %s", seq, name, got, want)
	}
}

func (d *deployment) record(key string) []byte {
	d.Helper()
	value, _, err := registry.Dir(d.dir).Get(d.Context(), key)
	if err != nil {
		d.Fatal(err)
	}
	return value
}

// A sighting is a time for which a replica certainly held the shared lock.
type sighting struct {
	token, from, until int64
	old                bool
}

// checkHolds checks that holds never overlapped, that their tokens rose, and that no old
// replica held the lock once a new one had.
func (d *deployment) checkHolds() {
	var all []sighting
	for _, r := range d.replicas {
		for line := range strings.Lines(r.Stdout.String()) {
			s := sighting{old: r.old}
			if _, err := fmt.Sscanf(line, "held %d %d %d\n", &s.token, &s.from, &s.until); err == nil {
				all = append(all, s)
			}
		}
	}
	slices.SortFunc(all, func(a, b sighting) int {
		return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.until, b.until))
	})
	if len(all) == 0 || !all[0].old || all[len(all)-1].old {
		d.Fatalf("of %d sightings, the first should be an old replica's and the last a new one's", len(all))
	}
	for i, next := range all[1:] {
		last := all[i]
		switch sameHold := next.token == last.token && next.from == last.from; {
		case sameHold:
		case next.from < last.until:
			d.Fatalf("two holders: %+v and %+v", last, next)
		case next.token <= last.token:
			d.Fatalf("the token did not rise: %+v, then %+v", last, next)
		case next.old && !last.old:
			d.Fatalf("an old replica was granted the lock after a new one: %+v, then %+v", last, next)
		}
	}
}

func TestReplicasAreUpgraded(t *testing.T) {
	t.Parallel()
	const release = "b78de41"
	program(t, release, "replica")
	// Each replaces the old replicas, and returns the new.
	deploys := map[string]func(d *deployment, old []replica) []replica{
		// As in a Deployment, an old replica is stopped only once its successor is ready.
		"rolling": func(d *deployment, old []replica) (replaced []replica) {
			for i, r := range old {
				replaced = append(replaced, d.start("today"))
				testproc.Eventually(d, "a new replica to be ready", func() bool {
					return strings.Contains(replaced[i].Stdout.String(), "ready ")
				})
				d.stop(r)
				d.start(release) // as when an old one's supervisor restarts it
			}
			return replaced
		},
		"after all have closed": func(d *deployment, old []replica) []replica {
			for _, r := range old {
				d.stop(r)
			}
			return []replica{d.start("today"), d.start("today")}
		},
		"after all are killed": func(d *deployment, old []replica) []replica {
			for _, r := range old {
				r.Kill()
			}
			return []replica{d.start("today"), d.start("today")}
		},
	}
	for _, algorithm := range algorithms {
		for name, deploy := range deploys {
			t.Run(algorithm+"/"+name, func(t *testing.T) {
				t.Parallel()
				d := &deployment{T: t, dir: t.TempDir()}
				for range 3 {
					d.awaitReady(d.start(release, "-algorithm", algorithm))
				}
				old := d.replicas
				d.wantOnce(old[0], "migrate", 7, "ran")
				d.wantOnce(old[1], "backfill", 1, "ran")
				old[2].Stdout.Await(d, "held ")
				var slot struct{ Secret string }
				if err := json.Unmarshal(d.record("slot-0"), &slot); err != nil || slot.Secret == "" {
					t.Fatalf("the release has stored no secret: %v", err)
				}

				replaced := deploy(d, old)
				for _, r := range replaced {
					if got := d.awaitReady(r); got != algorithm {
						t.Errorf("the algorithm has become %s", got)
					}
					r.Stdout.Await(d, "held ")
				}
				d.wantOnce(replaced[0], "migrate", 7, "skipped")
				d.wantOnce(replaced[1], "backfill", 1, "skipped")
				d.wantOnce(replaced[1], "migrate", 8, "ran")
				if string(d.record("secret")) != slot.Secret {
					t.Error("the secret has changed")
				}
				d.checkHolds()
			})
		}
	}
}
