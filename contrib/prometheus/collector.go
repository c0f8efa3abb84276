// Package peerlockprom exports a peerlock node's metrics to Prometheus:
//
//	prometheus.MustRegister(peerlockprom.NewCollector(node))
//
// No lock name becomes a label, so the number of series depends only on the
// members, and on the node's calls of Every, Schedule and Shards.
package peerlockprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/metrics"
)

// NewCollector returns a collector that reads [peerlock.Node.Status] once for
// each scrape. To register several nodes in one registry, tell them apart with
// [prometheus.WrapRegistererWith].
func NewCollector(node *peerlock.Node) prometheus.Collector { return collector{node} }

type collector struct{ node *peerlock.Node }

func (c collector) Describe(descs chan<- *prometheus.Desc) {
	for _, f := range metrics.Read(c.node.Status()) {
		descs <- describe(f)
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, f := range metrics.Read(c.node.Status()) {
		desc := describe(f)
		for _, s := range f.Series {
			switch labels := ifLabelled(f, s.Label); f.Type {
			case metrics.Histogram:
				out <- prometheus.MustNewConstHistogram(desc, s.Count, s.Value, s.Buckets, labels...)
			case metrics.Counter:
				out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, s.Value, labels...)
			case metrics.Gauge:
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, s.Value, labels...)
			}
		}
	}
}

func describe(f metrics.Family) *prometheus.Desc {
	return prometheus.NewDesc(f.Name, f.Help, ifLabelled(f, f.Label), nil)
}

func ifLabelled(f metrics.Family, text string) []string {
	if f.Label == "" {
		return nil
	}
	return []string{text}
}
