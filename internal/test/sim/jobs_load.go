package sim

// alwaysJobs gives every exploration jobs of both kinds, for a sweep that is about them.
var alwaysJobs bool

// A jobLoad is an exploration's workload of jobs, and its demands on them.
type jobLoad struct{ *exploration }

// employ gives a node the callers of jobs that the exploration has drawn.
func (x jobLoad) employ(n *Node) {
	x.jobs, x.scheduled = x.jobs || alwaysJobs, x.scheduled || alwaysJobs
	if x.jobs {
		x.runJobs(n)
	}
	if x.scheduled {
		x.repeat(n, x.periodic(), func() bool { return x.busy })
	}
}

// runJobs has a node call Once and Forget, on names that others lock too. The numbers follow
// the time, so that callers often ask for the same.
func (x jobLoad) runJobs(n *Node) {
	var j *Job
	var look func()
	look = func() {
		if !x.busy || n.proc == nil && n.replica != nil {
			return
		}
		if n.proc != nil && (j == nil || j.Over) {
			j = x.drawJob(n)
		}
		x.After(x.TTL/8+x.upTo(x.think), look)
	}
	x.After(x.upTo(2*x.think), look)
}

func (x jobLoad) drawJob(n *Node) (j *Job) {
	if name := pick(x.World, x.names[:min(len(x.names), 2)]...); x.chance(0.2) {
		j = n.Forget(name)
	} else {
		j = n.Once(name, int64(x.now/x.TTL)+x.rand.Int64N(2), x.upTo(x.hold), x.chance(0.8))
	}
	if x.chance(x.impatient) {
		x.After(x.upTo(pick(x.World, x.TTL/256, x.TTL/16, x.TTL)), pick(x.World, j.Stop, j.Unlock))
	}
	return j
}

// finish demands that a quiet cluster runs its jobs.
func (x jobLoad) finish() {
	if x.scheduled {
		x.checkTicks()
	}
	x.stopJobs()
	if x.jobs && x.err == nil {
		j := pick(x.World, x.lockers()...).Once(x.names[0], int64(x.now/x.TTL)+2, 0, true)
		x.demand("a job to run", 20*x.TTL, func() bool {
			x.operate()
			return j.Over
		})
	}
}
