//go:build e2e && linux

package node

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/servergroup"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

// testRollouts has pods that exit at once on SIGTERM, so only Sluice's drain saves their requests.
func testRollouts(t *testing.T, s site) {
	s.enableFeatures()
	var pods []string
	s.Await("Sluice's old pods have exited", func() error {
		if pods = s.pods("sluice", "sluice"); len(pods) != 2 {
			return fmt.Errorf("it has %q", pods)
		}
		return nil
	})
	base := cluster{token: s.adminToken()}
	for _, pod := range pods {
		base.replicas = append(base.replicas, replica{pod, s.Kubectl("get", "pod", pod, "--namespace=sluice", "--output=jsonpath={.status.podIP}")})
	}
	run := func(name string, test func(cluster)) {
		t.Run(name, func(t *testing.T) {
			c := base
			c.site, c.app = s.in(t), app{name: strings.ToLower(name)}
			test(c)
		})
	}
	// These mostly wait, so they are not held to one for each core as with t.Parallel.
	var together sync.WaitGroup
	together.Go(func() { run("Strategies", switchVersions) })
	together.Go(func() { run("Sizes", resizeAndTerminate) })
	together.Go(func() { run("Faults", deployBadVersions) })
	together.Wait()
	run("Takeover", killTheRunner)
}

func switchVersions(c cluster) {
	c.create(2)
	load := c.startLoad()
	rates := c.groups()["v000"].Rates
	require.NotNil(c.t, rates)
	assert.Positive(c.t, rates.RequestsPerSecond)
	assert.Zero(c.t, rates.ErrorsPerSecond)
	assert.Greater(c.t, rates.InFlight, int64(slowClients+1), "more than one replica has")

	c.rollout(c.group(1, 2, "strategy: blue-green, watch: {period: 1s}"), "deploy", "-f", "-")
	groups := c.expect(map[string]string{"v000": "disabled 2", "v001": "enabled 2"}, 1)
	assert.Equal(c.t, &servergroup.Rates{}, groups["v000"].Rates)
	assert.Positive(c.t, groups["v001"].Rates.RequestsPerSecond)

	c.rollout("", "rollback", c.app.name)
	groups = c.expect(map[string]string{"v000": "enabled 2", "v001": "disabled 2"}, 0)
	assert.Equal(c.t, &servergroup.Rates{}, groups["v001"].Rates)

	c.rollout(c.group(2, 2, "strategy: highlander"), "deploy", "-f", "-")
	c.awaitPods("v000", 0)
	c.awaitPods("v001", 0)
	c.expect(map[string]string{"v002": "enabled 2"}, 2)
	load.finish(100)
}

func resizeAndTerminate(c cluster) {
	c.create(3)
	load := c.startLoad()
	// The last pod needs its replacement first, and one of two does not.
	for _, size := range []int{1, 2} {
		c.rollout("", "resize", c.app.name+"-v000", strconv.Itoa(size))
		doomed := c.awaitPods("v000", size)[0]
		load.advance()
		c.rollout("", "terminate", doomed)
		assert.NotContains(c.t, c.awaitPods("v000", size), doomed)
	}
	c.rollout(c.group(1, 1, "strategy: none"), "deploy", "-f", "-")
	load.awaitAnswers(app{name: c.app.name, version: 1, replicas: 1})
	c.expect(map[string]string{"v000": "enabled 2", "v001": "enabled 1"}, 0, 1)
	load.finish(100)
}

func deployBadVersions(c cluster) {
	c.create(1)
	load := c.startLoad()
	neverReady := strings.Replace(c.group(1, 1, "strategy: highlander, readyTimeout: 5s"), "{port: 8080}", "{port: 8081}", 1)
	output, err := c.try(neverReady, "rollout", "deploy", "-f", "-")
	require.Error(c.t, err, output)
	assert.Regexp(c.t, "ROLLED_BACK: .*ready pods", output)
	c.expect(map[string]string{"v000": "enabled 1", "v001": "failed 0"}, 0)

	failing := strings.Replace(c.group(failingVersion, 1, "strategy: highlander, watch: {period: 1m}"), "abrupt", "abrupt, failing", 1)
	output, err = c.try(failing, "rollout", "deploy", "-f", "-")
	require.Error(c.t, err, output)
	assert.Regexp(c.t, "ROLLED_BACK: .*replies were 5xx", output)
	c.expect(map[string]string{"v000": "enabled 1", "v001": "failed 0", "v002": "failed 1"}, 0)
	load.finish(100)

	// Nothing can save the requests to a version that breaks down during its watch, so this has no load.
	id := c.rollout(c.group(3, 1, "strategy: highlander, watch: {period: 1m}"), "deploy", "-f", "-", "--wait=false")
	c.awaitStep(id, "the period to end")
	c.Kubectl("set", "image", "pod/"+c.awaitPods("v003", 1)[0], "app="+testbed.AppImage+"-missing")
	output, err = c.try("", "rollout", "status", id)
	require.Error(c.t, err, output)
	assert.Regexp(c.t, "ROLLED_BACK: .*none of its pods is ready", output)
	c.expectAnswers(0)
}

