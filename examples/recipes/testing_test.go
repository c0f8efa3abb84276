package recipes_test

import (
	"context"
	"errors"
	"testing"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/peerlocktest"
)

// sendInvoices stands for your code. It must send nothing more once its lock is lost.
func sendInvoices(ctx context.Context, node *peerlock.Node, send func()) error {
	return node.Do(ctx, "invoices", func(ctx context.Context, _ int64) error {
		for range 3 {
			if err := ctx.Err(); err != nil {
				return err
			}
			send()
		}
		return nil
	})
}

func TestYourCodeWithNoCluster(t *testing.T) {
	node, err := peerlock.New(peerlock.InProcess())
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()

	sent := 0
	if err := sendInvoices(t.Context(), node, func() { sent++ }); err != nil || sent != 3 {
		t.Errorf("it sent %d, with the error %v", sent, err)
	}
}

func TestYourCodeLosesItsLock(t *testing.T) {
	cluster := peerlocktest.NewCluster(t, 1)

	sent := 0
	err := sendInvoices(t.Context(), cluster.Node(0), func() {
		sent++
		cluster.Lose("invoices")
	})
	if !errors.Is(err, peerlock.ErrLost) || sent != 1 {
		t.Errorf("it sent %d, with the error %v", sent, err)
	}
}

func TestYourCodeInALongOutageOfTheRegistry(t *testing.T) {
	fleet := peerlocktest.NewFleet(t, 3)

	if err := sendInvoices(t.Context(), fleet.Node(0), fleet.LoseRegistry); !errors.Is(err, peerlock.ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
	fleet.Heal()
	if err := sendInvoices(t.Context(), fleet.Node(1), func() {}); err != nil {
		t.Errorf("after the outage: %v", err)
	}
}
