//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
)

func setupSection(rows [][]string, s schedule) string {
	method := fmt.Sprintf("Figures are medians. Rounds: %d, of about %s for each proxy. The proxy has one core; "+
		"the load generator and the backend share another. Overheads have %d rounds of %s.",
		s.rounds, s.duration, s.together().rounds, s.together().duration)
	return section("Setup", method, []string{"Part", "Model or version"}, rows)
}

func comparisonSection(c comparison, results samples) string {
	first, text := c.contenders[0].name, c.workload.String()
	figure, spreadName, spread := requestsPerCPUSecond(), "range", medianAndRange
	if c.together {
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
	text := fmt.Sprintf("%s, %d connections", w.generator().binary, w.connections)
	if w.http2 {
		text += fmt.Sprintf(" of %d streams", w.streams)
	}
	text += fmt.Sprintf(", replies of %d bytes", w.replySize)
	if w.tls {
		text += ", ECDSA P-256, " + cipher
	}
	return text + "."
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
	return section("Targets", "A ratio is the median of the ratios within each round.", []string{"What", "Target", "Measured", "Result"}, rows)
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
