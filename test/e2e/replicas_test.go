//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func replicaConfig(storeURL string, more ...string) []string {
	return append(more,
		harness.Block("store", harness.Set("url", storeURL)),
		harness.Block("admin", harness.Set("listen", "127.0.0.1:0"), harness.Set("token", adminToken)),
	)
}

func startStoreReplica(t *testing.T, storeURL string, more ...string) controller {
	return controller{harness.Start(t, replicaConfig(storeURL, more...)...), t}
}

// callAPI may be used from any goroutine.
func (c controller) callAPI(method, path, text string) (status int, body string, err error) {
	request, err := http.NewRequest(method, "http://"+c.Admin+"/api/v1/"+path, strings.NewReader(text))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "text/plain")
	request.Close = true
	response, err := (&http.Client{Timeout: wire.Patience}).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

func (c controller) tryStoring(name string, lines ...string) int {
	c.t.Helper()
	status, _, err := c.callAPI(http.MethodPut, "routes/"+name, strings.Join(lines, "\n"))
	require.NoError(c.t, err)
	return status
}

func (c controller) storeHost(name string, lines ...string) {
	c.t.Helper()
	require.Contains(c.t, []int{http.StatusOK, http.StatusCreated}, c.tryStoring(name, lines...))
}

type replicaStatus struct {
	route.Status
	Store    report.Store
	Replicas []report.Replica
	raw      string
}

func (c controller) wholeStatus() replicaStatus {
	c.t.Helper()
	_, body, err := c.callAPI(http.MethodGet, "status", "")
	require.NoError(c.t, err)
	status := replicaStatus{raw: body}
	require.NoError(c.t, json.Unmarshal([]byte(body), &status), body)
	return status
}

func (c controller) awaitStoreDegraded(want bool) {
	c.t.Helper()
	harness.Await(c.t, fmt.Sprint("the store's being degraded is ", want), func() bool {
		return want == slices.ContainsFunc(c.wholeStatus().Sources, func(s route.SourceStatus) bool { return s.Name == route.Store && s.Degraded })
	})
}

func onEachDatabase(t *testing.T, test func(t *testing.T, db *testbed.Database)) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, ...string) *testbed.Database{"redis": testbed.StartRedis, "postgres": testbed.StartPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func TestReplicasShareHostsAndCookiesAndAskEachOther(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		a, b := startStoreReplica(t, db.URL()), startStoreReplica(t, db.URL())
		one, two := harness.Serve(t, wire.HTTP1, harness.Named("one")), harness.Serve(t, wire.HTTP1, harness.Named("two"))
		a.storeHost("app.test", harness.Location("/", "sticky {}", one.HCL(), two.HCL()))
		b.awaitAnswers("app.test/", "one", "two")
		a.awaitAnswers("app.test/", "one", "two")

		first := a.Get("app.test/")
		cookie, _, _ := strings.Cut(first.Fields.Get("Set-Cookie"), ";")
		for range 4 {
			assert.Equal(t, first.Body, b.Get("app.test/", "Cookie: "+cookie).Body)
		}

		// A replica that could not be asked would have an error.
		harness.Await(t, "both replicas serve the store's revision", func() bool {
			status := a.wholeStatus()
			return len(status.Replicas) == 2 && !slices.ContainsFunc(status.Replicas, func(r report.Replica) bool {
				return r.Error != "" || r.Revision != status.Store.Revision
			})
		})
	})
}

