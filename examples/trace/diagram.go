package main

import (
	"fmt"
	"strings"
	"time"
)

// A diagram is a run, whichever way it is drawn.
type diagram struct {
	title  string
	lanes  []string // the nodes' names, from left to right
	events []event
}

type action int

const (
	send action = iota
	remark
	enter // starts to hold the lock, or to lead
	leave
	crash
)

// An event happens in a lane.
type event struct {
	at     time.Duration // negative before the run proper
	action action
	lane   int
	to     int // with send
	text   string
}

// mermaid returns a fenced block, ready for Markdown.
func (d *diagram) mermaid() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, "    "+format+"\n", args...) }
	b.WriteString("```mermaid\nsequenceDiagram\n")
	for _, name := range d.lanes {
		line("participant %s", name)
	}
	for _, e := range d.events {
		name := d.lanes[e.lane]
		if e.action == send {
			line("%s->>%s: %s", name, d.lanes[e.to], e.text)
		} else {
			line("Note over %s: %s", name, e.text)
		}
	}
	return b.String() + "```\n"
}
