package main

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"

	"github.com/peerlock/peerlock/ring"
)

const names = 100_000

func nameAt(i int) string { return "invoice/" + strconv.Itoa(i) }

// A placement gives each name an owner.
type placement func(name string) string

func members(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = "app-" + strconv.Itoa(i)
	}
	return ids
}

func onRing(n int) placement { return ring.New(members(n), ring.DefaultVirtualNodes).Owner }

func modN(n int) placement {
	ids := members(n)
	return func(name string) string { return ids[crc32.ChecksumIEEE([]byte(name))%uint32(n)] }
}

// spread returns how many names the busiest of n members owns, over the mean.
func spread(n, virtualNodes int) float64 {
	r, owned := ring.New(members(n), virtualNodes), make(map[string]int)
	for i := range names {
		owned[r.Owner(nameAt(i))]++
	}
	return float64(n*slices.Max(slices.Collect(maps.Values(owned)))) / names
}

// moved returns the share of names that change owner when n members gain one.
func moved(place func(n int) placement, n int) float64 {
	before, after, count := place(n), place(n+1), 0
	for i := range names {
		if name := nameAt(i); before(name) != after(name) {
			count++
		}
	}
	return float64(count) / names
}

func spreadTable(sizes []int) table {
	t := table{
		title: "Hash ring: the busiest member's names, over the mean",
		legend: fmt.Sprintf("Of %d names; 1.00 is even. The default is %d virtual nodes.",
			names, ring.DefaultVirtualNodes),
	}
	points := []int{1, 4, 16, 64, 256, 1024, ring.DefaultVirtualNodes}
	heading := []string{"virtual nodes"}
	for _, v := range points {
		heading = append(heading, strconv.Itoa(v))
	}
	t.add(heading...)
	for _, n := range sizes {
		row := []string{fmt.Sprint(n, " members")}
		for _, v := range points {
			row = append(row, fmt.Sprintf("%.2f", spread(n, v)))
		}
		t.add(row...)
	}
	return t
}

func movesTable(sizes []int) table {
	t := table{
		title:  "Hash ring: names that move when a member is added",
		legend: "The least possible is the newcomer's fair share.",
	}
	percent := func(x float64) string { return fmt.Sprintf("%.1f%%", 100*x) }
	t.add("members", "least", "hash ring", "hash mod n")
	for _, n := range sizes {
		t.add(fmt.Sprint(n, " to ", n+1), percent(1/float64(n+1)), percent(moved(onRing, n)), percent(moved(modN, n)))
	}
	return t
}
