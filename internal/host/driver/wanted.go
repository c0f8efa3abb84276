package driver

// Wanted returns a channel that is closed once another call waits for the hold. Only the first
// call takes a step, so polling it holds up no heartbeat.
func (h *Hold) Wanted() <-chan struct{} {
	if h.wanted.Load() == nil {
		wanted := make(chan struct{})
		h.driver.callStep(false, func() {
			if h.wanted.Load() == nil {
				defer h.wanted.Store(&wanted) // last, so that a rival call finds it closed if this one does
				h.driver.node.Service.OnWanted(&h.call, func() { close(wanted) })
			}
		})
	}
	return *h.wanted.Load()
}
