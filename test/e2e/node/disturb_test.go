//go:build e2e && linux

package node

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func testNoLostRequest(t *testing.T, s site) {
	checkWebSocket := s.openWebSocket(steady)
	require.NoError(t, checkWebSocket())
	for _, step := range []struct {
		name string
		run  func(site)
	}{
		{"RollingUpdates", rollTenTimes},
		{"Scaling", scaleUpAndDown},
		{"APIServerRestart", restartAPIServer},
	} {
		t.Run(step.name, func(t *testing.T) {
			step.run(s.in(t))
			assert.NoError(t, checkWebSocket(), "the WebSocket to an untouched application")
		})
	}
}

// rollTenTimes rolls two applications at once. The pods of the abrupt one close
// their listener before Sluice can know, so only what may be sent twice is safe there.
func rollTenTimes(s site) {
	abrupt, gentle := app{name: "abrupt", replicas: 2}, app{name: "gentle", replicas: 2, preStop: 1}
	s.deploy(abrupt, gentle)
	gets, posts := s.startLoad(abrupt, http.MethodGet), s.startLoad(gentle, http.MethodGet, http.MethodPost)
	for version := 1; version <= 10 && !s.t.Failed(); version++ {
		abrupt.version, gentle.version = version, version
		s.change(abrupt, gentle)
		gets.awaitAnswers(abrupt)
		posts.awaitAnswers(gentle)
	}
	s.awaitSurplusGone(abrupt)
	s.awaitSurplusGone(gentle)
	gets.finish(500)
	posts.finish(500)
}

// scaleUpAndDown takes nine of ten pods away at once, with and without a preStop sleep.
func scaleUpAndDown(s site) {
	abrupt, gentle := app{name: "abrupt-scaled", replicas: 1}, app{name: "gentle-scaled", replicas: 1, preStop: 1}
	s.deploy(abrupt, gentle)
	gets, posts := s.startLoad(abrupt, http.MethodGet), s.startLoad(gentle, http.MethodGet, http.MethodPost)
	for _, replicas := range []int{10, 1} {
		abrupt.replicas, gentle.replicas = replicas, replicas
		s.change(abrupt, gentle)
		gets.awaitAnswers(abrupt)
		posts.awaitAnswers(gentle)
	}
	s.awaitSurplusGone(abrupt)
	s.awaitSurplusGone(gentle)
	gets.finish(100)
	posts.finish(100)
}

func restartAPIServer(s site) {
	load := s.startLoad(steady, http.MethodGet, http.MethodPost)
	s.KillAPIServer()
	load.advance()
	s.StartAPIServer()
	// This is served only once Sluice, the controllers, the kubelet and kube-proxy all follow changes again.
	s.deploy(app{name: "latecomer", replicas: 1, annotations: "sluice.ingress/upstream: service"})
	load.finish(100)
}

// testUpgrade also shows what must not change with Sluice's pods: the admin token, and the Events.
func testUpgrade(t *testing.T, s site) {
	broken := app{name: "broken", annotations: "sluice.ingress/upstream: sideways"}
	s.Apply(broken.service(), broken.secret(s.ca.Issue(broken.secureHost())), broken.ingress())
	s.Await("the Ingress has an Event", func() error {
		if len(s.events(broken)) == 0 {
			return fmt.Errorf("%s has none", broken.name)
		}
		return nil
	})
	token := s.adminToken()

	underLoad := func(s site, workload string, pods int) {
		load := s.startLoad(steady, http.MethodGet, http.MethodPost)
		s.upgrade(workload, pods, "podAnnotations.upgraded="+workload)
		load.finish(100)
	}
	t.Run("DaemonSet", func(t *testing.T) { underLoad(s.in(t), "daemonset/sluice", 1) })
	t.Run("Deployment", func(t *testing.T) {
		s := s.in(t)
		s.upgrade("deployment/sluice", 2, "kind=Deployment", "replicas=2")
		s.awaitServed(steady)
		underLoad(s, "deployment/sluice", 2)
	})

	assert.Contains(t, s.admin(token, "status"), "sideways")
	events := s.events(broken)
	require.Len(t, events, 1)
	assert.Equal(t, "Warning", events[0].Type)
	assert.Equal(t, 1, events[0].Count)
	assert.Contains(t, events[0].Message, "sideways")
	assert.Empty(t, s.events(steady))
}
