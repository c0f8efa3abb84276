package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/peerlock/peerlock/internal/web"
)

// cell returns text as it is if that is one printable word, and otherwise as a Go
// string literal. No two texts look the same.
func cell(text string) string {
	if quoted := strconv.Quote(text); text == "" || strings.Contains(text, " ") || quoted != `"`+text+`"` {
		return quoted
	}
	return text
}

// A table is rows of cells, not yet escaped.
type table [][]string

func (t table) write(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, text := range row {
			cells[i] = cell(text)
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	return aligned.Flush()
}

// A report is the result of a command. It is its own JSON form.
type report interface{ table() table }

// say prints a line on standard error. That may block for ever, so nothing may wait for it without a limit.
func say(text string) { fmt.Fprintln(os.Stderr, "peerlock:", web.OneLine(text)) }
