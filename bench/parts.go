package main

import (
	"slices"
	"strings"
)

// A part is one table of the report.
type part struct {
	name, group   string
	title, method string
	run           func(c *cluster, size int) row

	can   func(system) bool // nil for the floor, which has systems of its own
	usual string            // the systems of a full run, or "" for all that can

	unit  string // of the sizes
	sizes []int
	least int // the smallest size that works, whatever the scale
}

const (
	speedSystems = "lin centralized ricart-agrawala token-ring lin/client lin/tls lin/registry " +
		"etcd redsync redsync/wait-all postgres"
	failureSystems = "lin centralized ricart-agrawala token-ring lin/client etcd redsync postgres"
)

var parts = []*part{
	{
		name: "floor", title: "The floor", run: floor,
		method: "A 64-byte TCP round trip between two processes, " +
			"and a bbolt commit of one key while three processes commit, each to its own file.",
	},
	{
		name: "new", group: "speed", title: "One caller, a new name each time",
		run: newNames, can: anySystem, usual: speedSystems,
		method: "A pair is a lock and an unlock, and names are random. Waits are those of the lock call. " +
			"peerlock's `Unlock` doesn't wait for an answer and the peers' do, " +
			"which counts in pairs/s but not in the waits. CPU is that of all processes, servers included. " +
			"Allocations leave out the peers' servers, and include one for the name. " +
			"Syncs and messages are summed over all nodes. As they are set up, " +
			"Redis and PostgreSQL write nothing for a lock.",
	},
	{
		name: "same", group: "speed", title: "One caller, one name",
		run: oneName, can: anySystem, usual: speedSystems,
		method: "The name hashes to a member other than the caller's.",
	},
	{
		name: "new64", group: "speed", title: "64 callers, new names",
		run: manyCallers, can: anySystem, usual: speedSystems,
		method: "The callers are spread over three processes.",
	},
	{
		name: "hot", group: "speed", title: "One hot name, three processes",
		run: hotName, can: anySystem, usual: speedSystems,
		method: "A handoff is a change of owner. Fairness is Jain's index of the processes' turns. " +
			"Every hold is checked, in shared memory, for a second holder and for a token that didn't rise. " +
			"etcd's figure is more likely that of its watch loop than of Raft.",
	},
	{
		name: "lockall", group: "calls", title: "LockAll of two new names",
		run: calls(callLockAll, 1, ""), can: isPeerlock, usual: "lin",
		method: "One caller.",
	},
	{
		name: "rlock", group: "calls", title: "RLock, three readers",
		run: calls(callRLock, 3, "name"), can: isPeerlock, usual: "lin",
		method: "Three processes share one name.",
	},
	{
		name: "permit", group: "calls", title: "An idle semaphore",
		run: calls(callAcquire, 1, "name"), can: isPeerlock, usual: "lin",
		unit: "permits", sizes: []int{10, 1000}, least: 2,
		method: "One caller takes one permit.",
	},
	{
		name: "last-permit", group: "calls", title: "A contended semaphore",
		run: lastPermit, can: isPeerlock, usual: "lin",
		unit: "permits", sizes: []int{10, 1000, 10_000}, least: 2,
		method: "All permits but one are held, and three processes want the last. " +
			"Holds are checked as for the hot name.",
	},
	{
		name: "job", group: "calls", title: "Once with a new number",
		run: calls(callOnce, 1, "name"), can: isPeerlock, usual: "lin",
		method: "One caller, and one name. The wait lasts until the run has been recorded.",
	},
	{
		name: "role", group: "calls", title: "A role's hand-over",
		run: calls(callLead, 3, "name"), can: isPeerlock, usual: "lin",
		method: "Three processes stand for one role, and each steps down at once. " +
			"Terms are checked as for the hot name.",
	},
	{
		name: "far-lockall", group: "calls", title: "LockAll over a network",
		run: farLockAll, can: isPeerlock, usual: "lin",
		unit: "names", sizes: []int{100, 10_000}, least: 2,
		method: "One caller takes that many new names at once. A round trip takes 1 ms longer.",
	},
	{
		name: "far-permit", group: "calls", title: "The last permit over a network",
		run: farLastPermit, can: isPeerlock, usual: "lin",
		unit: "permits", sizes: []int{10, 1000, 10_000}, least: 2,
		method: "One process holds all permits but one, and a caller in another takes that. " +
			"A round trip takes 1 ms longer.",
	},
	{
		name: "far-permits", group: "calls", title: "64 callers on a semaphore over a network",
		run: farPermits, can: isPeerlock, usual: "lin",
		method: "The callers are in one process, and there is room for all. A round trip takes 1 ms longer.",
	},
	{
		name: "holders", group: "calls", title: "Holders",
		run: listHolders, can: isPeerlock, usual: "lin",
		unit: "locks", sizes: []int{100_000}, least: 3,
		method: "Three processes hold the locks between them, and a caller in one of them lists all.",
	},
	{
		name: "network", title: "New names over a network",
		run: overNetwork, can: anySystem,
		usual: "lin centralized lin/client etcd redsync postgres",
		method: "One caller locks new names. Every connection goes through a proxy that adds 1 ms to a round trip, " +
			"and the unit is what a bare echo then takes. Each of peerlock's syncs takes 2 ms longer; etcd's don't.",
	},
	{
		name: "stall", group: "failure", title: "A coordinator is killed",
		run: killCoordinator, usual: failureSystems,
		can: func(s system) bool { return s.kind != "postgres" && !s.registry },
		method: "One caller locks new names while a server gets SIGKILL, and for 1.3 TTL after. " +
			"The stall is its longest pair. The victim is the leader, where there is one. " +
			"etcd's client is on a follower and retries every 100 ms. PostgreSQL has no failover.",
	},
	{
		name: "holder", group: "failure", title: "A holder is killed",
		run: killHolder, can: anySystem, usual: failureSystems,
		method: "The time from SIGKILL, just after the holder has locked, " +
			"until a waiter in another process has the lock.",
	},
	{
		name: "held", group: "growth", title: "Many held names",
		run: heldNames, can: hasMembers, usual: "lin centralized",
		unit: "held names", sizes: []int{10_000, 1_000_000}, least: 3,
		method: "Three processes hold the names between them while 64 callers lock new ones. Memory is live heap, " +
			"in the node that grew most.",
	},
	{
		name: "upheaval", group: "growth", title: "A member is killed amid many held names",
		run: upheaval, can: hasMembers,
		usual: "lin centralized", unit: "names", sizes: []int{1_000_000}, least: 3,
		method: "Three members hold the names between them. One gets SIGKILL, " +
			"and a caller in another locks new names for two TTLs. Locks lost are the survivors'.",
	},
	{
		name: "waiters", group: "growth", title: "Many waiting goroutines",
		run: waiters, can: hasMembers, usual: "lin centralized",
		unit: "waiters", sizes: []int{100, 10_000}, least: 3,
		method: "The goroutines, in three processes, all want one name. Holds are checked as for the hot name.",
	},
	{
		name: "once", group: "growth", title: "Names used once",
		run: usedOnce, can: hasMembers, usual: "lin",
		unit: "names", sizes: []int{1_000_000}, least: 3,
		method: "The largest member at rest, after a TTL of the same load and again after the names. " +
			"A bbolt file reuses its pages but never shrinks.",
	},
	{
		name: "idle", group: "growth", title: "Idle",
		run: idle, can: hasMembers, usual: "lin centralized",
		method: "The busiest member's CPU, and the mean traffic sent by a member.",
	},
	{
		name: "members", group: "growth", title: "More members",
		run: moreMembers, can: hasMembers,
		usual: "lin/client centralized/client ricart-agrawala token-ring",
		unit:  "members", sizes: []int{3, 15}, least: 3,
		method: "One caller locks new names. A client shows the whole count: a member sends no message to itself, " +
			"which hides a share that shrinks as the cluster grows.",
	},
	{
		name: "overload", group: "growth", title: "Overload",
		run: overload, can: hasMembers, usual: "lin centralized lin/client",
		unit: "goroutines", sizes: []int{30_000}, least: 3,
		method: "The goroutines lock new names for 1.5 TTL, " +
			"while each of their three processes holds one lock throughout.",
	},
	{
		name: "clients", title: "Five members, many clients",
		run: manyClients, usual: "lin/client",
		can: func(s system) bool { return s.client }, unit: "clients", sizes: []int{50, 200}, least: 2,
		method: "Each client is a process. Traffic counts both directions, and memory is live heap, " +
			"both beyond what there was before the clients joined. " +
			"The clients then lock 200 new names a second between them: in calm, " +
			"and for 1.3 TTL while ten a second join, leave or die holding a lock.",
	},
}

func anySystem(system) bool { return true }

func isPeerlock(s system) bool { return s.kind == "peerlock" }

func hasMembers(s system) bool { return isPeerlock(s) && !s.registry }

// systems returns those of the chosen systems that the part can run for.
func (p *part) systems(chosen []string) []system {
	if p.can == nil {
		return floors
	}
	if len(chosen) == 0 {
		chosen = strings.Fields(p.usual)
	}
	return slices.DeleteFunc(slices.Clone(systems), func(s system) bool {
		return !p.can(s) || len(chosen) > 0 && !slices.Contains(chosen, s.name)
	})
}

func (p *part) scaledSizes(scale float64) (sizes []int) {
	if p.sizes == nil {
		return []int{0}
	}
	for _, size := range p.sizes {
		sizes = append(sizes, max(p.least, int(float64(size)*scale)))
	}
	return slices.Compact(sizes)
}

func (p *part) repeats(cfg config) int {
	if p.can == nil || p.group == "speed" || p.group == "calls" || p.name == "network" {
		return cfg.repeat
	}
	return cfg.repeatSlow
}
