package upstream

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
)

func TestAPodStaysInSightUntilItsLastRequestEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry(slog.New(slog.DiscardHandler), nil)
		defer r.Close()
		update := func(upstreams ...route.Upstream) *Balancer {
			spec := route.NewBackend(upstreams...)
			spec.Service = "uid"
			return r.Update("shop", spec, false)
		}
		pod := func() report.PodTraffic { return r.Pods([]string{"uid", "other"})["uid"].Pods["10.0.0.1"] }

		m := update(route.Upstream{Address: "10.0.0.1:80", Weight: 1}).group.Load().choices[0].member
		m.inFlight.Add(1)
		m.count(true)
		assert.Equal(t, report.PodTraffic{Routed: true, Usable: true, InFlight: 1, Requests: 1, Errors: 1}, pod())
		update()
		assert.Equal(t, report.PodTraffic{Routed: true, InFlight: 1}, pod())
		time.Sleep(time.Minute)
		assert.Equal(t, report.PodTraffic{InFlight: 1}, pod())
		m.Release()
		time.Sleep(2 * sweepEvery)
		assert.Equal(t, map[string]report.ServiceTraffic{"uid": {ByPod: true}}, r.Pods([]string{"uid", "other"}))
		assert.Empty(t, r.departed)
	})
}
