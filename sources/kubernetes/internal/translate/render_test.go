package translate_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// render writes a state as the fixtures hold it.
func render(state route.State) string {
	var out strings.Builder
	for _, host := range state.Hosts {
		fmt.Fprintf(&out, "host %s (%s)%s%s\n", host.Name, host.Origin, when(host.FallsBack, ", then *"), renderCertificate(host.Certificate))
		for _, location := range host.Locations {
			kind := cmp.Or(when(location.Path.Exact, "exact"), when(location.Path.Literal, "prefix"), "pattern")
			target := cmp.Or(when(location.Fault != "", "503"), string(location.Backend), "its block")
			fmt.Fprintf(&out, "  %s %s -> %s (%s)%s\n", kind, strings.TrimPrefix(location.Name(), "="), target, location.Origin, when(location.Plain, ", also over HTTP"))
			for _, block := range location.Blocks {
				fmt.Fprintf(&out, "    %s%s\n", block.Name, renderCredentials(block.Settings))
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(state.Backends)) {
		backend := state.Backends[id]
		fmt.Fprintf(&out, "backend %s%s\n", id, when(backend.Balance != route.LeastRequest, " by "+string(backend.Balance)))
		for _, upstream := range backend.Upstreams {
			fmt.Fprintf(&out, "  %s%s%s%s\n", upstream.Address, when(upstream.Draining, " draining"), when(upstream.Protocol != "", " "+string(upstream.Protocol)), renderTLS(upstream.TLS))
		}
	}
	for _, problem := range state.Problems {
		fmt.Fprintf(&out, "problem %s\n  %s\n", problem.Origin, problem.Message)
	}
	return out.String()
}

func renderCertificate(c *route.Certificate) string {
	if c == nil {
		return ""
	}
	return ", TLS: " + cmp.Or(when(c.Automatic, "automatic"), when(c.Unusable, "the last good of ")+c.Origin, "self-signed")
}

func renderCredentials(settings route.BlockSettings) string {
	switch s := settings.(type) {
	case *route.BasicAuth:
		return fmt.Sprintf(" %q %q %q", s.User, s.Pass, s.Htpasswd)
	case *route.OAuth2:
		return fmt.Sprintf(" %q %q", s.ClientID, s.ClientSecret)
	}
	return ""
}

func renderTLS(tls *route.UpstreamTLS) string {
	if tls == nil {
		return ""
	}
	return " TLS" + when(tls.ServerName != "", " as "+tls.ServerName) + when(tls.InsecureSkipVerify, ", unverified") + when(tls.CA != "", ", with a CA")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
