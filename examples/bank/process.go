package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/peerlock/peerlock"
)

// A process is a teller seen from outside: this program, run again with flags.
type process struct {
	id   string
	args []string
	log  bytes.Buffer // shown if the story fails

	cmd    *exec.Cmd // nil while it is down
	client *rpc.Client
}

// pipes makes a connection of a process's standard streams.
type pipes struct {
	io.Reader
	io.WriteCloser
}

func (p *process) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, p.args...)
	cmd.Stderr, cmd.SysProcAttr = &p.log, ownGroup()
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.client = cmd, rpc.NewClient(pipes{out, in})
	return nil
}

// kill gives the process no chance to save or say anything.
func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait() // reports only that it was killed
		p.cmd = nil
	}
}

func call[Reply, Args any](ctx context.Context, p *process, method string, args Args) (none Reply, err error) {
	reply := new(Reply)
	select {
	case done := <-p.client.Go("Teller."+method, args, reply, nil).Done:
		err = done.Error
		if err == nil {
			return *reply, nil
		}
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return none, fmt.Errorf("%s at teller %s: %w", method, p.id, err)
}

// begin returns once the teller holds both locks.
func (p *process) begin(ctx context.Context, from, to string) error {
	locked, err := p.try(ctx, from, to, patience)
	if err == nil && !locked {
		return fmt.Errorf("%s never got the locks on %s and %s", p.id, from, to)
	}
	return err
}

func (p *process) try(ctx context.Context, from, to string, wait time.Duration) (locked bool, err error) {
	return call[bool](ctx, p, "Begin", Transfer{from, to, 1 + rand.IntN(20), wait})
}

func (p *process) commit(ctx context.Context) (Receipt, error) {
	return call[Receipt](ctx, p, "Commit", struct{}{})
}

// transfer moves some money. It starts again if the teller lost a lock on the
// way, as it can on an overloaded machine.
func (p *process) transfer(ctx context.Context, from, to string) error {
	for {
		if err := p.begin(ctx, from, to); err != nil {
			return err
		}
		r, err := p.commit(ctx)
		if err != nil || r.Refusal == "" {
			return err
		}
		if !r.Lost {
			return fmt.Errorf("%s held its locks, yet %s", p.id, r.Refusal)
		}
	}
}

// await returns the first status that satisfies cond.
func (p *process) await(ctx context.Context, what string, cond func(peerlock.Status) bool) (peerlock.Status, error) {
	for {
		s, err := call[peerlock.Status](ctx, p, "Status", struct{}{})
		if err != nil {
			return s, fmt.Errorf("waiting for %s: %w", what, err)
		}
		if cond(s) {
			return s, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// freePeers makes a peer list of free loopback ports. They are below those that
// the system hands out, so a dead teller's port is still free when it returns.
func freePeers(ids ...string) (string, error) {
	var peers []string
	for port := 20000 + rand.IntN(10000); port < 32768; port++ {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			continue
		}
		l.Close()
		peers = append(peers, ids[len(peers)]+"="+l.Addr().String())
		if len(peers) == len(ids) {
			return strings.Join(peers, ","), nil
		}
	}
	return "", errors.New("no free ports on 127.0.0.1")
}
