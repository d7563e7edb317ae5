//go:build e2e

package soak

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// gauges are what must stay flat: each may grow by a fifth, and by its slack.
var gauges = [...]struct {
	name, metric string
	unit, slack  float64
	// returns says that it falls back to its idle value, within restSlack, once the traffic ends.
	returns bool
}{
	{"goroutines", "go_goroutines", 1, 20, true},
	{"descriptors", "process_open_fds", 1, 20, true},
	{"heap goal MiB", "go_memstats_next_gc_bytes", 1 << 20, 8, false}, // follows the live heap
	{"resident MiB", "process_resident_memory_bytes", 1 << 20, 8, false},
}

const (
	growth = 1.2
	// restSlack is the pipes that stay pooled, two descriptors for each direction
	// of the two plain tunnels, and the connections to the admin listener.
	restSlack = 2*2*2 + 2
	// shortestTrend is the shortest run whose first quarter is enough to warm up.
	shortestTrend = 30 * time.Second
)

type usage [len(gauges)]float64

func measure(t *testing.T, s *harness.Sluice) (u usage) {
	metrics := harness.Get(t, s.Admin, s.Admin+"/metrics", "Authorization: Bearer "+token).Body
	for i, g := range gauges {
		_, text, _ := strings.Cut(metrics, "\n"+g.metric+" ")
		text, _, _ = strings.Cut(text, "\n")
		value, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err, g.metric)
		u[i] = value / g.unit
	}
	return u
}

// awaitRest gives idle connections to upstreams the time to close.
func awaitRest(t *testing.T, s *harness.Sluice, idle usage) usage {
	for start := time.Now(); ; time.Sleep(tickEvery) {
		if u := measure(t, s); leftOver(idle, u) == nil || time.Since(start) > wire.Patience {
			return u
		}
	}
}

func leftOver(idle, rest usage) (faults []string) {
	for i, g := range gauges {
		if g.returns && rest[i] > idle[i]+restSlack {
			faults = append(faults, fmt.Sprintf("%s: %.0f before the traffic, %.0f after it", g.name, idle[i], rest[i]))
		}
	}
	return faults
}

// judgeUsage takes the first quarter for a warm-up, and compares the medians of the second and the last.
func judgeUsage(out io.Writer, length time.Duration, idle usage, usages []usage, rest usage) []string {
	faults, quarter := leftOver(idle, rest), (len(usages)+3)/4
	fmt.Fprintf(out, "%-13s %6s %12s %13s %6s %8s\n", "", "idle", "2nd quarter", "last quarter", "bound", "at rest")
	for i, g := range gauges {
		early, late := median(usages[len(usages)/4:][:quarter], i), median(usages[len(usages)-quarter:], i)
		bound := early*growth + g.slack
		fmt.Fprintf(out, "%-13s %6.0f %12.0f %13.0f %6.0f %8.0f\n", g.name, idle[i], early, late, bound, rest[i])
		if length >= shortestTrend && late > bound {
			faults = append(faults, fmt.Sprintf("%s grew from %.0f to %.0f", g.name, early, late))
		}
	}
	if length < shortestTrend {
		fmt.Fprintf(out, "The bounds apply to runs of %v or more.\n", shortestTrend)
	}
	return faults
}

func median(usages []usage, gauge int) float64 {
	var values []float64
	for _, u := range usages {
		values = append(values, u[gauge])
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func TestGrowthAndLeftoversAreFaults(t *testing.T) {
	var flat, growing []usage
	for i := range 100 {
		warm, more := float64(min(i, 20)*5), float64(i*2)
		flat, growing = append(flat, usage{warm, warm, warm, warm}), append(growing, usage{more, more, more, more})
	}
	assert.Empty(t, judgeUsage(io.Discard, time.Minute, usage{}, flat, usage{}))
	assert.Len(t, judgeUsage(io.Discard, time.Minute, usage{}, growing, usage{}), len(gauges))
	assert.Len(t, judgeUsage(io.Discard, time.Second, usage{}, flat, usage{20, 20, 20, 20}), 2)
}
