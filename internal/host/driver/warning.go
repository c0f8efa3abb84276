package driver

import (
	"cmp"
	"fmt"

	"github.com/peerlock/peerlock/internal/cluster/fleet"
)

// standingWarning says what is amiss with the node's registry or credentials, or returns "". It needs no step.
func (d *Driver) standingWarning() string {
	return cmp.Or(d.hosting.warning(), d.config.Credentials.Warning())
}

// ownWarning says, within a step, what will become this node's problem unless somebody acts. A member that
// a replica runs speaks for that replica.
func (d *Driver) ownWarning() string {
	if ofReplica := d.config.Warning; ofReplica != nil {
		return ofReplica()
	}
	return cmp.Or(d.standingWarning(), d.monitor.Warning())
}

// warning is the node's own, or else a member's. So a replica that never calls the registry hears that it fails.
func (d *Driver) warning() string {
	if own := d.ownWarning(); own != "" {
		return own
	}
	member, text := d.node.Warning()
	host, _ := fleet.HostAt(member.Addr)
	if id := cmp.Or(host.ID, member.ID); text != "" && id != d.config.ID {
		return fmt.Sprintf("%q says: %s", id, text)
	}
	return ""
}
