package view

import (
	"testing"

	"github.com/peerlock/peerlock/internal/test/codectest"
)

type reflected View

func FuzzTheGeneratedCoder(f *testing.F) { codectest.Check[View, reflected](f) }
