//go:build linux

// Bench measures Sluice beside other proxies, on loopback, and holds it to its
// targets. Run it with `make bench`; plan.go lists what it measures.
//
// The proxy under load has one core; the load generator and the backend share
// another. That one may saturate first, so the figure to compare is CPU time per
// request. Machines drift, so contenders take turns, or run at the same time, and
// ratios are taken within a round.
//
// It prints Markdown, and exits 1 if a target is missed or a request fails.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	rounds := flag.Int("rounds", 7, "how many times each contender is measured; overheads get four times as many rounds, of one second")
	duration := flag.Duration("duration", 3*time.Second, "how long one measurement under load lasts, in whole seconds")
	only := flag.String("only", "", "run only the comparisons and Go benchmarks whose names match this `regexp`")
	proxies := flag.String("proxies", "", "run only the contenders in this comma-separated `list`")
	flag.Parse()

	switch {
	case flag.NArg() > 0:
		log.Fatalf("unexpected argument %q: -h lists the flags", flag.Arg(0))
	case *rounds < 1:
		log.Fatal("-rounds must be at least 1")
	case *duration < time.Second || *duration%time.Second != 0:
		log.Fatal("-duration must be a whole number of seconds, such as 3s")
	}
	chosen, err := fullPlan().choose(*only, *proxies)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, chosen, schedule{*rounds, *duration})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run prints each table as soon as it has it, so that a failure loses no earlier one.
func run(ctx context.Context, p plan, s schedule) error {
	dir, err := os.MkdirTemp("", "sluice-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bed, err := newTestbed(ctx, dir)
	if err != nil {
		return err
	}
	setup, err := bed.describe(ctx, p)
	if err != nil {
		return err
	}
	fmt.Print(setupSection(setup, s))

	var verdicts []verdict
	for _, b := range p.goBenchmarks {
		results, err := bed.runGoBenchmark(ctx, b, s.rounds)
		if err != nil {
			return fmt.Errorf("%s in %s: %w", b.name, b.pkg, err)
		}
		fmt.Print(goSection(b, results))
		for _, t := range b.targets {
			verdicts = append(verdicts, t.judge(b.name, results))
		}
	}
	for _, c := range p.comparisons {
		results, err := bed.compare(ctx, c, s)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Print(comparisonSection(c, results))
		for _, t := range c.targets {
			verdicts = append(verdicts, t.judge(c.name, results))
		}
	}
	fmt.Print(targetSection(verdicts))
	if slices.ContainsFunc(verdicts, func(v verdict) bool { return v.outcome == missed }) {
		return errors.New("a target was missed")
	}
	return nil
}

// choose returns the part of p that the flags -only and -proxies ask for.
func (p plan) choose(only, proxies string) (plan, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return plan{}, fmt.Errorf("-only: %w", err)
	}
	var known, wanted, names []string
	for _, c := range p.contenders() {
		known = append(known, strings.ToLower(c.name))
	}
	if wanted = known; proxies != "" {
		wanted = strings.Split(strings.ToLower(proxies), ",")
	}
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			return plan{}, fmt.Errorf("-proxies: %q is not one of %q", name, known)
		}
	}

	var chosen plan
	for _, b := range p.goBenchmarks {
		names = append(names, b.name)
		if pattern.MatchString(b.name) {
			chosen.goBenchmarks = append(chosen.goBenchmarks, b)
		}
	}
	for _, c := range p.comparisons {
		names = append(names, c.name)
		c.contenders = slices.DeleteFunc(slices.Clone(c.contenders), func(c contender) bool {
			return !slices.Contains(wanted, strings.ToLower(c.name))
		})
		if pattern.MatchString(c.name) && len(c.contenders) > 0 {
			chosen.comparisons = append(chosen.comparisons, c)
		}
	}
	if len(chosen.goBenchmarks)+len(chosen.comparisons) == 0 {
		return plan{}, fmt.Errorf("-only and -proxies leave none of %q", names)
	}
	return chosen, nil
}

// contenders returns each contender once.
func (p plan) contenders() []contender {
	var all []contender
	for _, comparison := range p.comparisons {
		for _, c := range comparison.contenders {
			if !slices.ContainsFunc(all, func(seen contender) bool { return seen.name == c.name }) {
				all = append(all, c)
			}
		}
	}
	return all
}
