package peerlock_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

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
	net := newNetwork(nil)
	for name, addr := range job.Names {
		net.names.Store(name, addr)
	}
	node, err := peerlock.New(peerlock.WithID(job.ID), peerlock.WithPeers(job.Peers...), peerlock.WithDataDir(job.Dir),
		peerlock.WithTTL(ttl), peerlock.WithTransport(net.host(job.ID)))
	if err != nil {
		return err
	}
	addr, _ := net.names.Load(job.Addr)
	fmt.Println(addr)
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, node.Close())
}

// exec runs the node as a process of its own, and returns a way to kill it.
func (n *node) exec() (kill func()) {
	c := n.c
	c.Helper()
	job := voterJob{n.id, n.addr, n.disk.dir, n.peers, map[string]string{}}
	c.net.names.Range(func(name, addr any) bool {
		job.Names[name.(string)] = addr.(string)
		return true
	})
	text, err := json.Marshal(job)
	c.ok(err)
	self, err := os.Executable()
	c.ok(err)

	ctx, cancel := context.WithCancel(c.ctx)
	cmd := exec.CommandContext(ctx, self) // which sends SIGKILL
	cmd.Env, cmd.Stderr = append(os.Environ(), voterEnv+"="+string(text)), c.Output()
	_, inErr := cmd.StdinPipe() // so that it can't outlive the test
	out, outErr := cmd.StdoutPipe()
	exited := make(chan struct{})
	kill = func() {
		c.net.names.Delete(n.addr)
		cancel()
		<-exited
	}
	c.ok(errors.Join(inErr, outErr, cmd.Start()))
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
	c.net.names.Store(n.addr, lines.Text())
	return kill
}

func TestVoteSurvivesSIGKILL(t *testing.T) {
	overTCP(t, lin, func(c *cluster) {
		n := c.plan("holder", "voter", "rival")
		holder, voter, rival := n[0], n[1], n[2]
		holder.with(peerlock.WithTTL(time.Hour)).start()
		rival.start()
		kill := voter.exec()
		holder.hold(write, "first")
		c.eventually("the rival has voted", func() bool { return rival.Status().Votes > 0 })
		c.ok(rival.Close())

		held := holder.hold(write, "x") // by its own vote and the voter's
		holder.isolate()                // so that only the voter's disk can tell of it
		kill()
		rival.start()
		voter.exec()

		// The voter and the rival are a working majority, but not for that name.
		w := rival.queue(write, "x")
		for range 5 {
			c.touch("other", rival)
		}
		w.stillWaits()
		c.ok(held.Err())

		c.net.heal()
		c.ok(held.Unlock())
		w.get()
	})
}
