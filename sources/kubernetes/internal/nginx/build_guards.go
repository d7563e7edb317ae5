package nginx

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// guards adds the blocks that decide who may pass.
func (r *reader) guards() {
	basic, external := r.basic.on, r.external.URL != ""
	if underAny(r.place.Path, r.settings.noAuthPaths) {
		basic, external = false, false
	}
	var exempt route.Networks
	for _, owned := range r.filters() {
		if filter := owned.filter; r.satisfy == "any" && (basic || external) && exempt == nil && len(filter.Allow) > 0 && (owned.listed || len(filter.Deny) == 0) {
			// A denied address stays out even with credentials, which is the safe side of nginx's rule.
			if exempt, filter.Allow = filter.Allow, nil; len(filter.Deny) == 0 {
				continue
			}
		}
		r.add(owned.owner, "ip_filter", guarding, owned.filter)
	}
	if basic && r.basic.htpasswd != "" {
		r.add("auth-secret", "basic_auth", authenticating, &route.BasicAuth{Htpasswd: r.basic.htpasswd, Realm: r.basic.realm, Exempt: exempt})
	}
	if external {
		r.external.Exempt, r.external.RenameHeaders = exempt, r.snippet.fromAuth
		if r.external.Signin == "" {
			r.external.SigninParameter = "rd"
		}
		if cache := r.external.Cache; cache != nil && len(cache.For) == 0 {
			r.external.Cache = nil
		}
		r.add("auth-url", "forward_auth", authenticating, new(r.external))
	} else if len(r.snippet.fromAuth) > 0 {
		r.add("configuration-snippet", "headers", forwarding, &route.Headers{Request: route.HeaderChanges{Remove: slices.Sorted(maps.Keys(r.snippet.fromAuth))}})
	}
	if basic && external && r.satisfy == "any" {
		r.note("satisfy", differsf("a client outside the allowed ranges must pass both basic and external authentication"))
	}
}

type ownedFilter struct {
	owner  string
	filter *route.IPFilter
	// listed is set if it is that of the annotations.
	listed bool
}

// filters lets the rules of a location replace those of its server, as nginx does.
func (r *reader) filters() (filters []ownedFilter) {
	if len(r.allowed)+len(r.denied) > 0 {
		filters = append(filters, ownedFilter{"whitelist-source-range", &route.IPFilter{Allow: r.allowed, Deny: r.denied}, true})
	}
	var rules accessList
	var owner string
	for _, layer := range r.layers() {
		if layer.inherited && (len(filters) > 0 || rules.used) {
			break
		}
		if rules = rules.then(layer.access); layer.access.used {
			owner = cmp.Or(owner, layer.owner)
		}
	}
	if filter := rules.filter(); filter != nil {
		filters = append(filters, ownedFilter{owner, filter, false})
	}
	return filters
}

func underAny(path string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
