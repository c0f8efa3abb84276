// Trace draws a run of a lock algorithm or an election as a sequence diagram, for
// the terminal or for Mermaid.
//
//	go run ./examples/trace
//	go run ./examples/trace -algorithm ricart-agrawala -together
//	go run ./examples/trace -election chang-roberts -nodes 6 -mermaid
//
// It runs the state machines that ship on a simulated network, and draws the
// messages that they send. So every run draws the same picture.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/peerlock/peerlock"
)

// The fewest members that survive a crash, and the most that fit the terminal.
const minNodes, maxNodes = 3, 9

// A plan is what to draw.
type plan struct {
	algorithm *peerlock.Algorithm
	election  *peerlock.Election
	nodes     int // 0 for the default
	mermaid   bool
	contest
}

func main() {
	p, err := parse(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	picture, err := p.draw()
	if err != nil {
		fmt.Fprintln(os.Stderr, "trace:", err)
		os.Exit(1)
	}
	fmt.Print(picture)
	if len(os.Args) == 1 {
		fmt.Println("\nFor the other algorithms, the elections and Mermaid, add -h.")
	}
}

// parse explains any mistake to stderr.
func parse(args []string, stderr io.Writer) (plan, error) {
	var p plan
	flags := flag.NewFlagSet("trace", flag.ContinueOnError)
	flags.SetOutput(stderr)
	const algorithmUsage = "draw this `name`: lin (default), centralized, ricart-agrawala, token-ring"
	flags.Func("algorithm", algorithmUsage, func(s string) error {
		p.algorithm = new(peerlock.Algorithm)
		return p.algorithm.UnmarshalText([]byte(s))
	})
	flags.Func("election", "draw this `name`: bully, ring, ring-max, chang-roberts", func(s string) error {
		p.election = new(peerlock.Election)
		return p.election.UnmarshalText([]byte(s))
	})
	flags.IntVar(&p.nodes, "nodes", 0, "the `number` of members, from 3 to 9 (default 3, or 4 for an election)")
	flags.BoolVar(&p.together, "together", false, "both callers ask at the same moment")
	flags.BoolVar(&p.shared, "shared", false, "the first caller is a reader")
	flags.BoolVar(&p.mermaid, "mermaid", false, "write Mermaid, for Markdown")
	err := flags.Parse(args)
	switch {
	case err != nil:
		return p, err
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected %q; put -algorithm or -election before a name", flags.Arg(0))
	case p.nodes != 0 && (p.nodes < minNodes || p.nodes > maxNodes):
		err = fmt.Errorf("-nodes must be from %d to %d", minNodes, maxNodes)
	case p.algorithm == nil && p.election != nil && p.contest != contest{}:
		err = errors.New("-together and -shared are for locks; add -algorithm, or leave them out")
	case p.algorithm == nil && p.election == nil:
		p.algorithm = new(peerlock.Algorithm)
	}
	if err != nil {
		fmt.Fprintln(stderr, err)
	}
	return p, err
}

func (p plan) draw() (string, error) {
	var recordings []*recording
	if p.algorithm != nil {
		recordings = append(recordings, recordLock(*p.algorithm, cmp.Or(p.nodes, 3), p.contest))
	}
	if p.election != nil {
		recordings = append(recordings, recordElection(*p.election, cmp.Or(p.nodes, 4)))
	}
	var pictures []string
	for _, r := range recordings {
		if err := r.world.Err(); err != nil {
			return "", err
		}
		if p.mermaid {
			pictures = append(pictures, r.mermaid())
		} else {
			pictures = append(pictures, r.terminal())
		}
	}
	return strings.Join(pictures, "\n"), nil
}
