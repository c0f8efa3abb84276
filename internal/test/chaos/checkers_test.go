package chaos

import (
	"errors"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/exclusion"
)

// writer is an exclusive hold, seen live from first to last.
func writer(token int64, first, last instant) call {
	return call{
		Name: "a", Outcome: granted, Token: token,
		Start: first - 1, Return: first, First: first, Last: last, End: last + 1,
	}
}

func reader(token int64, first, last instant) call {
	c := writer(token, first, last)
	c.Shared = true
	return c
}

func permit(weight int, token int64, first, last instant) call {
	return writer(token, first, last).weighing(weight)
}

// unheld is a call that was not seen to be granted.
func unheld(o outcome, start, end instant) call {
	return call{Name: "a", Outcome: o, Try: o == busy, Start: start, Return: end, End: end}
}

func (c call) on(name string) call     { c.Name = name; return c }
func (c call) asked(at instant) call   { c.Start = at; return c }
func (c call) noticed(at instant) call { c.End = at; return c }
func (c call) retried() call           { c.Retried = true; return c }
func (c call) shared() call            { c.Shared = true; return c }
func (c call) ofAll() call             { c.All = true; return c }
func (c call) weighing(n int) call     { c.Name, c.Weight = semaphore, n; return c }
func (c call) neverLive() call         { c.First, c.Last = 0, 0; return c }

