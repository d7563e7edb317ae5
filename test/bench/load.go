//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	wrkScript   = "wrk.lua"
	opensslConf = "openssl.cnf"
	bodyFile    = "body"
	h2loadLog   = "h2load.tsv"
	cipher      = "TLS_AES_128_GCM_SHA256"

	// firstPace is the guess, in requests per second, that sizes a warm-up by h2load.
	firstPace = 10_000
	// resultFormat is also in wrk.lua.
	resultFormat = "%d requests, %d us, p99 %d us, %d not 2xx, %d socket errors"

	// overrun is how long a load generator may outlast its measurement.
	overrun = 30 * time.Second
)

func (w workload) generator() program {
	switch {
	case w.reconnect:
		return program{binary: selfBinary}
	case w.http2 || w.leastRequests > 0:
		return program{binary: "h2load", versionArgs: []string{"--version"}}
	default:
		return program{binary: "wrk", versionArgs: []string{"--version"}}
	}
}

// load puts w on the proxy for about d.
func (tb *testbed) load(ctx context.Context, proxy *server, w workload, d time.Duration) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, d+overrun)
	defer cancel()
	switch w.generator().binary {
	case selfBinary:
		output, err := tb.generate(ctx, w, childCommand, handshakesRole, proxy.address.String(), strconv.Itoa(w.connections), strconv.Itoa(w.replySize), d.String())
		if err != nil {
			return sample{}, err
		}
		return parseResult(output)
	case "h2load":
		return tb.h2load(ctx, proxy, w, d)
	default:
		return tb.wrk(ctx, proxy, w, d)
	}
}

func (tb *testbed) generate(ctx context.Context, w workload, args ...string) (string, error) {
	return outputOf(tb.pinned(ctx, tb.loadCore, w.generator().binary, args...))
}

func (tb *testbed) wrk(ctx context.Context, proxy *server, w workload, d time.Duration) (sample, error) {
	args := []string{"-t", "1", "-c", strconv.Itoa(w.connections), "--duration", strconv.Itoa(int(d.Seconds())), "--script", wrkScript}
	for _, f := range w.fields() {
		args = append(args, "-H", f.name+": "+f.value)
	}
	args = append(args, w.call(proxy.address).url(), "--")
	for _, n := range []int{w.replySize, w.bodySize, w.heads, proxy.hosts} {
		args = append(args, strconv.Itoa(n))
	}
	output, err := tb.generate(ctx, w, append(args, hostFormat)...)
	if err != nil {
		return sample{}, err
	}
	return parseResult(output)
}

// h2load sends as many requests as take d at the proxy's last pace. Given a duration
// instead, it would not count the requests of a dropped connection as failed.
func (tb *testbed) h2load(ctx context.Context, proxy *server, w workload, d time.Duration) (sample, error) {
	count := max(int(cmp.Or(proxy.pace, firstPace)*d.Seconds()), w.connections*max(w.streams, w.leastRequests))
	args := []string{"-t", "1", "-c", strconv.Itoa(w.connections), "-n", strconv.Itoa(count), "--tls13-ciphers", cipher, "--log-file", h2loadLog}
	if w.http2 {
		args = append(args, "-m", strconv.Itoa(w.streams))
	} else {
		args = append(args, "--h1")
	}
	url, replySize := w.call(proxy.address).url(), w.replySize
	if w.grpc {
		frame, replyFrameSize, err := w.grpcFrames()
		if err != nil {
			return sample{}, err
		}
		if err := os.WriteFile(tb.path(bodyFile), frame, 0o600); err != nil {
			return sample{}, err
		}
		args = append(args, "-d", bodyFile, "-H", "content-type: application/grpc", "-H", "te: trailers")
		url, replySize = w.call(proxy.address).to(grpcMethod).url(), replyFrameSize
	}
	output, err := tb.generate(ctx, w, append(args, url)...)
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
	return parseH2load(output, string(requests), w.http2, replySize)
}

// parseResult reads the line that wrk.lua and the generator of handshakes print.
func parseResult(output string) (sample, error) {
	var requests, elapsed, p99, not2xx, socketErrors int
	_, line, _ := strings.Cut(output, "result: ")
	_, err := fmt.Sscanf(line, resultFormat, &requests, &elapsed, &p99, &not2xx, &socketErrors)
	switch {
	case err != nil:
		return sample{}, fmt.Errorf("no result in the load generator's output:\n%s", output)
	case not2xx > 0 || socketErrors > 0:
		return sample{}, fmt.Errorf("%d of %d replies were not 2xx, and there were %d socket errors", not2xx, requests, socketErrors)
	case requests == 0:
		return sample{}, errors.New("no request was answered")
	}
	return sample{requests: requests, elapsed: time.Duration(elapsed) * time.Microsecond, p99: time.Duration(p99) * time.Microsecond}, nil
}

// parseH2load reads h2load's summary, and its log, which has a line for each request.
func parseH2load(output, requests string, http2 bool, replySize int) (sample, error) {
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
	case http2 && !strings.Contains(output, "Application protocol: h2"):
		return sample{}, fmt.Errorf("h2load did not speak HTTP/2:\n%s", output)
	}

	// A failed gRPC call has status 200 too, but no message.
	data := regexp.MustCompile(`\((\d+)\) data`).FindStringSubmatch(output)
	if data == nil || data[1] != strconv.Itoa(succeeded*replySize) {
		return sample{}, fmt.Errorf("the bodies do not add up to %d of %d bytes:\n%s", succeeded, replySize, output)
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
	// The pace is printed with more digits than the time.
	elapsed := time.Duration(float64(succeeded) / pace * float64(time.Second))
	return sample{requests: succeeded, elapsed: elapsed, p99: percentile99(latencies)}, nil
}

func percentile99(latencies []time.Duration) time.Duration {
	slices.Sort(latencies)
	return latencies[(len(latencies)*99-1)/100]
}
