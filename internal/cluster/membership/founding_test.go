package membership

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/base/peer"
	"github.com/peerlock/peerlock/internal/base/view"
)

func list(ids ...string) (seeds []view.Member) {
	for _, id := range ids {
		seeds = append(seeds, view.Member{ID: id, Addr: id + ":1"})
	}
	return seeds
}

// lose has a member's process die, and another answer in its place with the given store.
func (b *board) lose(id string, successor peer.StoreID) {
	b.silence(id)
	b.hearBlank(id, successor)
}

func (b *board) silence(id string) { b.peers.Lost(processOf(b.View.Member(id).Store).Incarnation) }

// usurp has another cluster answer in a member's place.
func (b *board) usurp(id string, successor peer.StoreID) {
	b.silence(id)
	b.hear(id, successor).Cluster = 2
}

// clientBoard is a client of a, b and c, which reaches only b and c.
func clientBoard(seeds ...string) *board {
	b := newBoard()
	b.ID, b.Store, b.Seeds = "client", 0, list(seeds...)
	b.View.Members[0].Store = 9
	b.install(b.View)
	return b
}

// A client that follows a new cluster has at first only been refused by its members.
func TestAMemberThatHasNotToldItsTimeDoesNotCount(t *testing.T) {
	b := clientBoard("a", "b", "c")
	b.Now = time.Minute
	b.hear("b", b.View.Member("b").Store).Unix = time.Hour
	if got := b.TimeOfDay(b.Voters); got != 0 {
		t.Errorf("by one clock of three, the time is %v", got)
	}
	b.hear("c", b.View.Member("c").Store).Unix = 2 * time.Hour
	if got := b.TimeOfDay(b.Voters); got != time.Hour+time.Minute {
		t.Errorf("by two, it is %v", got)
	}
}

func TestAFounderWaitsForTheLongestLeaseThatMayStand(t *testing.T) {
	const since = time.Minute
	for name, k := range map[string]struct {
		learn func(*board, *Founder)
		wait  time.Duration
	}{
		"its own setting":     {func(*board, *Founder) {}, 2 * time.Second},
		"one that it hears":   {func(_ *board, fo *Founder) { fo.Heard(7, time.Hour, false) }, time.Hour},
		"one in the old view": {func(b *board, _ *Founder) { b.View.Sessions[1].TTL = time.Hour }, time.Hour},
		"not one that has ended": {
			func(b *board, fo *Founder) {
				b.View.Sessions[1].TTL = time.Hour
				fo.Heard(200, time.Hour, true)
			}, 2 * time.Second,
		},
		"one that a crowd follows": {func(_ *board, fo *Founder) {
			hearCrowd(fo)
			fo.Heard(7, time.Hour, false)
			fo.Heard(8, time.Second, true)
		}, time.Hour},
	} {
		b, fo := newBoard(), NewFounder(since)
		b.FoundingWait = 2 * time.Second
		k.learn(b, fo)
		if b.Now = since + k.wait - 1; fo.Obstacle(b.Facts).Text == "" {
			t.Errorf("%s: it does not wait %v", name, k.wait)
		}
		if b.Now++; fo.Obstacle(b.Facts).Text != "" {
			t.Errorf("%s: %s", name, fo.Obstacle(b.Facts).Text)
		}
	}
}

func hearCrowd(fo *Founder) {
	for i := range peer.Incarnation(2 * view.MaxSessions) {
		fo.Heard(1000+i, time.Second, true)
	}
}

func TestASummonedFounderJoinsOrWaitsWhileTheSummonerLives(t *testing.T) {
	b, fo := newBoard(), NewFounder(0)
	summoner := b.View
	b.install(&view.View{})
	if b.Seeds = list("a", "b"); !fo.Summoned(b.Facts, summoner) {
		t.Error("it refuses a cluster that has all whom it lists")
	}
	b.Seeds = list("a", "d")
	if fo.Summoned(b.Facts, summoner) || !strings.Contains(fo.Obstacle(b.Facts).Text, "a running cluster") {
		t.Error("it joins or founds although it lists a stranger")
	}
	if b.Now += time.Minute; fo.Obstacle(b.Facts).Text != "" {
		t.Error("a summons outlives its summoner")
	}
}

