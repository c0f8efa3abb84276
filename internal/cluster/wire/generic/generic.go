// Package generic is the part of the schema that has generic types. The generator of package
// wire's coder can't name those, and leaves only other packages' structs to reflection.
package generic

import (
	"github.com/peerlock/peerlock/internal/service/deadlock"
	"github.com/peerlock/peerlock/internal/service/roles"
)

// A Directory is the body of a message of that kind. One field is set.
type Directory struct {
	Roles *roles.Message
	Waits *deadlock.Message
}
