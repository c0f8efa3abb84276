// Command bench measures peerlock beside etcd, redsync and PostgreSQL, on Linux.
//
// It starts and stops every process itself, on loopback, prints Markdown tables
// and draws a chart. Progress goes to standard error.
//
//	go run . > report.md
//	go run . -systems lin -parts new64 -repeat 1 -profile /tmp/profiles
//	go tool pprof -top /tmp/profiles/new64-lin-*.prof
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type config struct {
	systems, parts      []string // empty for the usual ones
	duration, ttl       time.Duration
	repeat, repeatSlow  int
	scale               float64
	dir, chart, profile string
}

func main() {
	serveIfWorker()
	log.SetFlags(0)
	cfg, err := parseFlags(os.Args[1:])
	if err == nil {
		// SIGPIPE too, so that `| head` leaves nothing behind.
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		err = run(ctx, cfg, os.Stdout)
		stop()
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func parseFlags(args []string) (cfg config, err error) {
	var systemNames, partNames, groups []string
	for _, s := range systems {
		systemNames = append(systemNames, s.name)
	}
	for _, p := range parts {
		partNames, groups = append(partNames, p.name), append(groups, p.group)
	}
	partNames = append(partNames, slices.DeleteFunc(slices.Compact(groups), func(g string) bool { return g == "" })...)

	f := flag.NewFlagSet("bench", flag.ExitOnError)
	f.Func("systems", "a `list` from: "+strings.Join(systemNames, ", ")+" (default: each part's usual ones)", choose(&cfg.systems, systemNames))
	f.Func("parts", "a `list` of parts or their groups: "+strings.Join(partNames, ", ")+" (default: all)", choose(&cfg.parts, partNames))
	f.DurationVar(&cfg.duration, "duration", 750*time.Millisecond, "length of one measurement")
	f.DurationVar(&cfg.ttl, "ttl", 5*time.Second, "every system's lease; etcd rounds it up to seconds")
	f.IntVar(&cfg.repeat, "repeat", 3, "runs of the floor and the speed parts, interleaved; the median is reported")
	f.IntVar(&cfg.repeatSlow, "repeat-slow", 1, "the same for the other parts")
	f.Float64Var(&cfg.scale, "scale", 1, "factor for the numbers of names, goroutines, members and clients in the growth parts")
	f.StringVar(&cfg.dir, "dir", os.TempDir(), "where data goes; it should be a real disk")
	f.StringVar(&cfg.chart, "chart", "chart.svg", "`file` for the chart of the speed parts; empty for none")
	f.StringVar(&cfg.profile, "profile", "", "`directory` for a CPU profile of each member and caller in each measurement")
	_ = f.Parse(args) // it exits on an error
	switch {
	case f.NArg() > 0:
		err = fmt.Errorf("unexpected %q; separate names with commas, or quote the list", f.Arg(0))
	case cfg.duration <= 0 || cfg.ttl <= 0 || cfg.repeat <= 0 || cfg.repeatSlow <= 0 || cfg.scale <= 0:
		err = errors.New("-duration, -ttl, -repeat, -repeat-slow and -scale must be positive")
	}
	return cfg, err
}

// choose parses a list of names into dst.
func choose(dst *[]string, known []string) func(string) error {
	return func(list string) error {
		for name := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
			*dst = append(*dst, name)
		}
		return nil
	}
}

// A trial is one row of a table: one part, for one system, at one size.
type trial struct {
	part   *part
	system system
	size   int
	runs   []row
	err    error
}

func (t *trial) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s-%s-%d", t.part.name, t.system.name, t.size), "-0")
}

// plan lists the trials that cfg selects, and the peers that aren't installed.
func plan(cfg config) (trials results, missing []system) {
	for _, p := range parts {
		if len(cfg.parts) > 0 && !slices.Contains(cfg.parts, p.name) && !slices.Contains(cfg.parts, p.group) {
			continue
		}
		for _, s := range p.systems(cfg.systems) {
			if _, err := exec.LookPath(s.program); s.program != "" && err != nil {
				if !slices.ContainsFunc(missing, func(m system) bool { return m.program == s.program }) {
					missing = append(missing, s)
				}
				continue
			}
			for _, size := range p.scaledSizes(cfg.scale) {
				trials = append(trials, &trial{part: p, system: s, size: size})
			}
		}
	}
	return trials, missing
}

// run reports what it has measured even if some trials fail or ctx ends.
func run(ctx context.Context, cfg config, out io.Writer) error {
	trials, missing := plan(cfg)
	for _, s := range missing {
		fmt.Fprintf(out, "Skipped %s: `%s` is not on PATH. To get it: %s\n\n", s.name, s.program, s.install)
	}
	if len(trials) == 0 {
		return errors.New("none of those parts can run for those systems")
	}
	if cfg.profile != "" {
		if err := os.MkdirAll(cfg.profile, 0o755); err != nil {
			return err
		}
	}
	if err := printSetup(out, cfg, trials); err != nil {
		return err
	}

	// Each round visits every trial, so that a slow minute hits all systems alike.
	var errs []error
	for round := range max(cfg.repeat, cfg.repeatSlow) {
		for _, t := range trials {
			if ctx.Err() != nil || t.err != nil || round >= t.part.repeats(cfg) {
				continue
			}
			began := time.Now()
			switch r, err := runTrial(ctx, cfg, t); {
			case ctx.Err() != nil:
			case err != nil:
				t.runs, t.err = nil, err
				errs = append(errs, fmt.Errorf("%v: %w", t, err))
				log.Printf("%-36v failed", t)
			default:
				t.runs = append(t.runs, r)
				log.Printf("%-36v %5.1f s   %s: %s", t, time.Since(began).Seconds(), r[0].name, format(r[0].value))
			}
		}
	}

	printParts(out, trials)
	printTargets(out, cfg, trials)
	if svg := chart(trials); svg != "" && cfg.chart != "" {
		errs = append(errs, os.WriteFile(cfg.chart, []byte(svg), 0o644))
	}
	return errors.Join(append(errs, context.Cause(ctx))...)
}
