// Compare prints what each lock algorithm and election costs in messages, beside
// the textbook's formulas, and how evenly the hash ring spreads names.
//
//	go run ./examples/compare
//	go run ./examples/compare -algorithm token-ring -nodes 4,16
//	go run ./examples/compare -election bully
//
// It runs the state machines that ship on a simulated network, and counts what
// they put on it. So every run prints the same figures.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/peerlock/peerlock"
)

// maxNodes keeps a run to seconds.
const maxNodes = 25

// A plan is what to measure.
type plan struct {
	algorithms []peerlock.Algorithm
	elections  []peerlock.Election
	hashRing   bool
	sizes      []int
}

func main() {
	p, err := parse(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	tables, err := p.measure()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
	fmt.Print(report(tables))
}

// parse explains any mistake to stderr.
func parse(args []string, stderr io.Writer) (plan, error) {
	p := plan{sizes: []int{3, 5, 9}}
	flags := flag.NewFlagSet("compare", flag.ContinueOnError)
	flags.SetOutput(stderr)
	const algorithmUsage = "measure this `name`: lin, centralized, ricart-agrawala or token-ring"
	flags.Func("algorithm", algorithmUsage, func(s string) error {
		p.algorithms = append(p.algorithms, 0)
		return p.algorithms[len(p.algorithms)-1].UnmarshalText([]byte(s))
	})
	flags.Func("election", "measure this `name`: bully, ring, ring-max or chang-roberts", func(s string) error {
		p.elections = append(p.elections, 0)
		return p.elections[len(p.elections)-1].UnmarshalText([]byte(s))
	})
	flags.BoolVar(&p.hashRing, "hash", false, "measure the hash ring")
	flags.Func("nodes", "the cluster `sizes`, with commas (default 3,5,9)", func(s string) (err error) {
		p.sizes, err = parseSizes(s)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return p, err
	}
	if flags.NArg() > 0 {
		err := fmt.Errorf("unexpected %q; put -algorithm or -election before a name", flags.Arg(0))
		fmt.Fprintln(stderr, err)
		return p, err
	}
	if p.algorithms == nil && p.elections == nil && !p.hashRing {
		p.algorithms = []peerlock.Algorithm{
			peerlock.Lin, peerlock.Centralized, peerlock.RicartAgrawala, peerlock.TokenRing,
		}
		p.elections = []peerlock.Election{peerlock.Bully, peerlock.Ring, peerlock.RingMax, peerlock.ChangRoberts}
		p.hashRing = true
	}
	return p, nil
}

func parseSizes(list string) (sizes []int, err error) {
	errSize := fmt.Errorf("give numbers from 2 to %d, such as 3,5,9", maxNodes)
	for field := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		n, err := strconv.Atoi(field)
		if err != nil || n < 2 || n > maxNodes {
			return nil, errSize
		}
		sizes = append(sizes, n)
	}
	if sizes == nil {
		return nil, errSize
	}
	return sizes, nil
}

func (p plan) measure() (tables []table, err error) {
	if p.algorithms != nil {
		if tables, err = lockTables(p.algorithms, p.sizes); err != nil {
			return nil, err
		}
	}
	if p.elections != nil {
		t, err := electionTable(p.elections, p.sizes)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	if p.hashRing {
		tables = append(tables, spreadTable(p.sizes), movesTable(p.sizes))
	}
	return tables, nil
}
