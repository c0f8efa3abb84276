package web

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/peerlock/peerlock"
)

// A column counts durations in a histogram's buckets, and one more for the longest.
type column [len(peerlock.Histogram{}.Buckets) + 1]int

var bound = peerlock.Histogram{}.Bound

func (c *column) add(d time.Duration) {
	row := 0
	for row < len(c)-1 && d > bound(row) {
		row++
	}
	c[row]++
}

func newColumn(h peerlock.Histogram) (c column) {
	longest := h.Count
	for row, n := range h.Buckets {
		c[row], longest = int(n), longest-n
	}
	c[len(c)-1] = int(longest)
	return c
}

// A plot is a heat map of waits, with time to the right and longer waits higher up. Its
// units are those of the SVG in page.html.
type plot struct {
	Ended, Open []cell // this node's waits by when they ended, and those of the cluster that go on
	Levels      []level
}

type cell struct {
	X, Y    int
	Opacity string
	Title   string
}

// A level is a line of the grid.
type level struct {
	Y    int
	Text string
}

const cellWidth, cellHeight = 7, 10

func newPlot(recent []peerlock.Histogram, open column) (p plot) {
	columns, most := make([]column, len(recent)), 0
	for i, h := range recent {
		columns[i] = newColumn(h)
		most = max(most, slices.Max(columns[i][:]))
	}
	for i, c := range columns {
		p.Ended = append(p.Ended, c.cells(i*cellWidth, most)...)
	}
	p.Open = open.cells(0, slices.Max(open[:]))
	for row := 1; row < len(open)-1; row += 2 {
		p.Levels = append(p.Levels, level{top(row), brief(bound(row))})
	}
	return p
}

func top(row int) int { return (len(column{}) - 1 - row) * cellHeight }

// cells shades by the logarithm, so that one slow wait shows beside a million quick ones.
func (c *column) cells(x, most int) (cells []cell) {
	for row, n := range c {
		if n == 0 {
			continue
		}
		length := "up to " + brief(bound(row))
		if row == len(c)-1 {
			length = "over " + brief(bound(row-1))
		}
		shade := math.Log1p(float64(n)) / math.Log1p(float64(most))
		opacity := fmt.Sprintf("%.2f", 0.25+0.75*shade)
		cells = append(cells, cell{x, top(row), opacity, count(n, "wait") + " of " + length})
	}
	return cells
}
