package view

import "time"

// A Client is a session that is no member's, as operators see it.
type Client struct {
	ID      string
	TTL     time.Duration
	Replica bool
}

// Clients lists the clients that the view has, in the order of their sessions.
func (v *View) Clients() (clients []Client) {
	for i := range v.Sessions {
		if s := &v.Sessions[i]; s.Store == 0 {
			clients = append(clients, Client{s.Node, s.TTL, s.Status.Replica})
		}
	}
	return clients
}
