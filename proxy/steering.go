package proxy

import (
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
	"github.com/sluice/sluice/router"
)

// steering is a location's [route.Steer] rules, compiled.
type steering []steerRule

type steerRule struct {
	metBy func(*exchange.Request) bool
	split string
}

// compileSteering returns nil if there are no rules.
func compileSteering(rules []route.Steer) (upstream.Steering, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	s := make(steering, len(rules))
	for i, rule := range rules {
		metBy, err := router.Matcher(rule.Match)
		if err != nil {
			return nil, err
		}
		s[i] = steerRule{metBy, rule.Split}
	}
	return s, nil
}

// Names implements [upstream.Steering].
func (s steering) Names(split string) bool {
	return slices.ContainsFunc(s, func(rule steerRule) bool { return rule.split == split })
}

// Steer implements [upstream.Steering].
func (s steering) Steer(r *exchange.Request) (split string, ok bool, err error) {
	for _, rule := range s {
		switch met := rule.metBy(r); {
		case router.Undecided(r):
			return "", false, router.ErrUndecided
		case met:
			return rule.split, true, nil
		}
	}
	return "", false, nil
}
