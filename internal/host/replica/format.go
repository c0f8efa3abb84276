package replica

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/cluster/fleet"
)

const (
	// recordKey is where format 1 had its first record. A release of that format so finds a newer one, and
	// founds no second cluster beside this.
	recordKey = "slot-0"
	secretKey = "secret"

	// format is the version of the record. A release that writes what an earlier one must not
	// lose or ignore raises it.
	format = 2
)

var (
	errFormat1 = errors.New("its record has format 1, and waits for a replica without AsClient to upgrade it")
	errDamaged = errors.New("its record is damaged or another program's, so this replica leaves it untouched; " +
		"delete it, or use another registry")
)

// A storedRecord is JSON, so that an operator can read it. Numbers that need over 53 bits are strings.
type storedRecord struct {
	Format     int    `json:"format"`
	Generation uint64 `json:"generation,string"`
	Serial     uint64 `json:"serial"`
	Renewer    string `json:"renewer,omitempty"`
	storedSettings
	Ceiling int64 `json:"ceiling,string"`
	Fleet   int   `json:"fleet"`

	Members   []storedEntry `json:"members,omitempty"`
	Version   uint64        `json:"members_version"`
	Former    []storedEntry `json:"former,omitempty"`
	Survivor  string        `json:"survivor,omitempty"`
	Elsewhere []storedEntry `json:"elsewhere,omitempty"`

	Ended  bool          `json:"ended,omitempty"`
	Owed   time.Duration `json:"owed_ns,omitempty"`
	Waited time.Duration `json:"waited_ns,omitempty"`
}

type storedSettings struct {
	Algorithm    string `json:"algorithm"`
	Election     string `json:"election"`
	Replicas     int    `json:"replicas"`
	VirtualNodes int    `json:"virtual_nodes"`
}

type storedEntry struct {
	ID           string        `json:"id"`
	Host         storedHost    `json:"host"`
	Version      uint64        `json:"members_version"`
	Lease        time.Duration `json:"lease_ns"`
	Grace        time.Duration `json:"grace_ns"`
	TTL          time.Duration `json:"ttl_ns"`
	Backers      []string      `json:"backers,omitempty"`
	Renewed      uint64        `json:"renewed"`
	Acknowledged uint64        `json:"acknowledged"`
	Stopped      bool          `json:"stopped,omitempty"`
}

type storedHost struct {
	Incarnation peer.Incarnation `json:"incarnation,string"`
	ID          string           `json:"id"`
	Addr        string           `json:"addr"`
	Machine     string           `json:"machine"`
	Network     string           `json:"network"`
	Listen      string           `json:"listen"`
}

func encode(r *fleet.Record) []byte {
	store := func(entries fleet.Entries) (stored []storedEntry) {
		for _, e := range entries {
			stored = append(stored, storedEntry{
				e.ID, storedHost(e.Host), e.Version, e.Lease, e.Grace, e.TTL, e.Backers, e.Renewed, e.Acknowledged,
				e.Stopped,
			})
		}
		return stored
	}
	data, _ := json.Marshal(storedRecord{ // these types always encode
		Format: format, Generation: r.Generation, Serial: r.Serial, Renewer: r.Renewer,
		storedSettings: storedSettings(r.Settings), Ceiling: r.Ceiling, Fleet: r.Replicas,
		Members: store(r.Members), Version: r.Version, Former: store(r.Former), Survivor: r.Survivor,
		Elsewhere: store(r.Elsewhere), Ended: r.Ended, Owed: r.Owed, Waited: r.Waited,
	})
	return data
}

// formatOf reads the format first and alone, since a later one may give the other fields other types.
func formatOf(data []byte) (int, error) {
	var head struct {
		Format int `json:"format"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil || head.Format < 1:
		return 0, errDamaged
	case head.Format > format:
		return 0, fmt.Errorf("its record has the newer format %d, and this release reads up to %d, so %w; "+
			"upgrade peerlock", head.Format, format, fleet.ErrNewer)
	}
	return head.Format, nil
}

// decode returns nil for an empty record. It fails with errFormat1, errDamaged or [fleet.ErrNewer].
func decode(data []byte) (*fleet.Record, error) {
	if len(data) == 0 {
		return nil, nil //nolint:nilnil // as package fleet takes an absent record
	}
	var s storedRecord
	switch found, err := formatOf(data); {
	case err != nil:
		return nil, err
	case found == 1:
		return nil, errFormat1
	case json.Unmarshal(data, &s) != nil || !s.valid():
		return nil, errDamaged
	}
	load := func(stored []storedEntry) (entries fleet.Entries) {
		for _, e := range stored {
			entries = append(entries, fleet.Entry{
				ID: e.ID, Host: fleet.Host(e.Host), Version: e.Version, Lease: e.Lease, Grace: e.Grace, TTL: e.TTL,
				Backers: append([]string(nil), e.Backers...), Renewed: e.Renewed, Acknowledged: e.Acknowledged,
				Stopped: e.Stopped,
			})
		}
		return entries
	}
	return &fleet.Record{
		Generation: s.Generation, Serial: s.Serial, Renewer: s.Renewer,
		Settings: view.Settings(s.storedSettings), Ceiling: s.Ceiling, Replicas: s.Fleet,
		Members: load(s.Members), Version: s.Version, Former: load(s.Former), Survivor: s.Survivor,
		Elsewhere: load(s.Elsewhere), Ended: s.Ended, Owed: s.Owed, Waited: s.Waited,
	}, nil
}

// longestWait is above any wait that a record can state.
const longestWait = 2 * (view.MaxTTL + fleet.MaxLease + fleet.MaxGrace)

func (s *storedRecord) valid() bool {
	invalid := func(e storedEntry) bool { return !e.valid() }
	running := s.Generation > 0 && len(s.Members) > 0
	return (s.Ended || running) && !slices.ContainsFunc(slices.Concat(s.Members, s.Former, s.Elsewhere), invalid) &&
		s.Generation < 1<<63 && s.Serial < 1<<62 && s.Ceiling >= 0 && 0 <= s.Fleet && s.Fleet <= view.MaxSessions &&
		0 <= s.Owed && s.Owed <= longestWait && s.Waited >= 0
}

func (e *storedEntry) valid() bool {
	return e.ID != "" && len(e.ID) <= view.MaxID && len(fleet.Host(e.Host).MemberAddr()) <= view.MaxAddr &&
		fleet.MinLease <= e.Lease && e.Lease <= fleet.MaxLease && 0 <= e.Grace && e.Grace <= fleet.MaxGrace &&
		0 <= e.TTL && e.TTL <= view.MaxTTL
}
