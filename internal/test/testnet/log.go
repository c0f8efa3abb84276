package testnet

import (
	"slices"
	"strings"
	"sync"
)

// A Log gathers output that a test reads while it is still being written.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

// Write appends b.
func (l *Log) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

// String returns all that has been written.
func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Lines returns the lines that have been written.
func (l *Log) Lines() []string { return slices.Collect(strings.Lines(l.String())) }
