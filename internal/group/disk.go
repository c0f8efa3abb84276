package group

// A diskWatch tells the cluster whether this member can store. One that can't is
// left off Lin's ring if it can be spared, and does not count as a live majority.
type diskWatch struct {
	commitAt Time
	slow     bool // the last commit took a TTL, or failed
}

// Committing reports that a commit has begun.
func (g *Group) Committing() { g.commitAt = g.now }

// Committed reports that it is on disk.
func (g *Group) Committed() {
	g.journal.Done()
	if g.slow = g.now-g.commitAt >= g.cfg.TTL; g.slow {
		g.storeView() // only a quick commit shows that the disk has recovered
	}
	g.sendStored()
}

// DiskFailed reports that it has failed, and so that none will follow.
func (g *Group) DiskFailed() {
	g.slow = true
	g.watchDisk()
}

func (g *Group) watchDisk() {
	if stuck := g.slow || g.journal.Busy() && g.now-g.commitAt >= g.cfg.TTL; stuck != g.stance.Diskless {
		g.stance.Diskless = stuck
		g.restate()
	}
}
