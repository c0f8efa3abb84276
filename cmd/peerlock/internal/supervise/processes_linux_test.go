package supervise

import "testing"

func TestAProcessNameCannotPassForOtherFields(t *testing.T) {
	const rest = " 20 30 40 0 -1 0 0 0 0 0 0 0 0 0 20 0 "
	for stat, want := range map[string]process{
		"10 (a) Z 1 1 (b) S" + rest + "1 0 777 0": {10, 20, 30, 40, "a) Z 1 1 (b", "777", false},
		"10 (ended) Z" + rest + "1 0 777 0":       {10, 20, 30, 40, "ended", "777", true},
		"10 (has threads) Z" + rest + "2 0 777 0": {10, 20, 30, 40, "has threads", "777", false},
		"":           {},
		"10 (cut) S": {},
	} {
		if got, ok := parseStat(10, stat); got != want || ok != (want != process{}) {
			t.Errorf("%q: got %+v, %v; want %+v", stat, got, ok, want)
		}
	}
}
