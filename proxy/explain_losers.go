package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

// fittingSites returns the sites of any listener that fit the name, the best first.
func (r *rehearsal) fittingSites() (sites []site) {
	for _, name := range router.NamesFor(r.hostname) {
		for _, site := range r.view.sites {
			if site.Name == name {
				sites = append(sites, site)
			}
		}
	}
	return sites
}

// addLostHosts puts the hosts that fit the name, but do not serve it, before the lost locations.
func (r *rehearsal) addLostHosts() {
	var lost []report.Loser
	names := router.NamesFor(r.hostname)
	for _, c := range r.view.conflicts {
		if !slices.Contains(names, c.Name) {
			continue
		}
		reason := fmt.Sprintf("the source %s ranks higher, and has this name in %s", c.Winner.Source, c.Winner.Origin)
		if c.Winner.Source < c.Loser.Source {
			reason = "the file has locked this name in " + c.Winner.Origin
		}
		lost = append(lost, report.Loser{Kind: "host", Name: c.Name, Source: c.Loser.Source, Origin: c.Loser.Origin, Reason: reason})
	}
	for _, site := range r.fittingSites() {
		if reason := r.whyNot(site); reason != "" {
			lost = append(lost, report.Loser{Kind: "host", Name: site.Name, Source: site.Source, Origin: site.Host.Origin, Reason: reason})
		}
	}
	r.Losers = slices.Insert(r.Losers, 0, lost...)
}

// whyNot is empty for the site that serves, and for one that the request failed before.
func (r *rehearsal) whyNot(site site) string {
	switch listen, server := site.Host.Listen, r.view.server; {
	case site.Host == r.site.Host:
		return ""
	case slices.Contains(r.visited, site.host):
		return `none of its locations matches, so it falls back to the host "*"`
	case len(listen) > 0 && (r.entrance == nil || !slices.Contains(ownBindings(site.Source, site.Host), r.entrance.binding)):
		return "it listens only on " + strings.Join(listen, ", ")
	case len(listen) == 0 && (r.entrance == nil || !slices.Contains(serverBindings(server), r.entrance.binding)):
		return cmp.Or(unserved(site.Host, server), "it listens only on the server's own addresses")
	case site.Host.TCP != nil && r.entrance.transport == route.HTTP:
		return "it takes only TLS connections"
	case r.Host != nil:
		return fmt.Sprintf("the name %q is more specific", r.Host.Name)
	}
	return ""
}

// addLostLocations adds those of the current host that fit the path, but for the winner, which may be nil.
func (r *rehearsal) addLostLocations(request *exchange.Request, winner *route.Location) {
	for i := range r.site.host.spec.Locations {
		l := &r.site.host.spec.Locations[i]
		if l == winner || !fitsPath(l, request) {
			continue
		}
		loser := report.Loser{Kind: "location", Name: l.Name(), Source: r.site.Source, Origin: l.Origin}
		// The conditions compile, or the host would be at fault.
		if unmet, _ := router.Unmet(l.Match, request); len(unmet) > 0 || winner == nil {
			loser.Reason = "the request does not meet its match on " + strings.Join(unmet, ", ")
		} else {
			loser.Reason = precedence(winner, l)
		}
		r.Losers = append(r.Losers, loser)
	}
}

// fitsPath draws on the request's time for expressions, so that a question costs no more than the request.
func fitsPath(l *route.Location, request *exchange.Request) bool {
	var alone router.Locations[route.Location]
	pattern, err := l.Path.Parse()
	return err == nil && alone.Add(pattern, nil, l) == nil && alone.Find(request) != nil
}

// precedence names the rule that puts one of two matching locations first.
func precedence(winner, loser *route.Location) string {
	won, _ := winner.Path.Parse() // both have matched
	lost, _ := loser.Path.Parse()
	rule := "is more specific"
	switch samePath := won.Key() == lost.Key(); {
	case samePath && winner.Match.Specificity() > loser.Match.Specificity():
		rule = "has more conditions"
	case samePath, won.Regexp != nil && lost.Regexp != nil:
		rule = "is written first"
	case won.Exact && !lost.Exact:
		rule = "is exact"
	case won.Regexp != nil:
		rule = "is a regular expression, and those are tried first"
	}
	return fmt.Sprintf("the location %q %s", winner.Name(), rule)
}