func TestAClusterLimitIsDividedAmongTheLiveReplicas(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		site := harness.Host("app.test",
			harness.Block("rate_limit", "requests = 6", harness.Set("per", "24h"), harness.Set("key", "path"), harness.Set("scope", "cluster")),
			harness.Respond("app"))
		paths := 0
		awaitShare := func(c controller, want int) {
			t.Helper()
			harness.Await(t, fmt.Sprint("a replica admits ", want), func() bool {
				paths++
				admitted := 0
				for range 7 {
					if c.Get(fmt.Sprint("app.test/", paths)).Body == "app" {
						admitted++
					}
				}
				return admitted == want
			})
		}
		a := startStoreReplica(t, db.URL(), site)
		awaitShare(a, 6)
		b, c := startStoreReplica(t, db.URL(), site), startStoreReplica(t, db.URL(), site)
		for _, replica := range []controller{a, b, c} {
			awaitShare(replica, 2)
		}
		c.Signal(syscall.SIGTERM)
		c.AwaitExit()
		awaitShare(a, 3)
	})
}

func TestAStoresPasswordReachesNeitherTheLogNorTheAPI(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		const password = "wrong-password"
		storeURL, err := url.Parse(db.URL())
		require.NoError(t, err)
		storeURL.User = url.UserPassword("stranger", password)
		c := controller{harness.New(t), t}
		c.WriteConfig(replicaConfig(storeURL.String())...)
		c.Launch("run")
		c.Admin = c.AwaitLog("listening", `"protocol":"admin"`).Address
		c.AwaitLog("waiting for the store")
		_, refusal, err := c.callAPI(http.MethodPut, "routes/app.test", harness.Respond("app"))
		require.NoError(t, err)
		status := c.wholeStatus()
		assert.NotEmpty(t, status.Store.Error)
		assert.NotContains(t, status.raw+refusal+c.Stderr(), password)
	})
}

func TestKillingSluiceLosesNoAcknowledgedWrite(t *testing.T) {
	survive := func(t *testing.T, storeURL string) {
		c := startStoreReplica(t, storeURL)
		var acknowledged []string
		for round := range 3 {
			names := make(chan string)
			go func() {
				defer close(names)
				for i := 0; ; i++ {
					name := fmt.Sprintf("h%d-%d.test", round, i)
					if status, _, err := c.callAPI(http.MethodPut, "routes/"+name, harness.Respond(name)); err != nil || !assert.Equal(t, http.StatusCreated, status) {
						return
					}
					names <- name
				}
			}()
			for name := range names {
				if acknowledged = append(acknowledged, name); strings.HasSuffix(name, "-15.test") {
					time.Sleep(time.Duration(round) * time.Millisecond) // to meet the next write at another stage
					c.Kill()
				}
			}
			c.Run("run")
		}
		require.GreaterOrEqual(t, len(acknowledged), 3*16)
		for _, name := range acknowledged {
			assert.Equal(t, name, c.Get(name+"/").Body)
		}
	}
	t.Run("file", func(t *testing.T) { survive(t, "file:sluice.db") })
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) { survive(t, db.URL()) })
}

func TestTrafficGoesOnWhileTheStoreIsDown(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		c := startStoreReplica(t, db.URL())
		c.storeHost("app.test", harness.Location("/", harness.Serve(t, wire.HTTP1, harness.Named("app")).HCL()))
		c.storeHost("secure.test", "self_signed = true", harness.Respond("secure"))
		c.awaitAnswers("secure.test/", "308")
		load := c.StartLoad("app.test")

		db.Freeze()
		start := time.Now()
		assert.Equal(t, http.StatusServiceUnavailable, c.tryStoring("new.test", harness.Respond("new")))
		assert.Less(t, time.Since(start), 5*time.Second)
		assert.Equal(t, "secure", c.Dial(t, wire.HTTP1TLS, "secure.test").Get("/").Body)
		db.Thaw()

		db.Stop()
		c.awaitStoreDegraded(true)
		assert.Equal(t, http.StatusServiceUnavailable, c.tryStoring("new.test", harness.Respond("new")))
		assert.Equal(t, http.StatusOK, c.probe("/readyz"))
		load.Await(20)

		db.Start()
		c.awaitStoreDegraded(false)
		c.storeHost("new.test", harness.Respond("new"))
		c.awaitAnswers("new.test/", "new")
		load.Stop()
	})
}

