package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/exchange"
)

func TestWhenAWaitMustEnd(t *testing.T) {
	var progress exchange.Progress
	progress.Touch()
	// Each wait began an hour before the latest progress.
	latest := progress.Last()
	start := latest - time.Hour
	for name, c := range map[string]struct {
		limit Limit
		moved bool
		want  time.Duration
	}{
		"never":                          {Limit{}, false, 0},
		"at once":                        {Limit{Wait: NoWait}, false, start},
		"without a byte":                 {Limit{Wait: time.Minute, Total: time.Second}, false, start + time.Minute},
		"after the first byte":           {Limit{Wait: time.Minute, Total: time.Second}, true, start + time.Second},
		"in total":                       {Limit{Total: time.Second}, false, start + time.Second},
		"while the other side moves":     {Limit{Wait: time.Minute, Progress: &progress}, false, latest + time.Minute},
		"after a ticket during progress": {Limit{Wait: time.Minute, Total: time.Second, Progress: &progress}, true, latest + time.Second},
	} {
		d := direction{limit: c.limit, moved: c.moved}
		assert.Equal(t, c.want, d.due(start), name)
	}
}
