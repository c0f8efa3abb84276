package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/cluster/membership"
	"github.com/peerlock/peerlock/internal/host/config"
)

var errFleet = errors.New("under a registry the replicas choose the members by themselves; " +
	"start or stop a replica instead")

// Evict ends a node's lease.
func (d *Driver) Evict(ctx context.Context, id string) error {
	return d.admin(ctx, "evict", membership.AdminRequest{Kind: membership.Evict, ID: id})
}

// AddMember adds a member, or gives one a new address.
func (d *Driver) AddMember(ctx context.Context, id, addr string) error {
	addr, err := d.config.MemberAddr(addr)
	if err != nil {
		return fmt.Errorf("peerlock: can't add %q: %w", id, err)
	}
	return d.admin(ctx, "add", membership.AdminRequest{Kind: membership.Add, ID: id, Addr: addr})
}

// RemoveMember removes a member.
func (d *Driver) RemoveMember(ctx context.Context, id string) error {
	return d.admin(ctx, "remove", membership.AdminRequest{Kind: membership.Remove, ID: id})
}

func (d *Driver) admin(ctx context.Context, verb string, req membership.AdminRequest) error {
	req.ID = strings.TrimSpace(req.ID)
	if err := config.CheckID(req.ID); err != nil {
		return fmt.Errorf("peerlock: can't %s a node: %w", verb, err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	refusal, err := ask(ctx, d, func(done func(error)) func() {
		if req.Kind != membership.Evict && d.node.Fleet().Used() {
			done(errFleet)
			return func() {}
		}
		return d.node.Admin(req, done)
	})
	if refusal != nil {
		return fmt.Errorf("peerlock: can't %s %q: %w", verb, req.ID, refusal)
	}
	return err
}
