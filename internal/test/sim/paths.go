package sim

import (
	"slices"

	alg "github.com/peerlock/peerlock/algorithms"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster"
	"github.com/peerlock/peerlock/internal/cluster/paxos"
	"github.com/peerlock/peerlock/internal/cluster/screen"
	"github.com/peerlock/peerlock/internal/cluster/wire"
)

// A Path is a rare turn of events. Runs that never take one prove nothing about it.
// All are recognised from outside, so the code that ships has no counters for them.
type Path int

// The paths.
const (
	Yield Path = iota
	LoadedVote
	HeldDeclared
	HandoverDuringHandover
	TokenDrained
	TryRefused
	SharedHold
	ClaimReused
	LostLock
	PausedHolder
	Relayed
	BallotRejected
	ValueAdopted
	ClockRanOut
	MemberAdded
	MemberRemoved
	DiskSwapped
	Evicted
	FailedCommit
	CrashAtCommit
	WorkLeftOver
	FoundedAgain
	FoundedAnew
	HistoryResumed
	RecordsSurvived
	Quarantined
	ClientFollows
	RestoreNoticed
	ForkNoticed
	DeletionNoticed
	WentAlone
	GenerationEnded
	NextGeneration
	DeathProved
	WaitAdded
	RightLapsed
	CopyNoticed
	AnswerLost
	RecordPutBack
	SeveralNames
	SemaphoreFull
	Revoked
	CycleBroken
	TickCountedOn
	paths
)

var pathNames = [paths]string{
	"a vote is yielded", "a member restarts with votes", "a held lock is declared",
	"a handover during a handover", "a token waits for absent holders", "a probe finds a holder",
	"readers share", "a client reuses a claim", "a lock is lost", "a paused holder is succeeded", "a packet is relayed",
	"a ballot is rejected", "another's value is adopted", "a clock range runs out",
	"a member is added", "a member is removed", "a blank disk is swapped in", "an operator evicts",
	"a commit fails", "a crash at a write boundary", "work is left to a later step",
	"survivors found the cluster again", "a new cluster follows an old one",
	"the checks of views resume in a new history", "a founding keeps the records of jobs", "a quarantine begins",
	"a client follows a new cluster",
	"a restored disk is noticed", "a split history is noticed", "a deleted directory is noticed",
	"one of two members goes on alone", "a generation is ended", "another generation is founded",
	"a replica is proved dead", "a wait is added to the record", "a member's right lapses", "a copy is noticed",
	"a write to the registry is not answered", "a record is put back",
	"a call holds several names", "holders fill a semaphore", "a hold is revoked",
	"a deadlock is broken", "ticks count on from one in the future",
}

func (p Path) String() string { return pathNames[p] }

// Paths tells which paths a run has taken.
type Paths [paths]bool

func (k *checker) reach(p Path, taken bool) { k.Reached[p] = k.Reached[p] || taken }

func (k *checker) observe(e *wire.Envelope) {
	k.reach(Relayed, e.Data != nil && e.Data.Relayed)
	if p := e.Paxos; p != nil {
		k.reach(BallotRejected, p.Phase == paxos.Rejected)
		k.reach(ValueAdopted, p.Phase == paxos.Promise && p.Value != nil && p.Prior.Proposer != p.Ballot.Proposer)
	}
}

func (k *checker) noteMessage(p *process, m alg.Message) {
	k.reach(Yield, m.Kind == alg.Yield)
	k.reach(HeldDeclared, m.Kind == alg.Held)
	k.reach(TokenDrained, m.Kind == alg.Drained)
	if m.Kind == alg.Declared {
		p.declared = p.View().Epoch
	}
}

func (k *checker) noteWarning(warning string) {
	k.reach(ClientFollows, warning == screen.ClusterGone)
	k.reach(RestoreNoticed, warning == screen.WentBack)
	k.reach(ForkNoticed, warning == screen.HistoryDropped)
	k.reach(DeletionNoticed, warning == cluster.StoreDeleted)
	// A forged envelope can tell of another history. Logging that changes nothing.
	suspectsFork := warning == screen.HistoryDiffers && !k.forged
	onlyHistory := !k.historyLost && k.historyFrom == nil
	if onlyHistory && (warning == screen.WentBack || warning == screen.HistoryDropped || suspectsFork) {
		k.failf("a false alarm: %s", warning)
	}
}

func (k *checker) noteView(prev, next *view.View) {
	if prev.Number == 0 {
		return
	}
	k.reach(FoundedAnew, next.Cluster != prev.Cluster)
	k.reach(FoundedAgain, next.Cluster == prev.Cluster && !view.Voters(prev.Members).Majority(next.IsVoter) &&
		len(next.Sessions) == 0)
	if next.Cluster != prev.Cluster && !k.historyLost {
		k.failf("a second cluster was founded")
	}
	k.reach(Quarantined, next.Quarantine != 0)
	k.reach(MemberAdded, len(next.Members) > len(prev.Members))
	k.reach(MemberRemoved, len(next.Members) < len(prev.Members))
	k.reach(DiskSwapped, slices.ContainsFunc(prev.Members, func(m view.Member) bool {
		return m.Store == 0 && next.Member(m.ID) != nil && next.Member(m.ID).Store != 0
	}))
	for _, s := range next.Sessions {
		k.reach(Evicted, s.Evicting)
		declared := k.world.byIncarnation[s.Incarnation].declared
		k.reach(HandoverDuringHandover, next.Epoch > prev.Epoch && s.Joined < prev.Epoch && declared != 0 &&
			declared < prev.Epoch)
	}
}
