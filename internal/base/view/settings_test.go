package view

import (
	"strings"
	"testing"
)

var fullSettings = Settings{Algorithm: "lin", Election: "bully", Replicas: 3, VirtualNodes: 8}

func TestMergeFillsInWhatIsUnset(t *testing.T) {
	for _, pair := range [][2]Settings{
		{{}, fullSettings}, {fullSettings, {}}, {fullSettings, fullSettings},
		{{Algorithm: "lin", Replicas: 3}, {Election: "bully", VirtualNodes: 8}},
	} {
		if got, err := pair[0].Merge(pair[1]); got != fullSettings || err != nil {
			t.Errorf("%+v merge to %+v, %v", pair, got, err)
		}
	}
}

func TestMergeNamesTheOptionThatDiffers(t *testing.T) {
	for want, theirs := range map[string]Settings{
		`(WithAlgorithm) differs: "lin" here, "\x1b" there`:  {Algorithm: "\x1b"},
		`(WithElection) differs: "bully" here, "ring" there`: {Election: "ring"},
		`(WithReplicas) differs: 3 here, 5 there`:            {Replicas: 5},
		`(WithVirtualNodes) differs: 8 here, 9 there`:        {VirtualNodes: 9},
	} {
		if _, err := fullSettings.Merge(theirs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
