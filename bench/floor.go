package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"go.etcd.io/bbolt"
)

const echoSize = 64

func floor(c *cluster, _ int) row {
	c.start(0)
	callers := 3
	if len(c.servers) > 0 { // the round trip is measured alone
		callers = 1
	}
	m := c.measure(Job{Callers: callers})
	return append(row{{"per second", m.rate()}}, m.waits()...)
}

// A bare is an operation with no lock, such as a round trip, that is timed like one.
type bare func() error

func (op bare) lock(string) (int64, error) { return 0, op() }
func (bare) unlock() error                 { return nil }

// Echo starts to answer one connection, and returns the address for it.
func (*worker) Echo(_ None, addr *string) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	*addr = l.Addr().String()
	go func() {
		conn, err := l.Accept()
		for buf := make([]byte, echoSize); err == nil; {
			_, err = io.ReadFull(conn, buf)
			if err == nil {
				_, err = conn.Write(buf)
			}
		}
	}()
	return nil
}

func openEcho(w *worker, s Spec) error {
	w.newLocker = func() (locker, error) {
		conn, err := net.Dial("tcp", s.Addrs[0])
		buf := make([]byte, echoSize)
		return bare(func() error {
			_, writeErr := conn.Write(buf)
			_, readErr := io.ReadFull(conn, buf)
			return errors.Join(writeErr, readErr)
		}), err
	}
	return nil
}

func openBolt(w *worker, s Spec) error {
	db, err := bbolt.Open(filepath.Join(s.Dir, strconv.Itoa(os.Getpid())), 0o600, nil)
	key, value := []byte("key"), make([]byte, 64)
	commit := bare(func() error {
		return db.Update(func(tx *bbolt.Tx) error {
			b, err := tx.CreateBucketIfNotExists(key)
			if err != nil {
				return err
			}
			return b.Put(key, value)
		})
	})
	w.newLocker = func() (locker, error) { return commit, nil }
	return err
}
