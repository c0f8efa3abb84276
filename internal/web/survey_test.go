package web

import (
	"slices"
	"testing"

	"github.com/peerlock/peerlock"
)

func TestANameThatChangedHandsShowsOnlyItsLatestHolders(t *testing.T) {
	writer := func(token int64) peerlock.Holder { return peerlock.Holder{Token: token} }
	reader := func(token int64) peerlock.Holder { return peerlock.Holder{Token: token, Shared: true} }
	for name, c := range map[string]struct{ heard, want []peerlock.Holder }{
		"two writers":        {[]peerlock.Holder{writer(1), writer(2)}, []peerlock.Holder{writer(2)}},
		"two readers":        {[]peerlock.Holder{reader(1), reader(2)}, []peerlock.Holder{reader(1), reader(2)}},
		"a writer came":      {[]peerlock.Holder{reader(1), writer(2)}, []peerlock.Holder{writer(2)}},
		"and went meanwhile": {[]peerlock.Holder{reader(1), writer(2), reader(3)}, []peerlock.Holder{reader(3)}},
	} {
		s := newSurvey(answers{holders: c.heard})
		if got := s.locks[0].holders; !slices.Equal(got, c.want) || s.held != len(c.want) {
			t.Errorf("%s: got %v, and %d held", name, got, s.held)
		}
	}
}
