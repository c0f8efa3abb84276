package peerlockotel_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	peerlockotel "github.com/peerlock/peerlock/contrib/otel"
	"github.com/peerlock/peerlock/peerlocktest"
)

// collect returns each series by its name and attributes.
func collect(t *testing.T, reader metric.Reader) map[string]float64 {
	t.Helper()
	var all metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &all); err != nil {
		t.Fatal(err)
	}
	values := make(map[string]float64)
	for _, m := range all.ScopeMetrics[0].Metrics {
		var points []metricdata.DataPoint[float64]
		switch data := m.Data.(type) {
		case metricdata.Gauge[float64]:
			points = data.DataPoints
		case metricdata.Sum[float64]:
			points = data.DataPoints
		}
		for _, p := range points {
			values[m.Name+"{"+p.Attributes.Encoded(attribute.DefaultEncoder())+"}"] = p.Value
		}
	}
	return values
}

func TestMetricsTellOfAFailingJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, reader := peerlocktest.NewCluster(t, 1).Node(0), metric.NewManualReader()
		provider := metric.NewMeterProvider(metric.WithReader(reader))
		if _, err := peerlockotel.RegisterMetrics(provider, node); err != nil {
			t.Fatal(err)
		}
		go func() {
			_ = node.Every(t.Context(), "report", time.Hour, func(context.Context, time.Time) error { return io.EOF })
		}()
		time.Sleep(2 * time.Second)
		got := collect(t, reader)
		for series, want := range map[string]float64{
			"peerlock_ready{}": 1, "peerlock_job_errors_total{}": 2, "peerlock_job_failures{name=report}": 2,
		} {
			if got[series] != want {
				t.Errorf("%s is not %v in %v", series, want, got)
			}
		}
	})
}
