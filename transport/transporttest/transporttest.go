// Package transporttest checks an implementation of [transport.Transport] against its
// contract.
package transporttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peerlock/peerlock/transport"
)

// Check returns an error that names the first duty of [transport.Transport] that tr
// fails. It listens on addr several times and dials the listener's Addr, so addr should
// ask for any free port, as "127.0.0.1:0" does. If tr hangs, Check returns when ctx ends.
func Check(ctx context.Context, tr transport.Transport, addr string) error {
	for _, c := range []struct {
		duty  string
		check func(context.Context, *pair) error
	}{
		{"bytes arrive in order, then the end", checkOrder},
		{"deadlines are honoured", checkDeadlines},
		{"Close interrupts", checkClose},
		{"bad addresses and cancelled dials fail", checkFailures},
	} {
		ctx, cancel := context.WithCancel(ctx) // closes all that the check opened
		result := make(chan error, 1)
		go func() {
			p, err := connect(ctx, tr, addr)
			if err == nil {
				err = c.check(ctx, p)
			}
			result <- err
		}()
		var err error
		select {
		case err = <-result:
		case <-ctx.Done():
			err = ctx.Err()
		}
		cancel()
		if err != nil {
			return fmt.Errorf("transporttest: %s: %w", c.duty, err)
		}
	}
	return nil
}

// A pair is the two ends of a stream, and the listener that accepted it.
type pair struct {
	tr             transport.Transport
	listener       net.Listener
	client, server net.Conn
}

// connect returns a pair that is closed when ctx ends. Its ends have traded a byte,
// which completes any handshake.
func connect(ctx context.Context, tr transport.Transport, addr string) (*pair, error) {
	l, err := tr.Listen(addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = l.Close() })
	trade := func(c net.Conn, err error) (net.Conn, error) {
		if err != nil {
			_ = l.Close() // so that Accept does not wait for a dial that failed
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = c.Close() })
		var both errgroup.Group // a stream need not buffer
		both.Go(func() error { return write(c) })
		both.Go(func() error { return read(c) })
		return c, both.Wait()
	}
	p := &pair{tr: tr, listener: l}
	ends, dialCtx := errgroup.WithContext(ctx) // Wait ends dialCtx, which must not end the stream
	ends.Go(func() (err error) { p.server, err = trade(l.Accept()); return err })
	var dialErr error
	ends.Go(func() error { p.client, dialErr = trade(tr.Dial(dialCtx, l.Addr().String())); return nil })
	err = ends.Wait()
	return p, errors.Join(dialErr, err)
}

func read(c net.Conn) error  { _, err := io.ReadFull(c, make([]byte, 1)); return err }
func write(c net.Conn) error { _, err := c.Write([]byte{1}); return err }

// flood writes to a peer that isn't reading, until a write fails or 256 MiB are gone.
func flood(c net.Conn) (err error) {
	chunk := make([]byte, 64<<10)
	for i := 0; i < 4096 && err == nil; i++ {
		_, err = c.Write(chunk)
	}
	return err
}

// expect returns an error unless a call's result wraps want.
func expect(call string, got, want error) error {
	if errors.Is(got, want) {
		return nil
	}
	return errors.Join(fmt.Errorf("%s did not fail with %q", call, want.Error()), got)
}

func checkOrder(_ context.Context, p *pair) error {
	want := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want) // never fails
	var writer errgroup.Group
	writer.Go(func() error {
		_, err := p.client.Write(want)
		return errors.Join(err, p.client.Close())
	})
	if got, err := io.ReadAll(p.server); err != nil || !bytes.Equal(got, want) {
		wrong := fmt.Errorf("read %d bytes, want exactly the %d written and then io.EOF", len(got), len(want))
		return errors.Join(wrong, err)
	}
	return writer.Wait()
}

func checkDeadlines(_ context.Context, p *pair) error {
	if err := errors.Join(
		p.client.SetDeadline(time.Now().Add(10*time.Millisecond)),
		expect("Write", flood(p.client), os.ErrDeadlineExceeded),
		expect("Read", read(p.client), os.ErrDeadlineExceeded),
		p.client.SetReadDeadline(time.Time{}),
	); err != nil {
		return err
	}
	var writer errgroup.Group
	writer.Go(func() error { return write(p.server) })
	if err := read(p.client); err != nil {
		return fmt.Errorf("reading after the deadline was cleared: %w", err)
	}
	return writer.Wait()
}

func checkClose(_ context.Context, p *pair) error {
	var calls errgroup.Group
	calls.Go(func() error { return expect("Write", flood(p.client), net.ErrClosed) })
	calls.Go(func() error { return expect("Read", read(p.client), net.ErrClosed) })
	calls.Go(func() error { _, err := p.listener.Accept(); return expect("Accept", err, net.ErrClosed) })
	time.Sleep(10 * time.Millisecond) // lets the calls block; they must fail either way
	if err := errors.Join(p.client.Close(), p.listener.Close(), calls.Wait()); err != nil {
		return err
	}
	if err := flood(p.server); err == nil || errors.Is(err, net.ErrClosed) {
		return errors.Join(errors.New("a write to a closed peer must fail, and not as if this end were closed"), err)
	}
	return nil
}

func checkFailures(ctx context.Context, p *pair) error {
	taken := p.listener.Addr().String()
	for _, addr := range []string{taken, "no port"} {
		if l, err := p.tr.Listen(addr); err == nil {
			return errors.Join(fmt.Errorf("listened on %q, which is in use or malformed", addr), l.Close())
		}
	}
	if c, err := p.tr.Dial(ctx, "no port"); err == nil {
		return errors.Join(errors.New("dialled a malformed address"), c.Close())
	}
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	c, err := p.tr.Dial(ctx, taken)
	if err == nil {
		_ = c.Close()
	}
	return expect("a cancelled Dial", err, context.Canceled)
}
