package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestMissingBackendsLeaveRequestsToTheNextInLine(t *testing.T) {
	state := fileState()
	state.Backends = map[route.BackendID]*route.Backend{"up": podsAt(startPod(t, "up")), "spare": podsAt(startPod(t, "spare")), "empty": podsAt()}
	steer := []route.Steer{{Match: &route.Match{Query: map[string]route.ValuePattern{"c": "*"}}, Split: "c"}}
	state.Hosts = []*route.Host{{Name: "app.test", Locations: []route.Location{
		{Path: route.Path{Text: "/missing"}, Splits: []route.Split{{Weight: 1, Backend: "none"}, {Name: "b", Backup: true, Backend: "spare"}}},
		{Path: route.Path{Text: "/empty"}, Splits: []route.Split{{Name: "b", Weight: 9, Backup: true, Backend: "spare"}, {Weight: 1, Backend: "empty"}}},
		{Path: route.Path{Text: "/steered"}, Steer: steer, Splits: []route.Split{{Weight: 1, Backend: "empty"}, {Name: "c", Backend: "spare"}}},
		{Path: route.Path{Text: "/astray"}, Steer: steer, Splits: []route.Split{{Weight: 1, Backend: "up"}, {Name: "c", Backend: "none"}}},
		{Path: route.Path{Text: "/fault"}, Fault: "broken", ErrorPages: &route.ErrorPages{Statuses: []int{503}, Backend: "spare"}},
	}}}
	p, address, _ := start(t, state)
	for path, want := range map[string][2]string{
		"/missing":   {"spare", "as a backup"},
		"/empty":     {"spare", "as a backup"},
		"/steered?c": {"spare", `steered to the group "c"`},
		"/steered":   {"503", "503: no upstream"},
		"/astray?c":  {"up", "forwarded to 1 upstream ("},
		"/fault":     {"spare", "503: broken; the reply is replaced"},
	} {
		assert.Regexp(t, "^"+want[0], fetch(t, address, "app.test", path, nil).body, path)
		assert.Contains(t, explained(t, p, "app.test"+path), want[1], path)
	}
	assert.Contains(t, metricsText(p), `backend="spare"`)
}

func TestExplainLetsARequestPassAConditionalAnswer(t *testing.T) {
	state := withHost(t, fileState(), "app.test", startPod(t, "up"))
	when := &route.When{Value: "{path}", Matches: "^/old"}
	respond, redirect := route.NewBlock("respond"), route.NewBlock("redirect")
	respond.Settings.(*route.Respond).When = when
	*redirect.Settings.(*route.Redirect) = route.Redirect{To: "/", Status: http.StatusFound, When: when}
	host := state.Hosts[0]
	host.Locations[0].Blocks = []route.Block{redirect, respond}
	host.Locations = append(host.Locations, route.Location{Path: route.Path{Text: "/always"}, Blocks: []route.Block{redirect, route.NewBlock("respond")}})
	p, address, _ := start(t, state)
	assert.Regexp(t, "^up", fetch(t, address, "app.test", "/new", nil).body)
	assert.Contains(t, explained(t, p, "app.test/new"), "forwarded to 1 upstream")
	assert.Contains(t, explained(t, p, "app.test/always"), "answered by the block respond")
}

func TestBlocksOfOneNameEachKeepTheirState(t *testing.T) {
	limit := func(requests int) route.Block {
		block := route.NewBlock("rate_limit")
		settings := block.Settings.(*route.RateLimit)
		settings.Requests, settings.Per = requests, time.Hour
		return block
	}
	state := func(origin string) route.State {
		s := withHost(t, fileState(), "app.test", startPod(t, "up"))
		s.Hosts[0].Origin, s.Hosts[0].Locations[0].Blocks = origin, []route.Block{limit(100), limit(1)}
		return s
	}
	p, address, _ := start(t, state("first"))
	assert.Equal(t, http.StatusOK, fetch(t, address, "app.test", "/", nil).status)
	require.NoError(t, p.Publish(route.File, state("second")))
	assert.Equal(t, http.StatusTooManyRequests, fetch(t, address, "app.test", "/", nil).status)
}

func TestARequestThatCannotBeMatchedInTimeIsRefused(t *testing.T) {
	const slow = `(?=a)(a+)+$`
	state := withHost(t, withHost(t, fileState(), "app.test", startPod(t, "open")), "*", startPod(t, "any"))
	host, match := state.Hosts[0], &route.Match{Query: map[string]route.ValuePattern{"q": "^" + slow}}
	host.FallsBack = true
	host.Locations = append(host.Locations,
		route.Location{Path: route.Path{Text: "/match"}, Match: match, Fault: "guarded"},
		route.Location{Path: route.Path{Text: "/steer"}, Steer: []route.Steer{{Match: match}}, Backend: "app.test"})
	for i := range 100 {
		host.Locations = append(host.Locations, route.Location{Path: route.Path{Text: fmt.Sprintf("^/%s|^/%d$", slow, i)}, Fault: "guarded"})
	}
	p, address, _ := start(t, state)
	for _, prefix := range []string{"/", "/match?q=", "/steer?q="} {
		target := prefix + strings.Repeat("a", 64) + "b"
		began := time.Now()
		assert.Equal(t, http.StatusInternalServerError, fetch(t, address, "app.test", target, nil).status)
		assert.Contains(t, explained(t, p, "app.test"+target), "500: ")
		assert.Less(t, time.Since(began), 90*route.MatchTimeout, "the expressions share the request's time")
	}
}
