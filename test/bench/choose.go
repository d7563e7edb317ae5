//go:build linux

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// local is what -only takes for every part but the benchmarks with the e2e tag.
const local = "local"

// choose returns the part of p that the flags -only and -proxies ask for.
func (p plan) choose(only, proxies string) (plan, error) {
	parts, err := p.partsNamed(only)
	if err != nil {
		return plan{}, fmt.Errorf("-only: %w", err)
	}
	var known, wanted []string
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
		if slices.Contains(parts, b.name) {
			chosen.goBenchmarks = append(chosen.goBenchmarks, b)
		}
	}
	for _, c := range p.comparisons {
		c.contenders = slices.DeleteFunc(slices.Clone(c.contenders), func(c contender) bool {
			return !slices.Contains(wanted, strings.ToLower(c.name))
		})
		if slices.Contains(parts, c.name) && len(c.contenders) > 0 {
			chosen.comparisons = append(chosen.comparisons, c)
		}
	}
	if len(chosen.goBenchmarks)+len(chosen.comparisons) == 0 {
		return plan{}, fmt.Errorf("-proxies: none of them takes part in %q", parts)
	}
	return chosen, nil
}

// partsNamed refuses a pattern that matches nothing, as a target might go unjudged for a typing error.
func (p plan) partsNamed(patterns string) ([]string, error) {
	var all, locals, named []string
	for _, b := range p.goBenchmarks {
		all = append(all, b.name)
		if b.iterations == 0 {
			locals = append(locals, b.name)
		}
	}
	for _, c := range p.comparisons {
		all, locals = append(all, c.name), append(locals, c.name)
	}
	for text := range strings.SplitSeq(patterns, ",") {
		if strings.EqualFold(text, local) {
			named = append(named, locals...)
			continue
		}
		pattern, err := regexp.Compile("(?i)" + text)
		if err != nil {
			return nil, err
		}
		matches := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !pattern.MatchString(name) })
		if len(matches) == 0 {
			return nil, fmt.Errorf("%q matches none of %q", text, all)
		}
		named = append(named, matches...)
	}
	return named, nil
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
