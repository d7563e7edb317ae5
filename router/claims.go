// Package router decides what serves a request: it gives each name to one
// source, and finds hosts and locations. All of it is pure.
package router

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// Claims are the hosts of all sources that ask for one name, the strongest first.
// A value never changes once made.
type Claims []route.Site

// With returns the claims, and one more.
func (c Claims) With(site route.Site) Claims {
	next := append(slices.Clip(c), site)
	slices.SortFunc(next, func(a, b route.Site) int {
		return cmp.Or(
			cmp.Compare(strength(b), strength(a)),
			cmp.Compare(a.Host.Name, b.Host.Name),
			slices.Compare(a.Host.Listen, b.Host.Listen),
			cmp.Compare(a.Host.Transport(), b.Host.Transport()),
		)
	})
	return next
}

// Without returns the claims, but for one.
func (c Claims) Without(site route.Site) Claims {
	return slices.DeleteFunc(slices.Clone(c), func(s route.Site) bool { return s == site })
}

// strength is the priority of the source, unless the file has locked the host.
func strength(site route.Site) route.Source {
	if site.Source == route.File && site.Host.Locked {
		return route.Store + 1
	}
	return site.Source
}

// Winners returns the claims of the source that has the name. It may give
// the name to several hosts that listen on different addresses.
func (c Claims) Winners() []route.Site {
	if len(c) < 2 {
		return c
	}
	return slices.DeleteFunc(slices.Clone(c), func(s route.Site) bool { return s.Source != c[0].Source })
}

// Conflicts returns one for each claim of another source than the winners'.
func (c Claims) Conflicts() (conflicts []route.Conflict) {
	claim := func(s route.Site) route.Claim { return route.Claim{Source: s.Source, Origin: s.Host.Origin} }
	for _, site := range c {
		if site.Source != c[0].Source {
			conflicts = append(conflicts, route.Conflict{Name: site.Name, Winner: claim(c[0]), Loser: claim(site)})
		}
	}
	return conflicts
}
