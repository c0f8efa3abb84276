package monitor

import (
	"log/slog"

	"github.com/peerlock/peerlock/internal/service"
)

// A ShardLog tells of the trouble of one call of Run. It may have thousands of shards with the same
// trouble, so each kind gets a line a minute.
type ShardLog struct {
	monitor *Monitor
	group   string

	failed, returned, overrun reminder
}

// ShardLog returns the log for a call. It needs no step.
func (m *Monitor) ShardLog(group string) *ShardLog { return &ShardLog{monitor: m, group: group} }

// Returned tells of a function that has returned before it was told to, with that error or none.
func (l *ShardLog) Returned(shard int, failure string) {
	if failure != "" {
		l.remind(&l.failed, slog.LevelError, "a shard's function has failed, and is started again after a pause",
			shard, slog.String("reason", failure))
		return
	}
	l.remind(&l.returned, slog.LevelWarn, "a shard's function has returned before its context ended, "+
		"and is started again after a pause", shard)
}

// Overrun tells of a function that ignores its context.
func (l *ShardLog) Overrun(shard int) {
	l.remind(&l.overrun, slog.LevelWarn, "a shard's function is still running a TTL after its context ended, "+
		"and keeps the shard from moving; make it watch its context", shard)
}

// Disagreed tells of another count in the group.
func (l *ShardLog) Disagreed(t service.Tally) {
	l.monitor.Log(slog.LevelWarn, "nodes disagree on a group's count of shards",
		slog.String("group", l.group), slog.String("reason", t.Disagreement()))
}

func (l *ShardLog) remind(r *reminder, level slog.Level, text string, shard int, attrs ...slog.Attr) {
	if now := l.monitor.node.Now(); r.due(now) {
		r.tell(now)
		which := []slog.Attr{slog.String("group", l.group), slog.Int("shard", shard)}
		l.monitor.Log(level, text, append(which, attrs...)...)
	}
}
