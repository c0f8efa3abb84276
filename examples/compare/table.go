package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A table's first row is its heading. Tabs separate a row's cells.
type table struct {
	title, legend string
	rows          []string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, strings.Join(cells, "\t")) }

func (t *table) grid() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, strings.Join(t.rows, "\n"))
	w.Flush()
	return b.String()
}

func report(tables []table) string {
	var parts []string
	for _, t := range tables {
		parts = append(parts, fmt.Sprintf("%s\n\n%s\n%s\n", t.title, t.grid(), t.legend))
	}
	return strings.Join(parts, "\n\n")
}

// number shows a decimal only where there is one.
func number(x float64) string { return strconv.FormatFloat(math.Round(x*10)/10, 'f', -1, 64) }

// A span is the least and the most of some counts.
type span struct{ least, most int }

func (s span) String() string {
	if s.least == s.most {
		return strconv.Itoa(s.least)
	}
	return fmt.Sprintf("%d to %d", s.least, s.most)
}
