//go:build unix

package supervise

import (
	"syscall"
	"time"
)

// linger waits for the command's jobs after it has ended. If the grace period
// ends first, it returns the names of the processes that must be killed.
func (s *supervisor) linger(cmd Command) (left string) {
	// Only the supervisor can act on Ctrl-C now, since background jobs ignore it.
	s.terminal.reclaim()
	s.terminal.wanted = false
	grace := cmd.Grace
	if s.stoppedBy == syscall.SIGINT || s.command.status.Signaled() && s.command.status.Signal() == syscall.SIGINT {
		grace = min(grace, hurriedGrace)
	}
	s.stoppedBy = 0
	if cmd.LeaveJobs {
		return ""
	}
	var (
		expired = time.After(grace)
		hurried <-chan time.Time
		notice  = time.After(quietLinger)
		poll    = time.Tick(lingerPoll) // a member need not be the supervisor's child
	)
	for s.reap(); !s.keeper.ended && s.family.hasJobs(); s.reap() {
		select {
		case <-s.children:
		case <-poll:
		case sig := <-s.signals:
			s.forward(sig.(syscall.Signal))
			if s.stoppedBy != 0 && hurried == nil {
				hurried = time.After(hurriedGrace)
			}
		case <-notice:
			jobs, _ := s.family.describe()
			if jobs == "" {
				return ""
			}
			if grace > quietLinger {
				go cmd.OnLinger(jobs)
			}
		case <-hurried:
			_, left = s.family.describe()
			return left
		case <-expired:
			_, left = s.family.describe()
			return left
		}
	}
	return ""
}
