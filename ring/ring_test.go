package ring

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func ids(format string, n int) []string {
	out := make([]string, n)
	for i := range out {
		out[i] = fmt.Sprintf(format, i)
	}
	return out
}

func randomIDs(rng *rand.Rand, n int) []string {
	out := make([]string, n)
	for i := range out {
		out[i] = fmt.Sprintf("%012x", rng.Uint64()>>16)
	}
	return out
}

// These values come from a separate implementation, and must never change.
func TestGolden(t *testing.T) {
	r := New(strings.Split("abcde", ""), DefaultVirtualNodes)
	for _, c := range []struct {
		name     string
		position uint32
		owners   string
	}{
		{"", 0xf52a15e9, "ceabd"},
		{"a", 0x02c0bdbf, "dbace"},
		{"account/42", 0x3da0b712, "debac"},
		{"account/43", 0x87a2f560, "cadeb"},
		{"jobs:nightly-report", 0x6685e334, "dbeca"},
		{"größe/锁", 0x85ad61ee, "dcbea"},
	} {
		if got := position(hash(c.name), 0); got != c.position {
			t.Errorf("%q is at %#x, want %#x", c.name, got, c.position)
		}
		if got := strings.Join(r.Owners(c.name, 5), ""); got != c.owners {
			t.Errorf("%q has owners %s, want %s", c.name, got, c.owners)
		}
	}
}

func TestMatchesTheDefinition(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		members, virtualNodes := randomIDs(rng, 1+rng.IntN(20)), 1+rng.IntN(9)
		r := New(members, virtualNodes)
		for _, name := range randomIDs(rng, 10) {
			distance := func(id string) uint32 {
				d := uint32(math.MaxUint32)
				for v := range virtualNodes {
					d = min(d, position(hash(id), v+1)-position(hash(name), 0))
				}
				return d
			}
			slices.SortFunc(members, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
			n := 1 + rng.IntN(len(members))
			if got := r.Owners(name, n); !slices.Equal(got, members[:n]) || r.Owner(name) != members[0] {
				t.Fatalf("%q has owner %s and owners %v, want %v", name, r.Owner(name), got, members[:n])
			}
		}
	}
}

func TestMembersAreASortedPrivateSet(t *testing.T) {
	given := []string{"b", "a", "B", "b"}
	r := New(given, 4)
	if given[0] != "b" {
		t.Error("New reordered its argument")
	}
	clear(given)
	clear(r.Members())
	want := []string{"B", "a", "b"}
	if !slices.Equal(r.Members(), want) || !slices.Equal(r.points, New(want, 4).points) {
		t.Errorf("got a ring of %q, want that of %q", r.Members(), want)
	}
}

func TestLimits(t *testing.T) {
	if r := New(nil, 4); r.Owner("x") != "" || len(r.Owners("x", 3)) != 0 {
		t.Error("an empty ring has an owner")
	}
	for n, want := range map[int]int{-1: 0, 0: 0, 2: 2, math.MaxInt: 3} {
		if got := New(ids("%d", 3), 4).Owners("x", n); len(got) != want {
			t.Errorf("Owners(%d) = %v, want %d of them", n, got, want)
		}
	}
	for n, want := range map[int]int{-1: 1, 0: 1, math.MaxInt: MaxVirtualNodes} {
		if got := len(New([]string{"a"}, n).points); got != want {
			t.Errorf("%d virtual nodes gave %d points, want %d", n, got, want)
		}
	}
}

func TestAppendOwners(t *testing.T) {
	r := New(ids("%d", 3), 4)
	dst := append(make([]int, 0, 5), 0, 1)
	if n := testing.AllocsPerRun(10, func() { dst = r.AppendOwners(dst[:2], "x", 3) }); n != 0 {
		t.Errorf("%v allocations, want none", n)
	}
	if want := append([]int{0, 1}, r.AppendOwners(nil, "x", 3)...); !slices.Equal(dst, want) {
		t.Errorf("got %v, want %v", dst, want)
	}
}

// busiest returns the largest member's count of names over the mean.
func busiest(r *Ring, names []string) float64 {
	counts := make([]int, len(r.members))
	for _, name := range names {
		counts[r.points[r.search(name)].member()]++
	}
	return float64(slices.Max(counts)*len(counts)) / float64(len(names))
}

func TestBalance(t *testing.T) {
	names := make([]string, 1_000_000)
	for i := range names {
		names[i] = "k" + strconv.Itoa(i)
	}
	sets := [][]string{
		strings.Split("abcdefghijklmnop", ""),
		ids("app-%d", 16),
		randomIDs(rand.New(rand.NewPCG(2, 2)), 16),
	}
	for n := 3; n <= 16; n++ {
		members := sets[n%len(sets)][:n]
		if got := busiest(New(members, DefaultVirtualNodes), names); got > 1.10 {
			t.Errorf("one of %v owns %.3f times the mean", members, got)
		}
	}
}

func TestAChangeMovesOnlyThatMembersNames(t *testing.T) {
	names := ids("job/%d", 20_000)
	for _, n := range []int{2, 3, 5, 16} {
		members := ids("app-%d", n)
		changed := members[n/2]
		with := New(members, DefaultVirtualNodes)
		without := New(slices.Delete(members, n/2, n/2+1), DefaultVirtualNodes)
		moved := 0
		for _, name := range names {
			if a, b := with.Owner(name), without.Owner(name); a != b {
				moved++
				if a != changed {
					t.Fatalf("%q moved from %s to %s when %s left", name, a, b, changed)
				}
			}
		}
		if got := float64(moved*n) / float64(len(names)); got < 0.85 || got > 1.15 {
			t.Errorf("%.2f/%d of the names moved", got, n)
		}
	}
}

// BenchmarkBalance reports the worst balance of a million names over 3 to 16
// members, with four common naming schemes and ten random ones.
func BenchmarkBalance(b *testing.B) {
	names := ids("account/%d", 1_000_000)
	sets := [][]string{
		strings.Split("abcdefghijklmnop", ""),
		ids("app-%d", 16), ids("node%d", 16), ids("ip-10-0-1-%d.internal", 16),
	}
	rng := rand.New(rand.NewPCG(3, 3))
	for range 10 {
		sets = append(sets, randomIDs(rng, 16))
	}
	for _, virtualNodes := range []int{512, 1024, 2048, DefaultVirtualNodes} {
		b.Run(strconv.Itoa(virtualNodes), func(b *testing.B) {
			worst := 0.0
			for b.Loop() {
				for _, set := range sets {
					for n := 3; n <= 16; n++ {
						worst = max(worst, busiest(New(set[:n], virtualNodes), names))
					}
				}
			}
			b.ReportMetric(worst, "max/mean")
		})
	}
}

func BenchmarkNew(b *testing.B) {
	members := ids("app-%d", 5)
	for _, virtualNodes := range []int{4, DefaultVirtualNodes} {
		b.Run(strconv.Itoa(virtualNodes), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				New(members, virtualNodes)
			}
		})
	}
}

func BenchmarkAppendOwners(b *testing.B) {
	r, names := New(ids("app-%d", 5), DefaultVirtualNodes), ids("account/%d", 1<<14)
	var dst []int
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		dst = r.AppendOwners(dst[:0], names[i%len(names)], 3)
	}
}
