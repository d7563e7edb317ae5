package router_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

// locations files each pattern under its own text. A leading "=" makes it exact.
func locations(t testing.TB, patterns ...string) *router.Locations[string] {
	t.Helper()
	var l router.Locations[string]
	for _, label := range patterns {
		text, exact := strings.CutPrefix(label, "=")
		pattern, err := route.Path{Text: text, Exact: exact}.Parse()
		require.NoError(t, err)
		require.NoError(t, l.Add(pattern, nil, &label))
	}
	return &l
}

func find(l *router.Locations[string], path string) string {
	r := &exchange.Request{Path: []byte(path)}
	found := l.Find(r)
	if found == nil {
		return "none"
	}
	result := []string{*found}
	for _, c := range r.Captures {
		result = append(result, c.Name+"="+string(c.Value))
	}
	return strings.Join(result, " ")
}

func TestTheMostSpecificLocationWins(t *testing.T) {
	l := locations(t, "/", "/api", "=/api", "=/dir/", "/users/:id", "/users/me", "/users/:id/posts/:post", "=/users/:id/avatar",
		"/static", "/static/*", "/files/*", `^/v(\d+)/(?P<rest>.*)`, `^/v1/never`, `^/api$`, `^/static/.*\.php$`, "/a/b/c", "/:any/b/d")
	for path, want := range map[string]string{
		"/":                 "/",
		"/api":              "=/api",
		"/api/":             "/api",
		"/api/x":            "/api",
		"/apix":             "/",
		"/dir":              "/",
		"/dir/":             "=/dir/",
		"/users/":           "/",
		"/users/7":          "/users/:id id=7",
		"/users/7/x":        "/users/:id id=7",
		"/users/me/posts/1": "/users/me",
		"/users/7/posts/1":  "/users/:id/posts/:post id=7 post=1",
		"/users/me/avatar":  "=/users/:id/avatar id=me",
		"/static":           "/static",
		"/static/a/b":       "/static/* *=a/b",
		"/static/a\n.php":   `^/static/.*\.php$`,
		"/files":            "/files/* *=",
		"/v1/never":         `^/v(\d+)/(?P<rest>.*) 1=1 rest=never`,
		"/a/b/d":            "/:any/b/d any=a",
	} {
		assert.Equal(t, want, find(l, path), path)
	}
	assert.Equal(t, "none", find(locations(t, "/api", "=/"), "/other"))
	assert.Equal(t, "=/", find(locations(t, "/api", "=/"), "/"))
}

func TestAnyNumberOfSiblingsIsFound(t *testing.T) {
	var patterns []string
	for i := range 20 {
		patterns = append(patterns, fmt.Sprintf("/%d/x", i))
		l := locations(t, patterns...)
		for _, pattern := range patterns {
			require.Equal(t, pattern, find(l, pattern))
		}
	}
}

func TestHostsMatchExactlyThenByOneLabelThenAny(t *testing.T) {
	var hosts router.Hosts[string]
	assert.Nil(t, hosts.Find([]byte("example.com")))
	for _, name := range []string{"a.example.com", "*.example.com", "*"} {
		hosts.Add(name, &name)
	}
	for name, want := range map[string]string{
		"a.example.com": "a.example.com", "b.example.com": "*.example.com",
		"a.b.example.com": "*", "example.com": "*", ".example.com": "*", "": "*",
	} {
		assert.Equal(t, want, *hosts.Find([]byte(name)), name)
	}
}

func TestMergeGivesEachNameToOneSource(t *testing.T) {
	state := func(hosts ...*route.Host) route.State { return route.State{Hosts: hosts} }
	merged := router.Merge(map[route.Source]route.State{
		route.File: state(
			&route.Host{Name: "a", Aliases: []string{"www.a"}, Origin: "file:1"},
			&route.Host{Name: "locked", Locked: true, Origin: "file:2"},
		),
		route.Docker:     state(&route.Host{Name: "a", Origin: "container"}),
		route.Kubernetes: state(&route.Host{Name: "a", Origin: "ingress"}, &route.Host{Name: "b", Origin: "ingress"}),
		route.Store:      state(&route.Host{Name: "b", Aliases: []string{"locked"}, Locked: true, Origin: "api"}),
	})
	served := map[string]route.Source{}
	for _, site := range merged.Sites {
		served[site.Name] = site.Source
	}
	assert.Len(t, merged.Sites, len(served))
	assert.Equal(t, map[string]route.Source{"a": route.Kubernetes, "www.a": route.File, "b": route.Store, "locked": route.File}, served)

	var conflicts []string
	for _, c := range merged.Conflicts {
		conflicts = append(conflicts, fmt.Sprintf("%s: %s over %s", c.Name, c.Winner.Origin, c.Loser.Origin))
	}
	assert.Equal(t, []string{"locked: file:2 over api", "b: api over ingress", "a: ingress over container", "a: ingress over file:1"}, conflicts)
}

// BenchmarkLookup finds a host and then a location, for names in random order.
func BenchmarkLookup(b *testing.B) {
	const count = 10_000
	var hosts router.Hosts[router.Locations[string]]
	names := make([][]byte, count)
	for i := range names {
		names[i] = fmt.Appendf(nil, "app-%d.example.com", i)
		hosts.Add(string(names[i]), locations(b, "/", "/api", "/static/*"))
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(count, func(i, j int) { names[i], names[j] = names[j], names[i] })
	r := &exchange.Request{Path: []byte("/api/users/42")}
	for i := 0; b.Loop(); i++ {
		if found := hosts.Find(names[i%count]).Find(r); found == nil {
			b.Fatal("no location")
		}
	}
}
