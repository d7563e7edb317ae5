//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The units of `go test -benchmem`.
const (
	nsPerOp     = "ns/op"
	bytesPerOp  = "B/op"
	allocsPerOp = "allocs/op"
)

func benchmemUnits() []string { return []string{nsPerOp, bytesPerOp, allocsPerOp} }

// The units of the benchmarks that time writes.
const (
	medianMillis = "median-ms"
	maxMillis    = "max-ms"

	roundsRun    = "rounds"
	routeMillis  = "route-ms"
	podMillis    = "pod-ms"
	writeMillis  = "write-ms"
	cpuPerChange = "CPU-ms/change"
	readySeconds = "ready-s"
	earlyMiB     = "early-MiB"
	residentMiB  = "resident-MiB"
	peakMiB      = "peak-MiB"

	convergeSeconds = "converge-s"
	idleWrites      = "idle-writes"
)

// goResult holds the figures of a benchmark or sub-benchmark by unit, one for each round.
type goResult struct {
	name    string
	figures map[string][]float64
}

func (tb *testbed) runGoBenchmark(ctx context.Context, b goBenchmark, s schedule) ([]goResult, error) {
	log.Printf("running %s in %s", b.name, b.pkg)
	flags := []string{
		"-benchmem", fmt.Sprintf("-count=%d", s.rounds), fmt.Sprintf("-benchtime=%s", s.benchtime()),
		fmt.Sprintf("-exec=taskset -c %d", tb.proxyCore),
	}
	if b.iterations > 0 {
		flags = []string{"-tags=e2e", fmt.Sprintf("-benchtime=%dx", b.iterations)}
	}
	output, err := tb.goTool(ctx, slices.Concat([]string{"test", "-run=^$", "-bench=^" + b.name + "$"}, flags, []string{b.pkg})...)
	if err != nil {
		return nil, err
	}
	return parseGoBenchmarks(b.units, output)
}

// parseGoBenchmarks reads lines of a name, a count, and pairs of a figure and its unit.
// It refuses a result that it cannot read, which might be the one to miss a target.
func parseGoBenchmarks(units []string, output string) ([]goResult, error) {
	var results []goResult
	for line := range strings.Lines(output) {
		fields := strings.Fields(line)
		if !strings.HasPrefix(line, "Benchmark") || len(fields) == 1 {
			continue
		}
		// On several cores, their number is added to the name.
		name := regexp.MustCompile(`-\d+$`).ReplaceAllString(fields[0], "")
		at := slices.IndexFunc(results, func(r goResult) bool { return r.name == name })
		if at < 0 {
			at, results = len(results), append(results, goResult{name, map[string][]float64{}})
		}
		for _, unit := range units {
			figure, err := strconv.ParseFloat(fields[max(slices.Index(fields, unit)-1, 0)], 64)
			if err != nil {
				return nil, fmt.Errorf("no %s in %q: a benchmark must print nothing of its own", unit, line)
			}
			results[at].figures[unit] = append(results[at].figures[unit], figure)
		}
	}
	if len(results) == 0 {
		return nil, fmt.Errorf("no benchmark ran:\n%s", output)
	}
	return results, nil
}
