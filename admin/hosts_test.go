package admin

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
)

func TestHostsAreChosenAndPaged(t *testing.T) {
	leadsTo := func(upstreams ...report.Upstream) []report.Location {
		return []report.Location{{Name: "/cart", Backends: []report.Backend{{Upstreams: upstreams}}}}
	}
	f := newFixture(t)
	f.proxy.hosts = []report.Host{
		{Name: "a", Aliases: []string{"www"}, Locations: leadsTo(report.Upstream{Address: "10.0.0.1:80", Healthy: true})},
		{Name: "b", Source: route.Kubernetes, Origin: "Ingress shop/web", Locations: leadsTo(report.Upstream{Address: "10.0.0.2:80"})},
		{Name: "c", Locations: leadsTo()},
		{Name: "d", Fault: "broken"},
		{Name: "e", Locations: []report.Location{{Fault: "closed"}}},
		{Name: "f", Locations: []report.Location{{Name: "/responds"}}},
	}
	type found struct {
		names string
		total int
	}
	for query, want := range map[string]found{
		"":                                {"abcdef", 6},
		"name=A":                          {"a", 1},
		"name=www":                        {"a", 1},
		"name=ww":                         {"", 0},
		"search=ww":                       {"a", 1},
		"search=/cart":                    {"abc", 3},
		"search=10.0.0.2":                 {"b", 1},
		"search=INGRESS+kubernetes":       {"b", 1},
		"search=ingress+www":              {"", 0},
		"unhealthy=true":                  {"bcde", 4},
		"unhealthy=true&offset=1&limit=2": {"cd", 4},
		"offset=5&limit=2":                {"f", 6},
		"offset=9223372036854775807":      {"", 6},
	} {
		var page struct {
			Items []struct{ Name string }
			Total int
		}
		require.NoError(t, json.Unmarshal(f.do("GET /api/v1/hosts?"+query, "").Body.Bytes(), &page))
		var names strings.Builder
		for _, host := range page.Items {
			names.WriteString(host.Name)
		}
		assert.Equal(t, want, found{names.String(), page.Total}, query)
	}
	for _, query := range []string{"limit=0", "limit=", "offset=-1", "offset=x", "unhealthy=very"} {
		name, _, _ := strings.Cut(query, "=")
		assertReply(t, f.do("GET /api/v1/hosts?"+query, ""), 400, name+" is ")
	}
}
