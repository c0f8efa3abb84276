package view

import (
	"cmp"
	"fmt"
)

// Settings are what all nodes must agree on. They are fixed at founding. In a
// node's own settings, a zero field means "whatever the cluster uses".
type Settings struct {
	Algorithm, Election    string
	Replicas, VirtualNodes int
}

// Merge fills in the zero fields of s from theirs, or names one that differs.
func (s Settings) Merge(theirs Settings) (Settings, error) {
	err := cmp.Or(
		merge("algorithm (WithAlgorithm)", &s.Algorithm, theirs.Algorithm),
		merge("election (WithElection)", &s.Election, theirs.Election),
		merge("number of replicas (WithReplicas)", &s.Replicas, theirs.Replicas),
		merge("number of virtual nodes (WithVirtualNodes)", &s.VirtualNodes, theirs.VirtualNodes),
	)
	return s, err
}

// Or fills in the zero fields of s from defaults.
func (s Settings) Or(defaults Settings) Settings {
	s, _ = s.Merge(defaults) // a field that differs is kept
	return s
}

func merge[T int | string](what string, ours *T, theirs T) error {
	var unset T
	if *ours == unset {
		*ours = theirs
	} else if theirs != unset && theirs != *ours {
		return fmt.Errorf("the %s differs: %#v here, %#v there", what, *ours, theirs)
	}
	return nil
}

func (s Settings) complete() bool {
	return s.Algorithm != "" && s.Election != "" && s.Replicas > 0 && s.VirtualNodes > 0
}
