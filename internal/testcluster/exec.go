package testcluster

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/peerlock/peerlock"
)

// voterEnv makes the test binary run a member, and holds its voterJob.
const voterEnv = "PEERLOCK_TEST_VOTER"

type voterJob struct {
	ID, Addr, Dir string
	Peers         []string
	Names         map[string]string
}

// runVoter prints where it listens, and runs until its input ends.
func runVoter(text string) error {
	var job voterJob
	if err := json.Unmarshal([]byte(text), &job); err != nil {
		return err
	}
	network := newNetwork(nil)
	for name, addr := range job.Names {
		network.register(name, addr)
	}
	node, err := peerlock.New(peerlock.WithID(job.ID), peerlock.WithPeers(job.Peers...), peerlock.WithDataDir(job.Dir),
		peerlock.WithTTL(steadyTTL), peerlock.WithTransport(network.Host(job.ID)))
	if err != nil {
		return err
	}
	fmt.Println(network.Listeners()[job.Addr])
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, node.Close())
}

// Exec runs the node as a process of its own, and returns a way to kill it.
func (n *Node) Exec() (kill func()) {
	c := n.c
	c.Helper()
	job := voterJob{n.ID, n.Addr, n.Disk.Dir, n.peers, c.Net.Listeners()}
	text, err := json.Marshal(job)
	c.OK(err)
	self, err := os.Executable()
	c.OK(err)

	ctx, cancel := context.WithCancel(c.Ctx)
	cmd := exec.CommandContext(ctx, self) // which sends SIGKILL
	cmd.Env, cmd.Stderr = append(os.Environ(), voterEnv+"="+string(text)), c.Output()
	_, inErr := cmd.StdinPipe() // so that it can't outlive the test
	out, outErr := cmd.StdoutPipe()
	exited := make(chan struct{})
	var resolved string
	kill = func() {
		c.Net.forget(n.Addr, resolved)
		cancel()
		<-exited
	}
	c.OK(errors.Join(inErr, outErr, cmd.Start()))
	lines := bufio.NewScanner(out)
	listening := lines.Scan()
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it only ever ends by being killed
	}()
	c.Cleanup(kill)
	if !listening {
		c.Fatal("the voter did not start")
	}
	resolved = lines.Text()
	c.Net.register(n.Addr, resolved)
	return kill
}
