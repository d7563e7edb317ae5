//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	wrkScript = "wrk.lua"
	wrkTLS    = "openssl.cnf"
	h2loadLog = "h2load.tsv"
	cipher    = "TLS_AES_128_GCM_SHA256"

	// overrun is how long a load generator may outlast its measurement.
	overrun = 30 * time.Second
)

func (w workload) generator() program {
	if w.http2 {
		return program{binary: "h2load", versionArgs: []string{"--version"}}
	}
	return program{binary: "wrk", versionArgs: []string{"--version"}}
}

func (tb *testbed) generate(ctx context.Context, w workload, d time.Duration, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, d+overrun)
	defer cancel()
	shared := []string{"-t", "1", "-c", strconv.Itoa(w.connections)}
	cmd := tb.pinned(ctx, tb.loadCore, w.generator().binary, append(shared, args...)...)
	cmd.Env = append(cmd.Env, "OPENSSL_CONF="+tb.path(wrkTLS))
	return outputOf(cmd)
}

func (tb *testbed) wrk(ctx context.Context, url string, w workload, d time.Duration) (sample, error) {
	output, err := tb.generate(ctx, w, d, "--duration", strconv.Itoa(int(d.Seconds())), "--script", wrkScript, url, "--", strconv.Itoa(w.replySize))
	if err != nil {
		return sample{}, err
	}
	return parseWrk(output)
}

// h2load sends as many requests as take d at the given pace. Given a duration
// instead, it would not count the requests of a dropped connection as failed.
func (tb *testbed) h2load(ctx context.Context, url string, w workload, d time.Duration, pace float64) (sample, error) {
	count := max(int(pace*d.Seconds()), w.connections*w.streams)
	output, err := tb.generate(ctx, w, d, "-n", strconv.Itoa(count), "-m", strconv.Itoa(w.streams),
		"--tls13-ciphers", cipher, "--log-file", h2loadLog, url)
	if err != nil {
		return sample{}, err
	}
	requests, err := os.ReadFile(tb.path(h2loadLog))
	if err != nil {
		return sample{}, err
	}
	// h2load appends to a log that exists.
	if err := os.Remove(tb.path(h2loadLog)); err != nil {
		return sample{}, err
	}
	return parseH2load(output, string(requests))
}

// parseWrk reads the line that wrk.lua prints.
func parseWrk(output string) (sample, error) {
	var requests, elapsed, p99, not2xx, socketErrors int
	_, line, _ := strings.Cut(output, "result: ")
	_, err := fmt.Sscanf(line, "%d requests, %d us, p99 %d us, %d not 2xx, %d socket errors",
		&requests, &elapsed, &p99, &not2xx, &socketErrors)
	switch {
	case err != nil:
		return sample{}, fmt.Errorf("no result in wrk's output:\n%s", output)
	case not2xx > 0 || socketErrors > 0:
		return sample{}, fmt.Errorf("%d of %d replies were not 2xx, and there were %d socket errors", not2xx, requests, socketErrors)
	case requests == 0:
		return sample{}, errors.New("no request was answered")
	}
	return sample{requests: requests, elapsed: time.Duration(elapsed) * time.Microsecond, p99: time.Duration(p99) * time.Microsecond}, nil
}

// parseH2load reads h2load's summary, and its log, which has a line for each request.
func parseH2load(output, requests string) (sample, error) {
	var total, started, done, succeeded, failed, errored, timedOut int
	var took, bandwidth string
	var pace float64
	_, summary, _ := strings.Cut(output, "\nfinished in ")
	_, err := fmt.Sscanf(summary,
		"%s %f req/s, %s\nrequests: %d total, %d started, %d done, %d succeeded, %d failed, %d errored, %d timeout",
		&took, &pace, &bandwidth, &total, &started, &done, &succeeded, &failed, &errored, &timedOut)
	switch {
	case err != nil:
		return sample{}, fmt.Errorf("no result in h2load's output:\n%s", output)
	case succeeded < total || failed > 0 || errored > 0 || timedOut > 0:
		return sample{}, fmt.Errorf("of %d requests, %d failed, %d had errors and %d timed out", total, failed, errored, timedOut)
	case succeeded == 0:
		return sample{}, errors.New("no request was answered")
	case !strings.Contains(output, "Application protocol: h2"):
		return sample{}, fmt.Errorf("h2load did not speak HTTP/2:\n%s", output)
	}

	var latencies []time.Duration
	for line := range strings.Lines(requests) {
		var start, status, micros int64
		if _, err := fmt.Sscan(line, &start, &status, &micros); err != nil {
			return sample{}, fmt.Errorf("line %q of h2load's log: %w", line, err)
		}
		if status/100 != 2 {
			return sample{}, fmt.Errorf("a reply had status %d", status)
		}
		latencies = append(latencies, time.Duration(micros)*time.Microsecond)
	}
	if len(latencies) != succeeded {
		return sample{}, fmt.Errorf("h2load counted %d replies but logged %d", succeeded, len(latencies))
	}
	slices.Sort(latencies)
	// The pace is printed with more digits than the time.
	elapsed := time.Duration(float64(succeeded) / pace * float64(time.Second))
	return sample{requests: succeeded, elapsed: elapsed, p99: latencies[(len(latencies)*99-1)/100]}, nil
}
