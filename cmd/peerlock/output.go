package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"
)

// oneLine makes a message safe for a terminal and a line-based log.
func oneLine(text string) string {
	var b strings.Builder
	for text = strings.ReplaceAll(text, "\n", "; "); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == utf8.RuneError || !strconv.IsPrint(r) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		text = text[size:]
	}
	return b.String()
}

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

// writeJSON also escapes what package json lets through and a terminal may act on:
// DEL, the C1 controls and the marks that reorder text.
func writeJSON(w io.Writer, r report) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	var safe []byte
	for _, char := range string(text) {
		if char == '\n' || strconv.IsPrint(char) {
			safe = utf8.AppendRune(safe, char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(safe, '\n'))
	return err
}
