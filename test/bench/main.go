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
	"slices"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	if len(os.Args) > 1 && os.Args[1] == childCommand {
		if err := runChild(os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	rounds := flag.Int("rounds", 7, "how many times each contender is measured; those that share a core get more rounds, of one second")
	duration := flag.Duration("duration", 3*time.Second, "how long one measurement under load lasts, in whole seconds")
	only := flag.String("only", "", "run only the parts whose names match a regexp in this comma-separated `list`, in any case; "+
		local+" stands for all that need no Kubernetes or store")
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
		results, err := bed.runGoBenchmark(ctx, b, s)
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
