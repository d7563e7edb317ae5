//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWrkResult(t *testing.T) {
	output := func(requests, not2xx, socketErrors int) string {
		return fmt.Sprintf("Requests/sec:  30000.00\nresult: %d requests, 3000100 us, p99 2500 us, %d not 2xx, %d socket errors\n",
			requests, not2xx, socketErrors)
	}
	got, err := parseResult(output(90000, 0, 0))
	require.NoError(t, err)
	assert.Equal(t, sample{requests: 90000, elapsed: 3000100 * time.Microsecond, p99: 2500 * time.Microsecond}, got)

	for want, bad := range map[string]string{
		"1 of 90000 replies": output(90000, 1, 0),
		"1 socket errors":    output(90000, 0, 1),
		"no request":         output(0, 0, 0),
		"no result":          "Requests/sec:  30000.00\n",
	} {
		_, err := parseResult(bad)
		assert.ErrorContains(t, err, want)
	}
}

func TestH2loadResult(t *testing.T) {
	const output = "Application protocol: h2\n\nfinished in 500.00ms, 400.00 req/s, 412.11KB/s\n" +
		"requests: 200 total, 200 started, 200 done, 200 succeeded, 0 failed, 0 errored, 0 timeout\n" +
		"traffic: 206.05KB (211000) total, 1.00KB (1024) headers (space savings 90.00%), 200.00KB (204800) data\n"
	var lines strings.Builder
	for micros := 200; micros > 0; micros-- {
		fmt.Fprintf(&lines, "1700000000000000\t200\t%d\n", micros)
	}
	requests := lines.String()
	got, err := parseH2load(output, requests, true, 1024)
	require.NoError(t, err)
	assert.Equal(t, sample{requests: 200, elapsed: time.Second / 2, p99: 198 * time.Microsecond}, got)

	for _, c := range []struct{ from, to, want string }{
		{"0 failed", "1 failed", "1 failed"},
		{"0 errored", "1 errored", "1 had errors"},
		{"0 timeout", "1 timeout", "1 timed out"},
		{"200 succeeded", "199 succeeded", "of 200 requests"},
		{"200 total, 200 started, 200 done, 200", "0 total, 0 started, 0 done, 0", "no request"},
		{"1700000000000000\t200\t7\n", "", "logged 199"},
		{"(204800) data", "(203776) data", "do not add up"},
		{"protocol: h2", "protocol: http/1.1", "did not speak HTTP/2"},
		{"requests:", "traffic:", "no result"},
		{"\t200\t7\n", "\t308\t7\n", "status 308"},
		{"\t200\t7\n", "\t-1\t7\n", "status -1"},
		{"\t200\t7\n", "\t200\n", "h2load's log"},
	} {
		_, err := parseH2load(strings.Replace(output, c.from, c.to, 1), strings.Replace(requests, c.from, c.to, 1), true, 1024)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestGoBenchmarkResults(t *testing.T) {
	got, err := parseGoBenchmarks(benchmemUnits(), `goos: linux
BenchmarkProxy/plain   	  100	 21000 ns/op	 48.7 MB/s	  0 B/op	 0 allocs/op
BenchmarkProxy/plain   	  100	 23000 ns/op	 44.5 MB/s	  1 B/op	 0 allocs/op
BenchmarkProxy/tls-2   	  100	 80.5 ns/op	 16 B/op	 2 allocs/op
PASS
`)
	require.NoError(t, err)
	assert.Equal(t, []goResult{
		{"BenchmarkProxy/plain", map[string][]float64{nsPerOp: {21000, 23000}, bytesPerOp: {0, 1}, allocsPerOp: {0, 0}}},
		{"BenchmarkProxy/tls", map[string][]float64{nsPerOp: {80.5}, bytesPerOp: {16}, allocsPerOp: {2}}},
	}, got)

	_, err = parseGoBenchmarks(benchmemUnits(), "PASS\nok  \trouter\t0.1s\n")
	assert.ErrorContains(t, err, "no benchmark ran")
	_, err = parseGoBenchmarks(benchmemUnits(), "BenchmarkProxy \tINFO listening\n 100\t 80 ns/op\t 16 B/op\t 2 allocs/op\n")
	assert.ErrorContains(t, err, "no ns/op")
}

func TestVersion(t *testing.T) {
	for output, want := range map[string]string{
		"nginx version: nginx/1.22.1\n":           "1.22.1",
		"HAProxy version 2.6.12-1+deb12u4 2026":   "2.6.12-1+deb12u4",
		"sluice devel (go1.26.8, linux/amd64)":    "devel",
		"sluice v0.3.0 (go1.26.8, linux/amd64)":   "0.3.0",
		"taskset: failed to execute h2load: gone": "",
	} {
		assert.Equal(t, want, parseVersion(output))
	}
}