// killTheRunner loads only the replica that survives, as the other takes its requests with it.
func killTheRunner(c cluster) {
	runner := c.runner(c.create(1))
	i := slices.IndexFunc(c.replicas, func(r replica) bool { return strings.HasPrefix(runner, r.pod) })
	require.NotEqual(c.t, -1, i, "%s is none of %v", runner, c.replicas)
	victim := c.replicas[i].pod
	c.replicas = []replica{c.replicas[1-i]}

	release := c.holdRequest("v000")
	load := c.startLoad()
	id := c.rollout(c.group(1, 1, "strategy: highlander"), "deploy", "-f", "-", "--drain-timeout=5m", "--wait=false")
	c.awaitStep(id, "requests in flight")
	require.Equal(c.t, runner, c.runner(id))
	c.KillContainer("sluice", victim)
	killed := time.Now()
	c.Await("another replica runs the operation", func() error {
		if c.runner(id) == runner {
			return fmt.Errorf("%s still does", runner)
		}
		return nil
	})
	c.t.Logf("%s took over from %s after %v", c.runner(id), runner, time.Since(killed))
	c.expect(map[string]string{"v000": "disabled 1", "v001": "enabled 1"}, 1)

	release()
	c.rollout("", "status", id)
	c.awaitPods("v000", 0)
	c.expect(map[string]string{"v001": "enabled 1"}, 1)
	load.finish(100)
}

// cluster is the server groups of one application, behind a load balancer of the same name.
type cluster struct {
	site

	app   app
	token string
	// replicas carry its requests, and the first takes its commands.
	replicas []replica
}

type replica struct{ pod, ip string }

func (c cluster) entrances() (entrances []entrance) {
	for _, r := range c.replicas {
		entrances = append(entrances, entrance{node: c.node, http: r.ip + ":8080"})
	}
	return entrances
}

func (c cluster) startLoad() *load { return c.startMixedLoad(c.app, c.entrances()...) }

// group returns a manifest. The settings are the inside of a YAML flow mapping.
func (c cluster) group(version, replicas int, settings string) string {
	return fmt.Sprintf(`
apiVersion: sluice/v1
kind: ServerGroup
metadata: {name: %s}
spec: {replicas: %d, loadBalancers: [%[1]s], %[3]s, template: {spec: {containers: [
  {name: app, image: %q, imagePullPolicy: Never, args: [serve, "%d", abrupt],
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}}]}}}`,
		c.app.name, replicas, settings, testbed.AppImage, version)
}

// create deploys version 0, and returns the operation's id.
func (c cluster) create(replicas int) string {
	c.t.Helper()
	c.sluice(fmt.Sprintf(`
apiVersion: sluice/v1
kind: LoadBalancer
metadata: {name: %s}
spec: {ports: [{name: http, port: 80, targetPort: 8080}, {name: grpc, port: 81, targetPort: 8080}]}`, c.app.name), "apply", "-f", "-")
	c.Apply(c.app.secret(c.ca.Issue(c.app.secureHost())), c.app.ingress())
	for _, e := range c.entrances() {
		c.Await("the replica has the route", func() error {
			reply, err := e.once(c.t.Context(), c.app.plainURL())
			if err == nil && reply.status != http.StatusServiceUnavailable {
				return fmt.Errorf("it answers %d", reply.status)
			}
			return err
		})
	}
	id := c.rollout(c.group(0, replicas, "strategy: none"), "deploy", "-f", "-")
	c.expectAnswers(0)
	return id
}

// try returns all that a command prints. Those of the harness may not take as long as a rollout.
func (c cluster) try(input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, harness.Binary(c.t), args...)
	cmd.Env = []string{"HOME=" + c.t.TempDir(), "GORACE=atexit_sleep_ms=0", "SLUICE_SERVER=http://" + c.replicas[0].ip + ":7555", "SLUICE_TOKEN=" + c.token}
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (c cluster) sluice(input string, args ...string) string {
	c.t.Helper()
	output, err := c.try(input, args...)
	require.NoError(c.t, err, "sluice %q:\n%s", args, output)
	return output
}

