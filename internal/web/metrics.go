package web

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/metrics"
)

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// writeMetrics writes Prometheus's text format. The tests of contrib/prometheus compare
// it with what Prometheus's own library writes.
func writeMetrics(w io.Writer, families []metrics.Family) {
	for _, f := range families {
		if len(f.Series) > 0 {
			fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.Name, f.Help, f.Type)
		}
		for _, s := range f.Series {
			switch {
			case f.Type == metrics.Histogram:
				for _, bound := range slices.Sorted(maps.Keys(s.Buckets)) {
					fmt.Fprintf(w, "%s_bucket{le=\"%g\"} %d\n", f.Name, bound, s.Buckets[bound])
				}
				fmt.Fprintf(w, "%s_bucket{le=\"+Inf\"} %d\n", f.Name, s.Count)
				fmt.Fprintf(w, "%s_sum %g\n%[1]s_count %[3]d\n", f.Name, s.Value, s.Count)
			case f.Label != "":
				fmt.Fprintf(w, "%s{%s=\"%s\"} %g\n", f.Name, f.Label, labelEscapes.Replace(s.Label), s.Value)
			default:
				fmt.Fprintf(w, "%s %g\n", f.Name, s.Value)
			}
		}
	}
}
