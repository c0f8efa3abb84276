package driver

import (
	"context"
	"fmt"

	"github.com/peerlock/peerlock/internal/base/errs"
	"github.com/peerlock/peerlock/internal/service"
)

// A Kind is a name space.
type Kind = service.Kind

// Locks, roles and semaphores each have names of their own.
const (
	Plain     = service.Plain
	Role      = service.Role
	Semaphore = service.Semaphore
)

// A Request says what a call wants.
type Request struct {
	Name        string
	Kind        Kind
	Shared, Try bool

	More         []string // further names, to be held together with Name
	Size, Weight int      // of a semaphore
}

func (r *Request) check() error {
	switch {
	case len(r.More) >= service.MaxParts:
		return fmt.Errorf("peerlock: LockAll was given %d names, and takes at most %d", 1+len(r.More), service.MaxParts)
	case r.Kind != Semaphore:
	case r.Size < 1 || r.Size > service.MaxParts:
		return fmt.Errorf("peerlock: the semaphore %q has the size %d, and must have 1 to %d", r.Name, r.Size,
			service.MaxParts)
	case r.Weight < 1 || r.Weight > r.Size:
		return fmt.Errorf("peerlock: the weight is %d, and must be 1 to the size of the semaphore %q, which is %d",
			r.Weight, r.Name, r.Size)
	}
	for _, name := range r.More {
		if err := checkName(name); err != nil {
			return err
		}
	}
	return checkName(r.Name)
}

func (r *Request) call(label string, caller service.Caller) service.Call {
	c := service.Call{Name: r.Name, Label: label, Kind: r.Kind, Shared: r.Shared, Try: r.Try, Caller: caller}
	if r.Kind == Semaphore {
		c.Parts = service.Permits(r.Size, r.Weight)
	} else if len(r.More) > 0 {
		c.Parts = service.All(append([]string{r.Name}, r.More...))
	}
	return c
}

func checkName(name string) error {
	if name == "" || len(name) > service.MaxName {
		return fmt.Errorf("%w: it has %d bytes, and must have 1 to %d", errs.ErrInvalidName, len(name), service.MaxName)
	}
	return nil
}

type labelKey struct{}

// WithLabel returns a context whose calls have that label.
func WithLabel(ctx context.Context, label string) context.Context {
	return context.WithValue(ctx, labelKey{}, label)
}

func labelOf(ctx context.Context) string {
	label, _ := ctx.Value(labelKey{}).(string)
	return label
}

func checkLabel(label string) error {
	if len(label) > service.MaxLabel {
		return fmt.Errorf("peerlock: the label has %d bytes, and may have at most %d", len(label), service.MaxLabel)
	}
	return nil
}
