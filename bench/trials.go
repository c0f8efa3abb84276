package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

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
	for _, path := range cfg.docs { // so that a wrong one shows before the long wait
		if err := updateDoc(path, sections("", nil)); err != nil {
			return err
		}
	}
	current := trials
	if cfg.against != "" {
		earlier, err := buildCommit(ctx, cfg.against, cfg.dir)
		if err != nil {
			return fmt.Errorf("-against %s: %w", cfg.against, err)
		}
		defer os.RemoveAll(earlier.dir)
		trials = earlier.beside(trials)
	}
	setup, err := describeSetup(cfg, trials)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "### Set-up\n\n%s\n", setup)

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
	printComparison(out, cfg.against, trials)
	printTargets(out, cfg, current)
	if svg := chart(current); svg != "" && cfg.chart != "" {
		errs = append(errs, os.WriteFile(cfg.chart, []byte(svg), 0o644))
	}
	for _, path := range cfg.docs {
		errs = append(errs, updateDoc(path, sections(setup, current)))
	}
	return errors.Join(append(errs, context.Cause(ctx))...)
}
