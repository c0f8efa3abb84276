package peerlockotel

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/metrics"
)

// RegisterMetrics has each collection read the node's counters and gauges, until the result is
// unregistered. They have the names and labels of contrib/prometheus, so the same alerts work.
// Its histograms are left out, since OpenTelemetry can't observe one.
func RegisterMetrics(provider metric.MeterProvider, node *peerlock.Node) (metric.Registration, error) {
	meter := provider.Meter(scope)
	byName := make(map[string]metric.Float64Observable)
	var all []metric.Observable
	for _, f := range metrics.Read(node.Status()) {
		var err error
		switch help := metric.WithDescription(f.Help); f.Type {
		case metrics.Counter:
			byName[f.Name], err = meter.Float64ObservableCounter(f.Name, help)
		case metrics.Gauge:
			byName[f.Name], err = meter.Float64ObservableGauge(f.Name, help)
		case metrics.Histogram:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("peerlockotel: can't make the metric %s: %w", f.Name, err)
		}
		all = append(all, byName[f.Name])
	}
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, f := range metrics.Read(node.Status()) {
			if instrument := byName[f.Name]; instrument != nil {
				observe(o, instrument, f)
			}
		}
		return nil
	}, all...)
}

func observe(o metric.Observer, instrument metric.Float64Observable, f metrics.Family) {
	for _, s := range f.Series {
		if f.Label == "" {
			o.ObserveFloat64(instrument, s.Value)
		} else {
			o.ObserveFloat64(instrument, s.Value, metric.WithAttributes(attribute.String(f.Label, s.Label)))
		}
	}
}
