//go:build unix && !linux

package supervise

// adoptOrphans has nothing to do where the first process always reaps them.
func adoptOrphans() error { return nil }

// tether has no way to choose the signal here, so the group survives if the keeper
// and the supervisor are killed together.
func tether(int) (untether func(), err error) { return func() {}, nil }

// processes has no list to read here, so only the group can be killed.
func processes() []process { return nil }

// children need not be known where there is no list of processes to pick from.
func children() []int { return nil }
