//go:build unix

package supervise

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxNamed bounds how many processes a message names.
const maxNamed = 10

// A process is an entry in the system's list of them.
type process struct {
	pid, parent, group, session int
	name                        string
	start                       string // when it began, which tells it from a later one with its ID
	zombie                      bool
}

// A family is all that the command started: its group, the orphans that the supervisor
// has adopted, and their descendants. The keeper is sent the exported fields.
type family struct {
	Group      int
	Supervisor int
	Strangers  []int // children of the supervisor that are not the command's

	known   map[int]string // the start of each member seen, which stays one if it is orphaned
	awaited int            // the group in which hasJobs last found one, or 0
}

// members picks the family out of a list of processes.
func (f *family) members(all []process) (found []process) {
	adopts := f.Supervisor == os.Getpid() || f.Supervisor == os.Getppid() // else it is dead
	others := map[int][]process{}                                         // by parent
	for _, p := range all {
		switch {
		case p.pid == os.Getpid() || p.parent == f.Supervisor && slices.Contains(f.Strangers, p.pid):
		case p.group == f.Group || f.known[p.pid] == p.start || adopts && p.parent == f.Supervisor:
			found = append(found, p)
		default:
			others[p.parent] = append(others[p.parent], p)
		}
	}
	if f.known == nil {
		f.known = map[int]string{}
	}
	for i := 0; i < len(found); i++ {
		f.known[found[i].pid] = found[i].start
		found = append(found, others[found[i].pid]...)
	}
	return found
}

// signal signals the group and then every other member. It reports whether there were
// any, and whether any may not be signalled.
func (f *family) signal(sig syscall.Signal) (found, refused bool) {
	send := func(target int) {
		err := syscall.Kill(target, sig)
		found, refused = found || !errors.Is(err, syscall.ESRCH), refused || errors.Is(err, syscall.EPERM)
	}
	send(-f.Group)
	for _, p := range f.members(processes()) {
		if !p.zombie {
			send(p.pid)
		}
	}
	return found, refused
}

// freeze stops every member. Once the supervisor is dead nobody adopts orphans, so all
// must be known before any is killed. A member that goes on forking can't delay that long.
func (f *family) freeze() {
	// The list comes first. If the supervisor is still exiting when the group stops, the kernel sends the group
	// SIGHUP, and a shell that dies of it leaves children that nothing leads to.
	f.members(processes())
	f.signal(syscall.SIGSTOP)
	for range 10 {
		before := len(f.known)
		f.signal(syscall.SIGSTOP)
		if len(f.known) == before {
			return
		}
	}
}

// kill sends SIGKILL until the family is gone or timeout has passed, and calls reap in
// between. It ignores the timeout while a member may not be signalled, since that one
// may still be running.
func (f *family) kill(timeout time.Duration, reap func()) {
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if found, refused := f.signal(syscall.SIGKILL); !found || !refused && time.Since(start) > timeout {
			return
		}
		time.Sleep(pause)
		reap()
	}
}

// isJob tells a member that the command has left running from a daemon, which has left the
// supervisor's session. One in the supervisor's own group is the orphan of a stranger.
func isJob(p process) bool {
	session, _ := unix.Getsid(0)
	group, _ := unix.Getpgid(0)
	return p.session == session && p.group != group
}

// hasJobs lists the processes only when the groups that it knows of are gone, since that
// is costly. It counts zombies, so it can't miss a job that forks and exits meanwhile.
func (f *family) hasJobs() bool {
	if groupExists(f.Group) || f.awaited != 0 && groupExists(f.awaited) {
		return true
	}
	f.awaited = 0
	members := f.members(processes())
	if i := slices.IndexFunc(members, isJob); i >= 0 {
		f.awaited = members[i].group
	}
	return f.awaited != 0
}

func groupExists(group int) bool { return !errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) }

// describe names the live jobs, and the live members of the whole family. Both are "" if
// there is no such job.
func (f *family) describe() (jobs, whole string) {
	all := processes()
	if all == nil {
		jobs = fmt.Sprint("process group ", f.Group)
		return jobs, jobs
	}
	live := slices.DeleteFunc(f.members(all), func(p process) bool { return p.zombie })
	whole = names(live)
	if jobs = names(slices.DeleteFunc(live, func(p process) bool { return !isJob(p) })); jobs == "" {
		return "", ""
	}
	return jobs, whole
}

func names(list []process) string {
	var parts []string
	for _, p := range list[:min(len(list), maxNamed)] {
		parts = append(parts, fmt.Sprintf("%s (%d)", p.name, p.pid))
	}
	if len(list) > maxNamed {
		parts = append(parts, fmt.Sprintf("and %d more", len(list)-maxNamed))
	}
	return strings.Join(parts, ", ")
}