// rollout returns the id of an operation that must succeed, and must not give up on a drain.
func (c cluster) rollout(input string, args ...string) string {
	c.t.Helper()
	start := time.Now()
	output := c.sluice(input, append([]string{"rollout"}, args...)...)
	c.t.Logf("after %v:\n%s", time.Since(start), output)
	assert.NotContains(c.t, output, "given up")
	return c.find(`operation/([^\s:]+)`, output)
}

func (c cluster) awaitStep(id, waitingFor string) {
	c.t.Helper()
	c.Await("the operation waits for "+waitingFor, func() error {
		if text := c.sluice("", "describe", "operation", id); !strings.Contains(text, waitingFor) {
			return fmt.Errorf("it is:\n%s", text)
		}
		return nil
	})
}

func (c cluster) runner(id string) string {
	c.t.Helper()
	return c.find(`Runner:?\s+(\S+)`, c.sluice("", "describe", "operation", id))
}

func (c cluster) find(pattern, text string) string {
	c.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(c.t, match, "no %s in:\n%s", pattern, text)
	return match[1]
}

// groups returns them by their versions.
func (c cluster) groups() map[string]servergroup.Status {
	c.t.Helper()
	var list struct {
		Items []struct{ Status servergroup.Status }
	}
	output := c.sluice("", "get", "servergroups", "-o", "json")
	// A replica that has just ended may cause a warning before it.
	require.NoError(c.t, json.NewDecoder(strings.NewReader(output[max(0, strings.Index(output, "{\n")):])).Decode(&list), output)
	groups := map[string]servergroup.Status{}
	for _, item := range list.Items {
		if item.Status.Cluster == c.app.name {
			groups[item.Status.Version] = item.Status
		}
	}
	return groups
}

// expect checks who answers, and each group's state and ready pods. It does not wait: the operation has.
func (c cluster) expect(want map[string]string, versions ...int) map[string]servergroup.Status {
	c.t.Helper()
	c.expectAnswers(versions...)
	groups, got := c.groups(), map[string]string{}
	for version, g := range groups {
		state := "disabled"
		if g.Enabled {
			state = "enabled"
		} else if g.Failed {
			state = "failed"
		}
		got[version] = fmt.Sprintf("%s %d", state, g.Ready)
	}
	require.Equal(c.t, want, got)
	return groups
}

func (c cluster) expectAnswers(versions ...int) {
	c.t.Helper()
	for _, e := range slices.Repeat(c.entrances(), 4) {
		reply, err := e.once(c.t.Context(), c.app.plainURL())
		require.NoError(c.t, err)
		require.Equal(c.t, http.StatusOK, reply.status, reply.body)
		version, err := strconv.Atoi(reply.version())
		require.NoError(c.t, err)
		require.Contains(c.t, versions, version)
	}
}

// awaitPods waits until a group has so many, those that are ending included, and returns their names.
func (c cluster) awaitPods(version string, count int) (pods []string) {
	c.t.Helper()
	c.Await(fmt.Sprintf("%s has %d pods", version, count), func() error {
		pods = strings.Fields(c.Kubectl("get", "pods", "--selector="+c.app.name+"-"+version, "--output=jsonpath={.items[*].metadata.name}"))
		if len(pods) != count {
			return fmt.Errorf("it has %q", pods)
		}
		return nil
	})
	return pods
}

// holdRequest keeps one in flight to an idle group, by holding back its body until release checks the reply.
func (c cluster) holdRequest(version string) (release func()) {
	c.t.Helper()
	target, err := url.Parse(c.app.plainURL())
	require.NoError(c.t, err)
	conn, err := c.entrances()[0].connect(c.t.Context(), target)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\nContent-Length: 4\r\n\r\nhe", target.Host)
	require.NoError(c.t, err)
	c.Await("the request is in flight", func() error {
		if rates := c.groups()[version].Rates; rates == nil || rates.InFlight != 1 {
			return fmt.Errorf("the rates are %+v", rates)
		}
		return nil
	})
	return func() {
		c.t.Helper()
		require.NoError(c.t, conn.SetDeadline(time.Now().Add(patience)))
		_, err := io.WriteString(conn, "ld")
		require.NoError(c.t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(c.t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(c.t, err)
		assert.Equal(c.t, "POST / held", string(body))
	}
}