func TestAFirstFoundingNeedsEveryoneBlankWithOneList(t *testing.T) {
	same := &Bootstrap{Members: []string{"a", "b", "c"}}
	for name, k := range map[string]struct {
		c      *Profile
		founds bool
	}{
		"all agree":    {&Profile{Bootstrap: same}, true},
		"silent":       {nil, false},
		"not blank":    {&Profile{}, false},
		"summoned":     {&Profile{Cluster: 2, Bootstrap: same}, false},
		"another list": {&Profile{Bootstrap: &Bootstrap{Members: []string{"a", "c"}}}, false},
		"other settings": {
			&Profile{
				Bootstrap: &Bootstrap{
					Members: same.Members, Settings: view.Settings{Algorithm: "centralized", Election: "bully"},
				},
			}, false,
		},
	} {
		b := newBoard()
		b.Seeds, b.Settings = list("a", "b", "c"), b.View.Settings
		same.Settings, b.hear("b", 2).Bootstrap = b.Settings, same
		if k.c == nil {
			b.silence("c")
		} else {
			*b.hear("c", 3) = *k.c
		}
		b.install(&view.View{})
		if v := Found(b.Facts); (v != nil) != k.founds ||
			v != nil && (!v.Valid() || v.Number != 1 || len(v.Members) != 3) {
			t.Errorf("%s: it founds %+v", name, v)
		}
	}
}

func TestFoundingAgainNeedsALostMajorityAndEveryAnswer(t *testing.T) {
	for name, k := range map[string]struct {
		strike       func(*board)
		lost, founds bool
	}{
		"two silent":              {func(b *board) { b.silence("b"); b.silence("c") }, false, false},
		"one lost":                {func(b *board) { b.lose("b", 5) }, false, false},
		"one lost, one silent":    {func(b *board) { b.lose("b", 5); b.silence("c") }, false, false},
		"two lost, one yet heard": {func(b *board) { b.lose("b", 5); b.hearBlank("c", 6) }, false, false},
		"two lost":                {func(b *board) { b.lose("b", 5); b.lose("c", 6) }, true, true},
		"one in another cluster":  {func(b *board) { b.lose("b", 5); b.usurp("c", 6) }, true, false},
	} {
		b := newBoard()
		k.strike(b)
		v := Found(b.Facts)
		if b.Lost() != k.lost || (v != nil) != k.founds {
			t.Errorf("%s: lost is %v, and it founds %+v", name, b.Lost(), v)
		}
		if v != nil && (!v.Valid() || !v.MayFollow(b.View, b.Seats) || len(v.Sessions) > 0 ||
			!slices.Equal(view.Voters(v.Members), peer.Voters{1, 5, 6})) {
			t.Errorf("%s: the view is unfit: %+v", name, v)
		}
	}
}

func TestAClientFollowsOnlyAClusterThatHasTakenItsOwnOnesPlace(t *testing.T) {
	for name, k := range map[string]struct {
		b                *board
		strike           func(*board)
		joined, newcomer bool // whether each follows
	}{
		"a majority answers":        {clientBoard("d"), func(b *board) { b.hear("d", 5).Cluster = 2 }, false, false},
		"one replaced, one answers": {clientBoard("a", "b", "c"), func(b *board) { b.usurp("b", 5) }, false, false},
		"one replaced, two silent": {
			clientBoard("a", "b", "c"), func(b *board) { b.usurp("b", 5); b.silence("c") }, false, true,
		},
		"two replaced": {
			clientBoard("a", "b", "c"), func(b *board) { b.usurp("b", 5); b.usurp("c", 6) }, true, true,
		},
		"all that it lists": {clientBoard("b"), func(b *board) { b.usurp("b", 5) }, true, true},
	} {
		if k.strike(k.b); k.b.Superseded(true) != k.joined || k.b.Superseded(false) != k.newcomer {
			t.Errorf("%s: one that has joined follows: %v, and a newcomer: %v",
				name, k.b.Superseded(true), k.b.Superseded(false))
		}
	}
}

func TestAClientDoubtsPeersThatDisagreeOrHaveYetToAnswer(t *testing.T) {
	b := clientBoard("b", "c", "d")
	expect := func(want string) {
		t.Helper()
		if got := b.Doubt(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("the doubt is %q, want %q", got, want)
		}
	}
	b.Now = answerTime - 1
	expect(`waiting for "d"`)
	b.peers.SetTrouble("d:1", "connection refused")
	expect("")
	b.peers.SetTrouble("d:1", "")
	b.Now++
	expect("")
	b.usurp("c", 5)
	expect("two clusters")
	b.Store = 1 // a member knows its cluster
	expect("")
}

func TestOnlyAMajorityWithMoreMembersHasOutgrownAHistory(t *testing.T) {
	b := newBoard()
	for ids, want := range map[string]bool{"a": true, "a b": true, "a b c": false, "a d": false, "a b c d": false} {
		if b.Outgrew(&view.View{Members: list(strings.Fields(ids)...)}) != want {
			t.Errorf("against %s: want %v", ids, want)
		}
	}
	b.silence("b")
	b.silence("c")
	if b.Outgrew(&view.View{Members: list("a")}) {
		t.Error("a member that is left over prevails")
	}
}
