package translate_test

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// render writes a state as the fixtures hold it.
func render(state route.State, detailed bool) string {
	var out strings.Builder
	if state.Peers != nil && !reflect.ValueOf(*state.Peers).IsZero() {
		fmt.Fprintf(&out, "peers %s\n", fields(state.Peers))
	}
	for _, host := range state.Hosts {
		fmt.Fprintf(&out, "host %s (%s)%s%s\n", host.Name, host.Origin, when(host.FallsBack, ", then *"), renderCertificate(host.Certificate))
		if detailed {
			out.WriteString(details("  ", "tls", host.TLS, "tcp", host.TCP, "listen", host.Listen))
		}
		for _, location := range host.Locations {
			kind := cmp.Or(when(location.Path.Exact, "exact"), when(location.Path.Literal, "prefix"), "pattern")
			target := cmp.Or(when(location.Fault != "", "503"), string(location.Backend), when(len(location.Splits) > 0, "its groups"), "its block")
			fmt.Fprintf(&out, "  %s %s -> %s (%s)%s\n", kind, strings.TrimPrefix(location.Name(), "="), target, location.Origin, when(location.Plain, ", also over HTTP"))
			if detailed {
				out.WriteString(renderDetails(location))
				continue
			}
			for _, block := range location.Blocks {
				fmt.Fprintf(&out, "    %s%s\n", block.Name, renderCredentials(block.Settings))
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(state.Backends)) {
		backend := state.Backends[id]
		fmt.Fprintf(&out, "backend %s%s\n", id, when(backend.Balance != route.LeastRequest, " by "+string(backend.Balance)))
		if detailed && backend.Balance == route.Hash {
			fmt.Fprintf(&out, "  of %v\n", append([]route.Key{backend.HashBy}, backend.HashAlso...))
		}
		for _, upstream := range backend.Upstreams {
			fmt.Fprintf(&out, "  %s%s%s%s\n", upstream.Address, when(upstream.Draining, " draining"), when(upstream.Protocol != "", " "+string(upstream.Protocol)), renderTLS(upstream.TLS)+when(upstream.ProxyProtocol != "", " with PROXY"))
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
	return " TLS" + when(tls.ServerName != "", " as "+tls.ServerName) + when(tls.InsecureSkipVerify, ", unverified") + when(tls.CA != "", ", with a CA") + when(tls.Key != "", ", with a client certificate")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// usual has the lines that nearly every location of ingress-nginx has, with the word that stands for each.
var usual = strings.NewReplacer(
	`    request_id {Header:"X-Request-ID" Quiet}`+"\n"+
		`    headers {Request:{Remove:["Proxy" "X-Original-Forwarded-For"] Set:{X-Forwarded-Port:"{port}" X-Forwarded-Scheme:"{scheme}" X-Scheme:"{scheme}"} DropUnderscores}}`+"\n",
	"    (usual headers)\n",
	"    timeouts {Connect:5s Response:1m0s Idle:1m0s Tunnel:1m0s}\n    retry {Attempts:3 OnTimeout}\n", "    (usual timeouts)\n",
)

func renderDetails(l route.Location) string {
	var out strings.Builder
	for _, block := range l.Blocks {
		fmt.Fprintf(&out, "    %s %s\n", block.Name, fields(block.Settings))
	}
	out.WriteString(details("    ", "groups", l.Splits, "steer", l.Steer, "sticky", l.Sticky, "error pages", l.ErrorPages,
		"unlogged", l.Unlogged, "timeouts", l.Timeouts, "retry", l.Retry))
	return usual.Replace(out.String())
}

// details gives a line to each pair of a name and a value that is not zero.
func details(indent string, pairs ...any) string {
	var out strings.Builder
	for pair := range slices.Chunk(pairs, 2) {
		if !reflect.ValueOf(pair[1]).IsZero() {
			fmt.Fprintf(&out, "%s%s %s\n", indent, pair[0], fields(pair[1]))
		}
	}
	return out.String()
}

// fields spells a value without its zero fields, and without the certificates that each run makes anew.
func fields(value any) string {
	v := reflect.Indirect(reflect.ValueOf(value))
	if stringer, ok := v.Interface().(fmt.Stringer); ok {
		return stringer.String()
	}
	var parts []string
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if value.Kind() == reflect.Bool && value.Bool() {
				parts = append(parts, field.Name)
			} else if !value.IsZero() {
				parts = append(parts, field.Name+":"+fields(value.Interface()))
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, key.String()+":"+fields(value.Interface()))
		}
		slices.Sort(parts)
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, fields(item.Interface()))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.String:
		return cmp.Or(when(strings.HasPrefix(v.String(), "-----BEGIN"), "PEM"), fmt.Sprintf("%q", v))
	default:
		return fmt.Sprint(v)
	}
	return "{" + strings.Join(parts, " ") + "}"
}