func TestCheckers(t *testing.T) {
	const big = 1 << 60 // neighbours are equal as float64
	for name, tc := range map[string]struct {
		history        []call
		overlap, model error
	}{
		"writers in turn":            {history: []call{writer(big, 10, 20), writer(big+1, 30, 40)}},
		"served out of order":        {history: []call{writer(2, 30, 40).asked(1), writer(1, 10, 20)}},
		"readers together":           {history: []call{reader(2, 10, 40), reader(1, 20, 30), writer(3, 50, 60)}},
		"different names":            {history: []call{writer(2, 10, 40), writer(1, 20, 30).on("b")}},
		"frozen holder is succeeded": {history: []call{writer(1, 10, 20).noticed(90), writer(2, 30, 40)}},
		"grant lost before return":   {history: []call{writer(1, 50, 50).asked(1).neverLive(), writer(2, 30, 40)}},
		"busy while held":            {history: []call{reader(1, 10, 40), unheld(busy, 20, 30)}},
		"busy from a lost grant":     {history: []call{writer(1, 50, 60).asked(1).retried(), unheld(busy, 20, 30)}},
		"busy from a killed caller":  {history: []call{unheld(pending, 10, 40), unheld(busy, 20, 30)}},

		"TryRLock under a writer":     {history: []call{writer(1, 10, 40), unheld(busy, 20, 30).shared()}},
		"TryRLock behind a waiter":    {history: []call{unheld(gaveUp, 10, 40), unheld(busy, 20, 30).shared()}},
		"busy from a waiting LockAll": {history: []call{unheld(gaveUp, 10, 40).ofAll(), unheld(busy, 20, 30)}},
		"permits up to the size": {
			history: []call{permit(3, 1, 10, 40), permit(1, 2, 20, 60), permit(3, 3, 50, 70)},
		},
		"no room for a try": {history: []call{permit(3, 1, 10, 40), unheld(busy, 20, 30).weighing(2)}},
		"try behind an earlier caller": {
			history: []call{unheld(gaveUp, 10, 40).weighing(4), unheld(busy, 20, 30).weighing(1)},
		},

		"too many permits": {
			[]call{permit(2, 1, 10, 60), permit(2, 2, 20, 50), permit(1, 3, 30, 40)}, exclusion.ErrOverlap, errIllegal,
		},
		"writer during a LockAll": {
			[]call{writer(1, 10, 40).ofAll(), writer(1, 10, 40).on("b"), writer(2, 20, 30)},
			exclusion.ErrOverlap, errIllegal,
		},
		"LockAll fences only one name": {
			[]call{writer(2, 10, 20), writer(1, 30, 40).ofAll(), writer(1, 30, 40).on("b")}, nil, errIllegal,
		},
		"busy after a LockAll gave up": {
			[]call{unheld(gaveUp, 1, 50), unheld(gaveUp, 10, 20).ofAll(), unheld(busy, 30, 40)}, nil, errIllegal,
		},
		"TryRLock under readers": {
			[]call{reader(1, 10, 40), unheld(pending, 10, 40).shared(), unheld(busy, 20, 30).shared()}, nil, errIllegal,
		},
		"permit's token falls":   {[]call{permit(1, 2, 10, 40), permit(1, 1, 20, 30)}, nil, errIllegal},
		"permit's token repeats": {[]call{permit(1, 1, 10, 20), permit(1, 1, 30, 40)}, nil, errIllegal},
		"try refused with room": {
			[]call{permit(3, 1, 10, 40), unheld(busy, 20, 30).weighing(1)}, nil, errIllegal,
		},
		"tries refuse each other": {
			[]call{unheld(busy, 10, 40).weighing(4), unheld(busy, 20, 30).weighing(4)}, nil, errIllegal,
		},

		"two writers": {[]call{writer(1, 10, 30), writer(2, 20, 40)}, exclusion.ErrOverlap, errIllegal},
		"two leaders": {
			[]call{writer(1, 10, 30).on(leadership), writer(2, 20, 40).on(leadership)},
			exclusion.ErrOverlap, errIllegal,
		},
		"reader during a writer": {[]call{writer(1, 10, 40), reader(2, 20, 30)}, exclusion.ErrOverlap, errIllegal},
		"writer during a reader": {
			[]call{reader(1, 10, 90), reader(2, 20, 30), writer(3, 50, 60)}, exclusion.ErrOverlap, errIllegal,
		},
		"frozen holder wakes live": {
			[]call{writer(1, 10, 90), writer(2, 30, 40).asked(1)}, exclusion.ErrOverlap, errIllegal,
		},

		"token is zero":            {[]call{writer(0, 10, 20)}, nil, errIllegal},
		"token repeats over a cut": {[]call{writer(1, 10, 20), writer(1, 30, 40)}, nil, errIllegal},
		"token falls in a stretch": {[]call{writer(2, 10, 20), writer(1, 30, 40).asked(1)}, nil, errIllegal},
		"writer below a reader": {
			[]call{reader(3, 10, 20), reader(1, 30, 40), writer(2, 50, 60)}, nil, errIllegal,
		},
		"reader below a writer":       {[]call{writer(2, 10, 20), reader(1, 30, 40)}, nil, errIllegal},
		"lost grant has an old token": {[]call{writer(2, 10, 20), writer(1, 30, 30).neverLive()}, nil, errIllegal},
		"busy while free":             {[]call{writer(1, 10, 20), unheld(busy, 30, 40)}, nil, errIllegal},
		"busy from a mere waiter":     {[]call{unheld(gaveUp, 10, 40), unheld(busy, 20, 30)}, nil, errIllegal},
		"busy after a caller died": {
			[]call{unheld(gaveUp, 1, 50), unheld(pending, 10, 20), unheld(busy, 30, 40)}, nil, errIllegal,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if err := checkOverlap(tc.history); !errors.Is(err, tc.overlap) {
				t.Errorf("checkOverlap = %v, want %v", err, tc.overlap)
			}
			if err := checkLinearizable(tc.history, time.Minute); !errors.Is(err, tc.model) {
				t.Errorf("checkLinearizable = %v, want %v", err, tc.model)
			}
		})
	}
}

func TestUnknownIsNotAPass(t *testing.T) {
	// To refute the writer, porcupine must try every subset of the readers.
	history := []call{writer(1, 100, 110)}
	for token := range int64(64) {
		history = append(history, reader(token+2, 10, 20).noticed(200))
	}
	if err := checkLinearizable(history, time.Millisecond); !errors.Is(err, errUnknown) {
		t.Errorf("checkLinearizable = %v, want %v", err, errUnknown)
	}
}
