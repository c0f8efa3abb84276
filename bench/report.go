package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// The columns that targets, the chart and the manual refer to.
const (
	colPairs       = "pairs/s"
	colP50         = "p50 µs"
	colP99         = "p99 µs"
	colLongest     = "longest ms"
	colTrips       = "p50 in round trips"
	colTrip        = "round trip µs"
	colSyncs       = "syncs/lock"
	colCPU         = "CPU µs/pair"
	colMessages    = "messages/lock"
	colHandoffs    = "handoffs/s"
	colFairness    = "fairness"
	colStall       = "stall ms"
	colFree        = "free after ms"
	colFreeTTL     = "in TTLs"
	colPerName     = "bytes/name"
	colHeapBefore  = "heap before KB"
	colHeapAfter   = "heap after KB"
	colFileBefore  = "file before KB"
	colFileAfter   = "file after KB"
	colVotes       = "votes left"
	colIdle        = "CPU % of a core"
	colLost        = "locks lost"
	colClientBytes = "idle bytes/s per client"
	colClientKB    = "member's KB per client"

	churning = "churn " // before the name of a wait
)

// A cell is one figure, or NaN where there is none.
type cell struct {
	name  string
	value float64
}

// A row is the figures of one run. The first is its headline.
type row []cell

func (r row) prefixed(prefix string) row {
	for i := range r {
		r[i].name = prefix + r[i].name
	}
	return r
}

// values returns a column's figure from each run, in rising order.
func (t *trial) values(column string) (values []float64) {
	for _, r := range t.runs {
		values = append(values, r[slices.IndexFunc(r, func(c cell) bool { return c.name == column })].value)
	}
	slices.Sort(values)
	return values
}

// value returns a column's median over the runs, or NaN if there were none. Lost
// locks are the exception: a median could hide them.
func (t *trial) value(column string) float64 {
	v := t.values(column)
	switch {
	case len(v) == 0:
		return math.NaN()
	case column == colLost:
		return v[len(v)-1]
	}
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

type results []*trial

func (rs results) where(keep func(*trial) bool) results {
	return slices.DeleteFunc(slices.Clone(rs), func(t *trial) bool { return !keep(t) })
}

// measured returns the trials of a part that have figures.
func (rs results) measured(part string) results {
	return rs.where(func(t *trial) bool { return t.part.name == part && len(t.runs) > 0 })
}

func printParts(out io.Writer, rs results) {
	for _, p := range parts {
		trials := rs.measured(p.name)
		if len(trials) == 0 {
			continue
		}
		columns, repeated := trials[0].runs[0], len(trials[0].runs) > 1
		head := []string{""}
		if p.unit != "" {
			head = append(head, p.unit)
		}
		for _, c := range columns {
			head = append(head, c.name)
		}
		if repeated {
			head = append(head, "range of "+columns[0].name)
		}
		var lines [][]string
		for _, t := range trials {
			line := []string{t.system.name}
			if p.unit != "" {
				line = append(line, humanize.Comma(int64(t.size)))
			}
			for _, c := range columns {
				line = append(line, format(t.value(c.name)))
			}
			if v := t.values(columns[0].name); repeated {
				line = append(line, format(v[0])+" to "+format(v[len(v)-1]))
			}
			lines = append(lines, line)
		}
		printTable(out, p.title, p.method, 1, head, lines)
	}
	for _, t := range rs.where(func(t *trial) bool { return t.err != nil }) {
		reason, _, _ := strings.Cut(t.err.Error(), "\n")
		fmt.Fprintf(out, "**Failed:** %v: `%s`\n\n", t, reason)
	}
}

// printTable prints a section, if it has lines.
func printTable(out io.Writer, title, text string, textColumns int, head []string, lines [][]string) {
	if len(lines) > 0 {
		fmt.Fprintf(out, "### %s\n\n%s\n\n%s\n", title, text, table(textColumns, head, lines))
	}
}

// table returns Markdown, or "" if there are no lines. Columns after the first few are
// aligned as numbers.
func table(textColumns int, head []string, lines [][]string) string {
	if len(lines) == 0 {
		return ""
	}
	var out strings.Builder
	rule := slices.Repeat([]string{"---"}, textColumns)
	rule = append(rule, slices.Repeat([]string{"---:"}, len(head)-textColumns)...)
	for _, line := range append([][]string{head, rule}, lines...) {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(line, " | "))
	}
	return out.String()
}

// format rounds to three digits, which is more than a run can repeat.
func format(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return "–"
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", v), 64)
	return humanize.Commaf(rounded)
}
