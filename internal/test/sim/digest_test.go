package sim

import (
	"crypto/sha256"
	"flag"
	"testing"
)

var digest = flag.Bool("digest", false, "print one hash of the seeds' traces")

// A change that leaves the digest as it was has moved code, and changed nothing that the simulator can see.
func TestDigest(t *testing.T) {
	if !*digest {
		t.Skip("give -digest to hash the traces of the seeds")
	}
	hash := sha256.New()
	for i := range *seeds {
		if err := Explore(*first+i, hash).Err(); err != nil {
			t.Errorf("seed %d: %v", *first+i, err)
		}
	}
	t.Logf("digest of %d seeds from %d: %x", *seeds, *first, hash.Sum(nil)[:8])
}
