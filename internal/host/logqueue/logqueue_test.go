package logqueue

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAStalledLogHoldsUpNobodyAndCountsWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		q := New(slog.New(slog.NewTextHandler(w, nil)))
		for range capacity + 7 {
			q.Log(slog.LevelInfo, "news")
		}
		q.Start()()
		var log strings.Builder
		go io.Copy(&log, r) //nolint:errcheck // a Builder never fails
		synctest.Wait()
		w.Close()
		if text := log.String(); strings.Count(text, "news") != capacity || !strings.HasSuffix(text, "lines=7\n") {
			t.Error(text)
		}
	})
}
