//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func setupSection(rows [][]string, s schedule) string {
	method := fmt.Sprintf("Figures are medians. Rounds: %d, of about %s for each proxy. The proxy has one core; "+
		"the load generator and the backend share another. Proxies that share their core have %d rounds of %s. Go benchmarks on one core have rounds of %s.",
		s.rounds, s.duration, s.together().rounds, s.together().duration, s.benchtime())
	return section("Setup", method, []string{"Part", "Model or version"}, rows)
}

func comparisonSection(c comparison, results samples) string {
	switch c.method {
	case idle:
		return idleSection(c, results)
	case transfer:
		return transferSection(c, results)
	default:
		return loadSection(c, results)
	}
}

func loadSection(c comparison, results samples) string {
	first, text := c.contenders[0].name, c.workload.String()
	figure, spreadName, spread := requestsPerCPUSecond(), "range", medianAndRange
	if c.method == together {
		figure, spreadName, spread = cpuPerRequest(), "95 % confidence; range", medianAndConfidence
		text += " The proxies are loaded at the same time, and share their core."
	}
	var rows [][]string
	for _, contender := range c.contenders {
		rounds, ratio := results[contender.name], ""
		if contender.name != first {
			ratio = spread(figure.ratios(results[first], rounds))
		}
		rows = append(rows, []string{
			contender.name,
			fmt.Sprintf("%.1f", cpuPerRequest().median(rounds)),
			fmt.Sprintf("%.0f", requestsPerSecond().median(rounds)),
			fmt.Sprintf("%.2f", p99().median(rounds)),
			ratio,
		})
	}
	head := []string{
		"Proxy", cpuPerRequest().name, requestsPerSecond().name, p99().name,
		fmt.Sprintf("%s ÷ this, %s (%s)", first, figure.name, spreadName),
	}
	return section(c.name, text, head, rows)
}

func medianAndRange(ratios []float64) string {
	return fmt.Sprintf("%.2f× (%.2f–%.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
}

func medianAndConfidence(ratios []float64) string {
	interval := "too few rounds"
	if low, high, ok := confidence(ratios); ok {
		interval = fmt.Sprintf("%.3f–%.3f", low, high)
	}
	return fmt.Sprintf("%.3f× (%s; %.3f–%.3f)", median(ratios), interval, slices.Min(ratios), slices.Max(ratios))
}

func (w workload) String() string {
	generator := w.generator().binary
	if generator == selfBinary {
		generator = "Go's TLS client"
	}
	text := fmt.Sprintf("%s, %d connections", generator, w.connections)
	if w.http2 {
		text += fmt.Sprintf(" of %d streams", w.streams)
	}
	text += fmt.Sprintf(", replies of %d bytes", w.replySize)
	if w.tls {
		text += ", ECDSA P-256, " + cipher
	}
	text += "."
	if w.browser {
		text += fmt.Sprintf(" A request has %d fields, with %d bytes of cookies.", 1+len(w.fields()), len(cookies()))
	}
	if w.bodySize > 0 {
		text += fmt.Sprintf(" A request has a body of %d bytes, which the backend reads before it answers.", w.bodySize)
	}
	if w.reconnect {
		text += " Each request has a new connection, which is checked for a full handshake of TLS 1.3 with X25519, that cipher and one session ticket."
	}
	if w.leastRequests > 0 {
		text += fmt.Sprintf(" A round opens the connections anew, which counts, and lasts for at least %d requests on each.", w.leastRequests)
	}
	if w.grpc {
		text += " The backend is a grpc-go server, over h2c. The replies must add up to a whole message for each call, " +
			"and a grpc-go client checks the message and the status before and after."
	}
	if w.heads > 0 {
		text += fmt.Sprintf(" Both loads cycle through %d prepared requests, which name the proxy's hosts in a shuffled order. "+
			"Each host has its own location and upstream block, and has answered once before.", w.heads)
	}
	return text
}

func idleSection(c comparison, results samples) string {
	text := fmt.Sprintf("A new process gets %d connections, %d at a time, with one request on each. The figure is the growth of its resident memory "+
		"from before the first until %s after the last, so it includes garbage and fixed costs, but not the kernel's sockets. "+
		"Every connection must then serve another request.", c.workload.connections, idleOpenedAtOnce, idleTime)
	var rows [][]string
	for _, contender := range c.contenders {
		rounds := results[contender.name]
		rows = append(rows, []string{contender.name, fmt.Sprintf("%.2f", kibPerConnection().median(rounds)), strconv.Itoa(len(rounds))})
	}
	return section(c.name, text, []string{"Proxy", kibPerConnection().name, "rounds"}, rows)
}

func transferSection(c comparison, results samples) string {
	text := fmt.Sprintf("One reply over plain HTTP/1.1, once. The backend writes as fast as it can. The client checks every byte, and pauses for %s after each %d bytes. "+
		"Resident memory is read before the request, and %d times during the reply; growth is from the first reading to the highest.",
		transferPause, c.workload.replySize, transferPieces/piecesPerReading)
	var rows [][]string
	for _, contender := range c.contenders {
		s, row := results[contender.name][0], []string{contender.name}
		last := len(s.resident) - 1
		for _, at := range []int{0, last / 10, last / 2, last} {
			row = append(row, fmt.Sprintf("%.1f", float64(s.resident[at])/(1<<20)))
		}
		rows = append(rows, append(row, fmt.Sprintf("%.2f", growthMiB().of(s)), fmt.Sprintf("%.0f", s.elapsed.Seconds())))
	}
	return section(c.name, text, []string{"Proxy", "MiB before", "at a tenth", "at half", "at the end", growthMiB().name, "seconds"}, rows)
}

func goSection(b goBenchmark, results []goResult) string {
	var rows [][]string
	for _, r := range results {
		row := []string{r.name}
		for _, unit := range b.units {
			row = append(row, fmt.Sprintf("%.6g", median(r.figures[unit])))
		}
		rows = append(rows, row)
	}
	return section(b.name, strings.TrimSpace(b.method), append([]string{"Case"}, b.units...), rows)
}

func targetSection(verdicts []verdict) string {
	if len(verdicts) == 0 {
		return ""
	}
	var rows [][]string
	for _, v := range verdicts {
		rows = append(rows, []string{v.subject, v.target, v.measured, string(v.outcome)})
	}
	return section("Targets", "A ratio is the median of the ratios within each round. A target against the better of two peers has a row for each.", []string{"What", "Target", "Measured", "Result"}, rows)
}

// section returns a heading, a paragraph and a table in Markdown.
func section(title, text string, head []string, rows [][]string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "## %s\n\n%s\n\n", title, text)
	for _, row := range append([][]string{head, slices.Repeat([]string{"---"}, len(head))}, rows...) {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(row, " | "))
	}
	return out.String() + "\n"
}
