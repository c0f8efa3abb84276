package view

import (
	"cmp"
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
)

// Limits on a view's jobs. A slot's record holds two views, in base64, so at these limits
// the jobs take under a third of the 1 MiB that a registry must allow.
const (
	MaxJobs     = 1024
	MaxJobBytes = 64 << 10 // of all their names
)

// A Job is what the cluster remembers of a name of Once. Package once has the rules.
type Job struct {
	Name string
	Seq  int64 // the highest number that has succeeded, unless the job is reserved

	// Reserved is the session that keeps the name's place until a first run has succeeded.
	Reserved alg.Session

	// The last claim: its lock's token, and the view that granted it.
	Token   int64
	Claimed uint64
}

// SearchJobs returns where a name is in Jobs, or would be.
func (v *View) SearchJobs(name string) (at int, found bool) {
	return slices.BinarySearchFunc(v.Jobs, name, func(j Job, name string) int { return cmp.Compare(j.Name, name) })
}

// HasRoomFor reports whether one more job would keep within the limits.
func (v *View) HasRoomFor(name string) bool {
	return len(v.Jobs) < MaxJobs && v.jobBytes()+len(name) <= MaxJobBytes
}

func (v *View) jobBytes() (total int) {
	for i := range v.Jobs {
		total += len(v.Jobs[i].Name)
	}
	return total
}

func (v *View) validJobs() bool {
	for i := 1; i < len(v.Jobs); i++ {
		if v.Jobs[i-1].Name >= v.Jobs[i].Name {
			return false
		}
	}
	return len(v.Jobs) <= MaxJobs && v.jobBytes() <= MaxJobBytes
}
