package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// A digest is a table of the manual. It picks a few figures from several parts.
type digest struct {
	parts   []string
	systems string // those that it shows, or "" for all
	byPart  bool   // a line for each size of each part, and not one for each system
	columns []pick
}

// A pick is a column of a digest.
type pick struct {
	head   string
	part   string // or "" for the line's own
	column string
}

var callParts = []string{
	"lockall", "rlock", "permit", "last-permit", "job", "role",
	"far-lockall", "far-permit", "far-permits", "holders",
}

var digests = map[string]digest{
	"speed": {parts: []string{"new", "same", "new64", "hot"}, columns: []pick{
		{"One caller, new names", "new", colPairs}, {"One caller, one name", "same", colPairs},
		{"64 callers, new names", "new64", colPairs}, {"One hot name", "hot", colHandoffs},
	}},
	"calls": {parts: callParts, systems: "lin", byPart: true, columns: []pick{
		{"Calls a second", "", colPairs}, {"Median wait, µs", "", colP50},
	}},
	"network": {parts: []string{"network"}, columns: []pick{
		{"Median wait, round trips", "", colTrips}, {"Locks a second", "", colPairs},
	}},
	"failure": {parts: []string{"stall", "holder"}, columns: []pick{
		{"Server killed: stall, ms", "stall", colStall}, {"Holder killed: free after, ms", "holder", colFree},
	}},
	"growth": {parts: []string{"held", "waiters", "members"}, systems: "lin lin/client", byPart: true, columns: []pick{
		{"Locks a second", "", colPairs}, {"CPU for a lock, µs", "", colCPU},
		{"Bytes for a held name", "held", colPerName},
	}},
	"clients": {parts: []string{"clients"}, systems: "lin/client", byPart: true, columns: []pick{
		{"Idle bytes/s for each", "", colClientBytes},
		{"Median wait, µs", "", churning + colP50}, {"99th percentile, µs", "", churning + colP99},
	}},
}

// table returns "" if none of the digest's parts was measured.
func (d digest) table(rs results) string {
	rs = rs.where(func(t *trial) bool {
		return d.systems == "" || slices.Contains(strings.Fields(d.systems), t.system.name)
	})
	label := func(t *trial) string {
		switch {
		case !d.byPart:
			return t.system.name
		case t.part.unit == "":
			return t.part.title
		}
		size := humanize.Comma(int64(t.size)) + " " + t.part.unit
		if t.part.group == "calls" {
			return t.part.title + ", " + size
		}
		return size
	}
	head := []string{""}
	for _, c := range d.columns {
		head = append(head, c.head)
	}
	var lines [][]string
	for _, part := range d.parts {
		for _, t := range rs.measured(part) {
			line := []string{label(t)}
			if slices.ContainsFunc(lines, func(l []string) bool { return l[0] == line[0] }) {
				continue
			}
			for _, c := range d.columns {
				value := math.NaN()
				for _, u := range rs.measured(cmp.Or(c.part, part)) {
					if label(u) == line[0] {
						value = u.value(c.column)
					}
				}
				line = append(line, format(value))
			}
			lines = append(lines, line)
		}
	}
	return table(1, head, lines)
}

// summary is the README's table, or "" unless the speed parts were measured.
func summary(rs results) string {
	var lines [][]string
	for _, w := range digests["speed"].columns {
		rate := rs.value(w.part, "lin", w.column)
		if math.IsNaN(rate) {
			return ""
		}
		line := []string{w.head, format(rate)}
		for _, peer := range []string{"etcd", "redsync", "postgres"} {
			line = append(line, format(rate/rs.best(w.part, peer, w.column)))
		}
		lines = append(lines, line)
	}
	return table(1, []string{"Workload", "Locks a second", "× etcd", "× redsync", "× PostgreSQL"}, lines)
}

// sections returns the text for each name that a document can mark.
func sections(setup string, rs results) map[string]string {
	all := map[string]string{"setup": setup, "summary": summary(rs)}
	for name, d := range digests {
		all[name] = d.table(rs)
	}
	return all
}

// updateDoc replaces what a file has between <!-- bench:NAME --> and <!-- /bench -->.
// It keeps the sections for which there is no text.
func updateDoc(path string, sections map[string]string) error {
	const open, end = "<!-- bench:", "<!-- /bench -->"
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	pieces := strings.Split(string(data), open)
	if len(pieces) == 1 {
		return fmt.Errorf("%s has no %sNAME --> to fill in", path, open)
	}
	for i := 1; i < len(pieces); i++ {
		name, _, _ := strings.Cut(pieces[i], " -->")
		_, after, closed := strings.Cut(pieces[i], end)
		switch text, known := sections[name]; {
		case !known || !closed:
			return fmt.Errorf("%s: section %.20q must be one of %v, and end with %s",
				path, name, slices.Sorted(maps.Keys(sections)), end)
		case text != "":
			pieces[i] = name + " -->\n\n" + text + "\n" + end + after
		}
	}
	return os.WriteFile(path, []byte(strings.Join(pieces, open)), 0o644)
}
