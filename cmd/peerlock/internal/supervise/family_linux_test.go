package supervise

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The test does the kernel's part for an orphaned group: the shell dies as soon as it has stopped.
func TestFreezeKnowsTheChildrenOfAShellThatDiesOnceItIsStopped(t *testing.T) {
	shell := exec.Command("sh", "-c", `setsid sh -c 'echo $$; exec sleep 600' & wait`)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := shell.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	var daemon int
	if _, err := fmt.Fscan(out, &daemon); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Kill(daemon, syscall.SIGKILL) }()
	dead := make(chan struct{})
	go func() {
		defer close(dead)
		_ = unix.Waitid(unix.P_PID, shell.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOWAIT, nil)
		_ = shell.Process.Kill()
		_ = shell.Wait()
	}()
	f := family{Group: shell.Process.Pid, Supervisor: -1}
	f.freeze()
	<-dead
	if f.known[daemon] == "" {
		t.Error("the shell's child is unknown, and would outlive the lock")
	}
}
