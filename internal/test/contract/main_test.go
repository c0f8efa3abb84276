package contract

import (
	"testing"

	. "github.com/peerlock/peerlock/internal/test/testcluster"
)

func TestMain(m *testing.M) { Main(m) }
