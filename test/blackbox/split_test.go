package blackbox

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func splitGroup(name string, weight int, lines ...string) string {
	return harness.Block(fmt.Sprintf("group %q", name), append(lines, fmt.Sprint("weight = ", weight))...)
}

func TestSplitSharesRequestsByWeight(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", roundRobin,
		splitGroup("stable", 80, named(t, "a"), named(t, "b")), splitGroup("canary", 20, named(t, "canary")), splitGroup("off", 0, named(t, "off"))))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		assert.Equal(t, map[string]int{"a": 8, "b": 8, "canary": 4}, tally(client, 20))
	})
}

func TestSplitByHashOnlyMovesKeysToAGrowingCanary(t *testing.T) {
	t.Parallel()
	stable, canary := named(t, "stable"), named(t, "canary")
	site := func(percent int) string {
		return harness.Site("app.test", `balance = "hash"`, `hash_by = "query:user"`, splitGroup("stable", 100-percent, stable), splitGroup("canary", percent, canary))
	}
	s := harness.Start(t, site(20))
	client := s.Dial(t, wire.H2C, "app.test")
	onCanary := func() (users []int) {
		for user := range 100 {
			if client.Get(fmt.Sprint("/?user=", user)).Body == "canary" {
				users = append(users, user)
			}
		}
		return users
	}
	few := onCanary()
	s.Reconfigure(site(60))
	many := onCanary()
	assert.InDelta(t, 20, len(few), 12)
	assert.InDelta(t, 60, len(many), 12)
	assert.Subset(t, many, few)
}

func TestSplitLeavesAGroupOnlyIfItCannotBeReached(t *testing.T) {
	t.Parallel()
	good, failing := splitGroup("good", 1, named(t, "good")), newMoody(t, wire.HTTP1, "failing")
	down := splitGroup("down", 1, harness.NewEndpoint(t, wire.HTTP1).HCL())
	failing.status.Store(500)
	s := harness.Start(t, harness.Host("app.test",
		harness.Location("/", good, splitGroup("failing", 1, failing.HCL())),
		harness.Location("/down", down, good),
		harness.Location("/off", down, splitGroup("off", 0, named(t, "off")))))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		assert.Equal(t, map[string]int{"good": 10, "failing": 10}, tally(client, 20))
		for body := noise(100 << 10); body != ""; body = body[:len(body)/30] {
			assertSame(t, "good"+body, client.Send(wire.Message{Method: "POST", Target: "/down", Body: body}).Reply().Body)
		}
		assertOwnReply(t, 502, client.Get("/off"))
	})
}

func TestSplitGroupsInheritOrReplaceTheHealthCheck(t *testing.T) {
	t.Parallel()
	own, heir := newMoody(t, wire.HTTP1, "own"), newMoody(t, wire.HTTP1, "heir")
	own.health.Store(500)
	heir.health.Store(500)
	s := harness.Start(t, harness.Site("app.test", healthCheck(`path = "/healthz"`),
		splitGroup("own", 1, healthCheck(), own.HCL()), splitGroup("heir", 1, heir.HCL())))
	s.AwaitLog("upstream unhealthy", heir.Address)
	assert.Equal(t, map[string]int{"own": 6}, tally(s.Dial(t, wire.HTTP1, "app.test"), 6))
}

func TestSplitMistakesAreRefused(t *testing.T) {
	t.Parallel()
	const up = `upstream "127.0.0.1:1" {}`
	assertMarkedMistakes(t, harness.Site, map[string]string{
		"!group \"a\" {\n" + up + "\n}":                       "weight",
		"group \"a\" {\n!weight = 1000001\n" + up + "\n}":     "1000000",
		"!" + splitGroup("a", 1):                              "has no upstream",
		splitGroup("a", 1, up) + "!" + splitGroup("a", 1, up): "already",
		splitGroup("a", 1, up) + "!" + up:                     "beside groups",
		splitGroup("a", 1, up, `!hash_by = "path"`):           "has no effect",
		splitGroup("a", 1, up, "!sticky {}"):                  "sticky",
	})
	assertMarkedMistakes(t, harness.Host, map[string]string{"!" + harness.Location("/", splitGroup("a", 0, up)): "every group has the weight 0"})
}
