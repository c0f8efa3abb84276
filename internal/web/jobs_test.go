package web_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"
)

func TestAFailingJobIsAWarningOnEveryNode(t *testing.T) {
	simulate(t, func(s *site) {
		_, err := s.Node(2).Once(s.Context(), "migration", 8, func(context.Context, int64) error { return nil })
		check(s, err)
		var broken atomic.Bool
		s.every(1, "report", time.Minute, func() error {
			if broken.Load() {
				return errors.New("smtp: <refused>")
			}
			return nil
		})
		time.Sleep(30 * time.Second)
		s.green("Jobs", "migration", "s ago as number 8 no failure", "report", "s ago no failure")

		broken.Store(true)
		time.Sleep(2 * time.Minute)
		s.amber("Failing jobs: report", "report 2 min", "failures smtp: <refused>", "migration")
		s.on(1).amber("Failing jobs: report", "failures, overdue for")
		s.lacks(s.read("/?name=SMTP", 200, "Jobs", "report"), "migration")

		broken.Store(false)
		time.Sleep(time.Minute)
		s.green("report")
	})
}

func TestAJobThatTakesLongIsAWarningOnlyOnceItIsOverdue(t *testing.T) {
	simulate(t, func(s *site) {
		for node := range 3 {
			s.every(node, "export", 5*time.Minute, s.work(time.Hour))
		}
		for _, wait := range []time.Duration{9 * time.Second, 2 * time.Minute} {
			time.Sleep(wait)
			s.lacks(s.green("export none known no failure", "export job"), "Longest wait")
		}
		time.Sleep(4 * time.Minute)
		s.amber("Overdue jobs: export", "overdue for")
	})
}

func TestManyJobsLeaveThePageShort(t *testing.T) {
	simulate(t, func(s *site) {
		for i := range 40 {
			name := fmt.Sprintf("tenant/%d/%080d", 10+i, 0)
			_, _ = s.Node(0).Once(s.Context(), name, 1, func(context.Context, int64) error {
				if i < 30 {
					return nil
				}
				return errors.New("no space")
			})
		}
		s.amber("Failing jobs: tenant/40/0", "0…, tenant/41/", "and 5 more", "tenant/49/", "tenant/10/",
			"the first 25 of 40")
		s.lacks(s.read("/?name=tenant", 200, "Jobs", "tenant/39/"), "the first")
	})
}
