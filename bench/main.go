// Command bench measures peerlock beside etcd, redsync and PostgreSQL, on Linux.
//
// It starts and stops every process itself, on loopback, prints Markdown tables
// and draws a chart. Progress goes to standard error.
//
//	go run . > report.md
//	go run . -systems lin -parts speed -against HEAD~10
//	go run . -systems lin -parts new64 -repeat 1 -profile /tmp/profiles
//	go tool pprof -top /tmp/profiles/new64-lin-*.prof
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

type config struct {
	systems, parts      []string // empty for the usual ones
	docs                []string
	duration, ttl       time.Duration
	repeat, repeatSlow  int
	scale               float64
	dir, chart, profile string
	against             string // a commit, or ""
}

func main() {
	testproc.Role(workerRole, serveWorker)
	log.SetFlags(0)
	cfg, err := parseFlags(os.Args[1:])
	if err == nil {
		// SIGPIPE too, so that `| head` leaves nothing behind.
		ctx, stop := signal.NotifyContext(context.Background(),
			os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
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
	f.Func("systems", "a `list` from: "+strings.Join(systemNames, ", ")+" (default: each part's usual ones)",
		choose(&cfg.systems, systemNames))
	f.Func("parts", "a `list` of parts or their groups: "+strings.Join(partNames, ", ")+" (default: all)",
		choose(&cfg.parts, partNames))
	f.DurationVar(&cfg.duration, "duration", 750*time.Millisecond, "length of one measurement")
	f.DurationVar(&cfg.ttl, "ttl", 5*time.Second, "every system's lease; etcd rounds it up to seconds")
	f.IntVar(&cfg.repeat, "repeat", 3,
		"runs of the floor, speed, calls and network parts, interleaved; the median is reported")
	f.IntVar(&cfg.repeatSlow, "repeat-slow", 1, "the same for the other parts")
	f.Float64Var(&cfg.scale, "scale", 1,
		"factor for the numbers of names, goroutines, members and clients in the growth parts")
	f.StringVar(&cfg.dir, "dir", os.TempDir(), "where data goes; it should be a real disk")
	f.StringVar(&cfg.chart, "chart", "chart.svg", "`file` for the chart of the speed parts; empty for none")
	addDoc := func(path string) error {
		cfg.docs = append(cfg.docs, path)
		return nil
	}
	f.Func("doc", "a Markdown `file` whose marked sections get the new figures; may be repeated", addDoc)
	f.StringVar(&cfg.against, "against", "", "a git `commit` whose peerlock runs beside this one, as more systems")
	f.StringVar(&cfg.profile, "profile", "",
		"`directory` for a CPU profile of each member and caller in each measurement")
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
