package router_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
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
		hosts = hosts.With(map[string]*string{name: &name})
	}
	for name, want := range map[string]string{
		"a.example.com": "a.example.com", "b.example.com": "*.example.com",
		"a.b.example.com": "*", "example.com": "*", ".example.com": "*", "": "*",
	} {
		assert.Equal(t, want, *hosts.Find([]byte(name)), name)
	}
}

func TestChangedHostsAgreeWithAMapAndLeaveTheOldOnesAlone(t *testing.T) {
	const count = 2000
	random := rand.New(rand.NewPCG(1, 2))
	name := func(i int) string { return fmt.Sprint([]string{"", "*."}[i%2], i/2, ".test") }
	hosts, want := []router.Hosts[int]{{}}, []map[string]*int{{}}
	for step := range 40 {
		changes := map[string]*int{}
		for range 1 << random.IntN(12) {
			changes[name(random.IntN(count))] = []*int{nil, new(step)}[random.IntN(2)]
		}
		next := maps.Clone(want[step])
		maps.Copy(next, changes)
		hosts, want = append(hosts, hosts[step].With(changes)), append(want, next)
	}
	for step := range hosts {
		for i := range count {
			if hosts[step].Get(name(i)) != want[step][name(i)] {
				t.Fatalf("after %d changes, %s has the wrong value", step, name(i))
			}
		}
	}
}

func TestClaimsGiveANameToOneSourceInAnyOrder(t *testing.T) {
	site := func(source route.Source, origin string, locked bool, listen ...string) route.Site {
		return route.Site{Name: "a", Source: source, Host: &route.Host{Name: "a", Origin: origin, Locked: locked, Listen: listen}}
	}
	file, locked := site(route.File, "file:1", false, ":81"), site(route.File, "file:2", true)
	docker, ingress, stored := site(route.Docker, "container", true), site(route.Kubernetes, "ingress", false), site(route.Store, "api", false)
	for _, c := range []struct {
		sites, winners []route.Site
		conflicts      []string
	}{
		{[]route.Site{file}, []route.Site{file}, nil},
		{[]route.Site{file, docker, ingress}, []route.Site{ingress}, []string{"ingress over container", "ingress over file:1"}},
		{[]route.Site{ingress, stored}, []route.Site{stored}, []string{"api over ingress"}},
		{[]route.Site{file, locked, stored}, []route.Site{locked, file}, []string{"file:2 over api"}},
	} {
		for range 2 {
			claims := router.Claims{}.With(site(route.Store, "gone", false))
			gone := claims[0]
			for _, s := range c.sites {
				claims = claims.With(s)
			}
			claims = claims.Without(gone)
			var conflicts []string
			for _, conflict := range claims.Conflicts() {
				conflicts = append(conflicts, conflict.Winner.Origin+" over "+conflict.Loser.Origin)
			}
			assert.Equal(t, c.winners, claims.Winners())
			assert.Equal(t, c.conflicts, conflicts)
			slices.Reverse(c.sites)
		}
	}
}

// BenchmarkLookup finds a host and then a location, for names in random order.
func BenchmarkLookup(b *testing.B) {
	const count = 10_000
	all := map[string]*router.Locations[string]{}
	names := make([][]byte, count)
	for i := range names {
		names[i] = fmt.Appendf(nil, "app-%d.example.com", i)
		all[string(names[i])] = locations(b, "/", "/api", "/static/*")
	}
	hosts := new(router.Hosts[router.Locations[string]]).With(all)
	rand.New(rand.NewPCG(1, 2)).Shuffle(count, func(i, j int) { names[i], names[j] = names[j], names[i] })
	r := &exchange.Request{Path: []byte("/api/users/42")}
	for i := 0; b.Loop(); i++ {
		if found := hosts.Find(names[i%count]).Find(r); found == nil {
			b.Fatal("no location")
		}
	}
}
