package peerlocktest_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/peerlocktest"
)

func TestLockLostInMidWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := peerlocktest.NewCluster(t, 3)
		err := cluster.Node(0).Do(t.Context(), "invoice/42", func(ctx context.Context, _ int64) error {
			cluster.Isolate(0)
			<-ctx.Done() // your work, which must stop here
			return ctx.Err()
		})
		if !errors.Is(err, peerlock.ErrLost) {
			t.Fatalf("got %v, want ErrLost", err)
		}
	})
}

func TestPackageDocShowsTheTestAbove(t *testing.T) {
	doc, docErr := os.ReadFile("cluster.go")
	self, selfErr := os.ReadFile("doc_test.go")
	if err := errors.Join(docErr, selfErr); err != nil {
		t.Fatal(err)
	}
	test := regexp.MustCompile(`(?ms)^func TestLockLostInMidWork.*?^}`).FindString(string(self))
	if test == "" || !strings.Contains(string(doc), strings.ReplaceAll(test, "\n", "\n//\t")) {
		t.Errorf("the package doc does not show this:\n%s", test)
	}
}
