package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// describeSetup lists the machine, the versions and the method.
func describeSetup(cfg config, trials results) (string, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, cpuErr := fs.CPUInfo()
	mem, memErr := fs.Meminfo()
	busy, loadErr := fs.LoadAvg()
	kernel, kernelErr := os.ReadFile("/proc/sys/kernel/osrelease")
	disk, diskErr := exec.Command("df", "--output=fstype", filepath.Clean(cfg.dir)).CombinedOutput()
	if diskErr != nil {
		return "", fmt.Errorf("-dir: %w: %s", diskErr, disk)
	}
	if err := errors.Join(cpuErr, memErr, loadErr, kernelErr); err != nil {
		return "", err
	}

	versions := []string{runtime.Version()}
	if commit, err := exec.Command("git", "describe", "--always", "--dirty").Output(); err == nil {
		versions = append(versions, "peerlock "+strings.TrimSpace(string(commit)))
	}
	var programs []string
	for _, t := range trials {
		if p := t.system.program; p != "" && !slices.Contains(programs, p) {
			text, err := exec.Command(p, "--version").Output()
			if err != nil {
				return "", fmt.Errorf("%s --version: %w", p, err)
			}
			version := regexp.MustCompile(`\d+(\.\d+)+`).Find(text)
			programs, versions = append(programs, p), append(versions, p+" "+string(version))
		}
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		libraries := regexp.MustCompile(`bbolt|etcd/client/v3|redsync/v4|go-redis/v9|pgx/v5`)
		for _, dep := range info.Deps {
			if name := libraries.FindString(dep.Path); name != "" {
				versions = append(versions, name+" "+dep.Version)
			}
		}
	}

	machine := fmt.Sprintf("%d cores of %s, %.0f GiB, Linux %s, data on %s", runtime.NumCPU(), cpus[0].ModelName,
		float64(*mem.MemTotal)/(1<<20), strings.TrimSpace(string(kernel)), strings.Fields(string(disk))[1])
	return fmt.Sprintf(`- Machine: %s. The load average at the start was %.2f.
- Versions: %s.
- Every run starts new processes on loopback, warms up and measures for %v, with a TTL of %v.
  Figures are medians of interleaved runs: %d for speed, the calls and the network, %d for the rest.
- peerlock has three members with bbolt files and default options. Callers are inside the members, except under
  "/client". "/registry" is three replicas on registry.Dir. It and "/tls" have a secret; nothing else is encrypted.
- etcd has three nodes with default options, and its callers use concurrency.Mutex on the leader.
- redsync has three Redis servers with no persistence, retries after 1 ms and is fail-fast, except under "/wait-all".
- PostgreSQL is one server, not replicated, with advisory locks, prepared statements and a connection for each caller.
`, machine, busy.Load1, strings.Join(versions, ", "), cfg.duration, cfg.ttl, cfg.repeat, cfg.repeatSlow), nil
}