func TestAnEmptiedStorePrunesNothingUntilAnOperatorDecides(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		c := startStoreReplica(t, db.URL())
		c.storeHost("app.test", harness.Respond("app"))
		require.Zero(t, c.Exec("store", "export", "-o", "backup").Code)
		empty := func() {
			db.Wipe()
			harness.Await(t, "the replica says what to do", func() bool { return strings.Contains(c.wholeStatus().Store.Error, "sluice store accept") })
			assert.Equal(t, []string{"app"}, c.answers("app.test/"))
			assert.Equal(t, http.StatusServiceUnavailable, c.tryStoring("new.test", harness.Respond("new")))
		}

		empty()
		require.Zero(t, c.Exec("store", "import", "backup").Code)
		c.awaitStoreDegraded(false)
		assert.Equal(t, []string{"app"}, c.answers("app.test/"))

		empty()
		require.Zero(t, c.Exec("store", "accept").Code)
		c.awaitAnswers("app.test/", "404")
		c.storeHost("new.test", harness.Respond("new"))
	})
}

func TestAReplicaThatRestartsDuringAnOutageServesItsCopy(t *testing.T) {
	t.Parallel()
	db := testbed.StartRedis(t)
	c := startStoreReplica(t, db.URL())
	c.storeHost("app.test", harness.Respond("app"))
	c.Signal(syscall.SIGTERM)
	c.AwaitExit()
	db.Stop()

	start := time.Now()
	c.Launch("run")
	c.HTTP = c.AwaitLog("listening", `"protocol":"http"`).Address
	c.Admin = c.AwaitLog("listening", `"protocol":"admin"`).Address
	assert.Equal(t, http.StatusOK, c.probe("/healthz"))
	assert.Equal(t, []string{"503"}, c.answers("app.test/"))
	for c.probe("/readyz") != http.StatusOK {
		require.Less(t, time.Since(start), localcopy.Patience+wire.Patience)
		time.Sleep(200 * time.Millisecond)
	}
	assert.GreaterOrEqual(t, time.Since(start), localcopy.Patience)
	assert.Equal(t, []string{"app"}, c.answers("app.test/"))
	c.awaitStoreDegraded(true)
}

func TestOneHostInFourSourcesFollowsTheirPriority(t *testing.T) {
	cluster, engine := testbed.Start(t), testbed.StartDocker(t)
	kubeconfig := cluster.NewAccount("sluice", "sluice")
	cluster.Apply(documentedRBAC(t))
	deploy(cluster, "default", "kubernetes-pod")
	cluster.Apply(ingress("default", "app", "app.test", path("Prefix", "/", "kubernetes-pod")))
	engine.RunWeb("container", "app.test")
	c := startStoreReplica(t, "memory:",
		harness.Host("app.test", harness.Respond("file")),
		harness.Block("kubernetes", harness.Set("kubeconfig", kubeconfig)),
		harness.Block("docker", harness.Set("endpoint", engine.Endpoint()), harness.Set("keep_stopped", "1s")),
	)
	expect := func(answer string, conflicts ...string) {
		t.Helper()
		c.awaitAnswers("app.test/", answer)
		var seen []string
		for _, conflict := range c.wholeStatus().Conflicts {
			seen = append(seen, fmt.Sprint(conflict.Winner.Source, " > ", conflict.Loser.Source))
		}
		assert.Equal(t, conflicts, seen)
	}

	c.storeHost("app.test", harness.Respond("store"))
	expect("store", "store > kubernetes", "store > docker", "store > file")
	status, body, err := c.callAPI(http.MethodDelete, "routes/app.test", "")
	require.NoError(t, err)
	require.Less(t, status, 300, body)
	expect("kubernetes-pod", "kubernetes > docker", "kubernetes > file")
	cluster.Kubectl("delete", "ingress", "app")
	expect("container", "docker > file")
	engine.Run("rm", "--force", "container")
	expect("file")
}
