package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	columns = 80
	gutter  = len("100   ") // the times
	margin  = "   "         // between the last lane and the labels
	widest  = 10            // from lane to lane
)

// A stroke is how a lifeline looks: alone, where an arrow leaves it to the right
// or left, and where one crosses it.
type stroke struct{ line, right, left, crossed rune }

var (
	thin  = stroke{'│', '├', '┤', '┼'}
	thick = stroke{'┃', '┠', '┨', '╂'}
	gone  = stroke{' ', ' ', ' ', '─'}
)

// terminal draws a row for each event, with its time on the left and its label on
// the right.
func (d *diagram) terminal() string {
	longest := 0
	for _, e := range d.events {
		longest = max(longest, len(d.label(e)))
	}
	gaps := len(d.lanes) - 1
	pitch := min(widest, (columns-gutter-1-len(margin)-longest)/gaps)

	var b strings.Builder
	write := func(time, lanes, label string) {
		b.WriteString(strings.TrimRight(fmt.Sprintf("%3s   %s%s%s", time, lanes, margin, label), " ") + "\n")
	}
	b.WriteString(d.title + "\n\n")
	write("ms", strings.Join(d.lanes, strings.Repeat(" ", pitch-1)), "")

	strokes := slices.Repeat([]stroke{thin}, len(d.lanes))
	last := ""
	for _, e := range d.events {
		time := ""
		if now := strconv.FormatInt(e.at.Milliseconds(), 10); e.at >= 0 && now != last {
			time, last = now, now
			write("", string(lifelines(strokes, pitch)), "")
		}
		write(time, string(row(e, strokes, pitch)), d.label(e))
	}
	b.WriteString("\nA message takes 1 ms, and is drawn when it is sent. Heartbeats, acknowledgements\n" +
		"and a node's messages to itself are left out.\n")
	return b.String()
}

func (d *diagram) label(e event) string {
	if e.action == send {
		return e.text
	}
	return d.lanes[e.lane] + " " + e.text
}

func lifelines(strokes []stroke, pitch int) []rune {
	cells := slices.Repeat([]rune{' '}, (len(strokes)-1)*pitch+1)
	for lane, s := range strokes {
		cells[lane*pitch] = s.line
	}
	return cells
}

// row draws an event, and changes its lane's stroke for the rows below.
func row(e event, strokes []stroke, pitch int) []rune {
	cells, from := lifelines(strokes, pitch), e.lane*pitch
	switch e.action {
	case remark:
		cells[from] = '○'
	case enter:
		cells[from], strokes[e.lane] = '┳', thick
	case leave:
		cells[from], strokes[e.lane] = '┻', thin
	case crash:
		cells[from], strokes[e.lane] = '╳', gone
	case send:
		step, tail, head := 1, strokes[e.lane].right, '►'
		if e.to < e.lane {
			step, tail, head = -1, strokes[e.lane].left, '◄'
		}
		tip := e.to*pitch - step
		for x := from + step; x != tip; x += step {
			if cells[x] = '─'; x%pitch == 0 {
				cells[x] = strokes[x/pitch].crossed
			}
		}
		cells[from], cells[tip] = tail, head
	}
	return cells
}
