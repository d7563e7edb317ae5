package observe

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestSeriesPutsTrafficInTheStepOfItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, began := counting(t, route.ByHost), time.Now()
		time.Sleep(sampleEvery / 2)
		finishMany(o.Route(Labels{Host: "a"}), 50, 200, ms)
		time.Sleep(20 * time.Second)
		finishMany(o.Route(Labels{Host: "b"}), 10, 200, ms)
		time.Sleep(20 * time.Second)

		for host, want := range map[string]map[time.Duration]float64{"": {0: 10, 20 * time.Second: 2}, "b": {20 * time.Second: 2}, "idle": {}} {
			series, err := o.Series(maxWindow, host)
			require.NoError(t, err)
			require.Len(t, series.Points, maxPoints)
			got, sum := map[time.Duration]float64{}, 0.0
			for i, point := range series.Points {
				if point.Requests > 0 {
					got[series.Start.Sub(began)+time.Duration(float64(i)*series.StepSeconds)*time.Second] = point.Requests
					sum += point.Requests
				}
			}
			assert.Equal(t, want, got, host)
			assert.InDelta(t, sum/maxPoints, series.Total.Requests, 1e-9, host)
		}
		for window, points := range map[time.Duration]int{time.Second: 1, time.Minute: 60, 61 * time.Second: 30} {
			series, err := o.Series(window, "")
			require.NoError(t, err)
			assert.Len(t, series.Points, points, window)
		}
		_, err := o.Series(0, "")
		assert.ErrorContains(t, err, "from 1s to 5m")
	})
}
