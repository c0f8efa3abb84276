package supervise

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// processes lists all that this process can see, or returns nil if it can't tell.
func processes() (all []process) {
	// The /proc of another PID namespace would give the numbers of strangers.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
			if p, ok := parseStat(pid, string(stat)); ok {
				all = append(all, p)
			}
		}
	}
	return all
}

// parseStat reads /proc/PID/stat, in which the name may hold spaces and parentheses.
func parseStat(pid int, stat string) (p process, ok bool) {
	const state, parent, group, session, threads, start = 0, 1, 2, 3, 17, 19 // counted from after the name
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if open < 0 || end < open || len(fields) <= start {
		return p, false
	}
	zombie := fields[state] == "Z" && fields[threads] == "1"
	p = process{pid: pid, name: stat[open+1 : end], start: fields[start], zombie: zombie}
	p.parent, _ = strconv.Atoi(fields[parent])
	p.group, _ = strconv.Atoi(fields[group])
	p.session, _ = strconv.Atoi(fields[session])
	return p, true
}

// children lists the children of this process.
func children() (pids []int) {
	err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	if errors.Is(err, unix.ECHILD) {
		return nil // the usual case, which needs no list
	}
	for _, p := range processes() {
		if p.parent == os.Getpid() {
			pids = append(pids, p.pid)
		}
	}
	return pids
}
