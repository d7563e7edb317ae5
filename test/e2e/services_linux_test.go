//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/tcpservice"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// datasanceManifest is the example of Datasance's reference.
const datasanceManifest = `
apiVersion: datasance.com/v3
kind: Service
metadata:
  name: checkout
  namespace: my-ecn
  tags:
    - checkout
spec:
  type: microservice
  resource: orders/checkout
  targetPort: 8080
  defaultBridge: default-router
  servicePort: 8080
  k8sType: ClusterIP
`

const (
	asClusterIP = ", servicePort: 80, k8sType: ClusterIP"
	// unusedTarget is for the Services that no test connects to.
	unusedTarget  = "type: external, resource: 127.0.0.1, targetPort: 9"
	recoveryLimit = 5 * time.Second
)

// TestServicesAcrossMachines has one mesh for all its parts, as that takes long to start.
func TestServicesAcrossMachines(t *testing.T) {
	m := startMeshHub(t)
	// It takes 15 s to fail, which pass while the rest starts.
	m.cluster.Apply(testbed.Service(meshNamespace, "foreign", "http"))
	foreign := m.kubeService(t, "foreign")
	m.hubA.applyService(t, "foreign", "", unusedTarget+asClusterIP)
	m.startNodes(t)
	redis, postgres := m.publishDatabases(t)

	require.True(t, t.Run("steady", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"sessions":          func(t *testing.T) { m.testSessions(t, redis, postgres) },
			"no inbound":        m.testEdgesAcceptNothing,
			"microservices":     m.testMicroservices,
			"kubernetes":        m.testKubernetesService,
			"load balancer":     m.testLoadBalancer,
			"foreign":           func(t *testing.T) { m.testForeignService(t, foreign) },
			"concurrent writes": m.testConcurrentCreates,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	}))
	m.testRecovery(t, redis)
}

func portOfDatabase(d *testbed.Database) int { return int(netip.MustParseAddrPort(d.Address).Port()) }

// publishDatabases gives each type of Service a Redis and a PostgreSQL, named as their Services are, and returns the bridge ports.
func (m *mesh) publishDatabases(t *testing.T) (redis, postgres map[string]int) {
	m.edge1.composePostgres("microservice-postgres", "orders/db")
	m.edge1.composeRedis("checkout", "orders/checkout")
	redis, postgres = map[string]int{"checkout": 0}, map[string]int{"microservice-postgres": 0}
	publish := func(kind, resource, more string) {
		r, p := kind+"-redis", kind+"-postgres"
		redis[r], postgres[p] = 0, 0
		for name, d := range map[string]*testbed.Database{r: testbed.StartRedis(t, openRedis(r)...), p: testbed.StartPostgres(t, openPostgres(t, p)...)} {
			m.hubB.applyService(t, name, "checkout", fmt.Sprintf("type: %s, resource: %s, targetPort: %d%s", kind, resource, portOfDatabase(d), more))
		}
	}
	// No kube-proxy runs here, so a pod's address stands for a cluster IP.
	publish("k8s", "10.244.0.50", "")
	elsewhere := testbed.NewMachine(t)
	elsewhere.Do(func() { publish("external", elsewhere.IP, asClusterIP) })
	m.edge2.Do(func() { publish("agent", m.edge2.name, asClusterIP+", defaultBridge: interior") })

	m.awaitMicroservice(t, m.edge1, "orders/db")
	m.awaitMicroservice(t, m.edge1, "orders/checkout")
	harness.Await(t, "PostgreSQL runs in its container", func() bool {
		logs := m.edge1.engine.Logs("microservice-postgres")
		require.Equal(t, "true", m.edge1.engine.Run("inspect", "--format={{.State.Running}}", "microservice-postgres"), logs)
		return strings.Contains(logs, "ready to accept connections")
	})
	m.hubA.applyService(t, "microservice-postgres", "checkout", "type: microservice, resource: orders/db, targetPort: 5432"+asClusterIP)
	m.hubA.WriteFile("checkout.yaml", datasanceManifest)
	m.hubA.Env = []string{"SLUICE_TOKEN=" + adminToken}
	result := m.hubA.Exec("apply", "-f", "checkout.yaml", "--wait", "--server", m.hubA.Admin)
	require.Zero(t, result.Code, result.Stderr)

	for _, ports := range []map[string]int{redis, postgres} {
		for name := range ports {
			ports[name] = m.hubA.awaitService(t, name, tcpservice.Ready).BridgePort
		}
	}
	return redis, postgres
}

func (m *mesh) testSessions(t *testing.T, redis, postgres map[string]int) {
	one, _ := m.holder(t, m.edge1)
	two, _ := m.holder(t, m.edge2)
	require.NotEqual(t, one.name, two.name, "connections between the edges are to cross both replicas")
	for program, ports := range map[string]map[string]int{"redis-cli": redis, "psql": postgres} {
		for name, port := range ports {
			for _, from := range m.routers() {
				from.awaitListener(t, port)
				from.expectSession(t, program, port, name)
			}
		}
	}

	id := m.awaitMicroservice(t, m.edge1, "orders/checkout")
	assert.Equal(t, tcpservice.Connector{Address: "checkout", Site: "edge-1", Host: "orders.checkout", Port: 8080, ProcessID: id},
		m.hubB.awaitService(t, "checkout", tcpservice.Ready).Connector)
	assert.Equal(t, fmt.Sprint("ClusterIP 8080:", redis["checkout"]), portsOf(m.kubeService(t, "checkout")))
	assert.Nil(t, m.kubeService(t, "k8s-redis"))
}

func (m *mesh) testEdgesAcceptNothing(t *testing.T) {
	for _, edge := range []*meshRouter{m.edge1, m.edge2} {
		var port int
		edge.Do(func() { port = portOfDatabase(testbed.StartRedis(t, openRedis("open")...)) })
		conn, err := edge.dial(edge.IP, port, wire.Patience)
		require.NoError(t, err, "it listens on the machine's address")
		require.NoError(t, conn.Close())
		for _, from := range m.routers() {
			if from != edge {
				_, err := from.dial(edge.IP, port, 300*time.Millisecond)
				assert.True(t, os.IsTimeout(err), "from %s to %s: %v", from.name, edge.name, err)
			}
		}
		for _, entry := range edge.Logs("listening") {
			assert.Contains(t, entry.Address, "127.0.0.1:")
		}
	}
}

func (m *mesh) testMicroservices(t *testing.T) {
	spec := func(resource string) string {
		return "type: microservice, targetPort: 8080, resource: " + resource + asClusterIP
	}
	m.edge1.composeRedis("first", "shop/cart")
	id := m.awaitMicroservice(t, m.edge1, "shop/cart")
	m.hubA.applyService(t, "cart", "", spec("shop/cart"))
	port := m.hubA.awaitService(t, "cart", tcpservice.Ready).BridgePort
	reaches := func(server string) {
		t.Helper()
		for _, from := range []*meshRouter{m.hubA, m.hubB, m.edge2} {
			from.awaitRedis(t, port)
			from.expectSession(t, "redis-cli", port, server)
		}
	}
	reaches("first")

	m.edge1.engine.Run("rm", "--force", "first")
	m.edge1.composeRedis("squatter", "shop/other") // it takes the address that has come free
	m.awaitMicroservice(t, m.edge1, "shop/other")
	require.Error(t, m.hubA.ping(port, time.Second))
	m.edge1.composeRedis("second", "shop/cart")
	assert.Equal(t, id, m.awaitMicroservice(t, m.edge1, "shop/cart"))
	reaches("second")

	m.edge2.composeRedis("twin", "shop/cart")
	twin := m.awaitMicroservice(t, m.edge2, "shop/cart")
	err := m.hubB.tryService(t, "ambiguous", "", spec("shop/cart"))
	require.ErrorContains(t, err, "ambiguous")
	require.ErrorContains(t, err, twin)
	reaches("second")

	m.hubB.applyService(t, "cart", "", spec(twin))
	status := m.hubB.awaitService(t, "cart", tcpservice.Ready)
	assert.Equal(t, port, status.BridgePort)
	assert.Equal(t, "edge-2", status.Connector.Site)
	reaches("twin")
}

// kubeService returns nil if there is none.
func (m *mesh) kubeService(t *testing.T, name string) (service *corev1.Service) {
	t.Helper()
	if text := m.kubectl("get", name, "--ignore-not-found", "--output=json"); text != "" {
		require.NoError(t, json.Unmarshal([]byte(text), &service))
	}
	return service
}

func (m *mesh) kubectl(verb, service string, args ...string) string {
	return m.cluster.Kubectl(append([]string{verb, "service", service, "--namespace", meshNamespace}, args...)...)
}

func portsOf(s *corev1.Service) string {
	words := []string{string(s.Spec.Type)}
	for _, p := range s.Spec.Ports {
		words = append(words, fmt.Sprintf("%d:%s", p.Port, &p.TargetPort))
	}
	return strings.Join(words, " ")
}

func (m *mesh) testKubernetesService(t *testing.T) {
	m.hubA.applyService(t, "web", `plain, "example.com/tier: gold", "team: a"`, unusedTarget+asClusterIP)
	status := m.hubA.awaitService(t, "web", tcpservice.Ready)
	assert.Empty(t, status.ServiceEndpoint)
	ports, annotations := fmt.Sprint("ClusterIP 80:", status.BridgePort), map[string]string{"example.com/tier": "gold", "team": "a"}
	expect := func(after string) {
		t.Helper()
		harness.Await(t, "the Kubernetes Service is right after "+after, func() bool {
			s := m.kubeService(t, "web")
			return s != nil && portsOf(s) == ports && maps.Equal(s.Annotations, annotations) &&
				maps.Equal(s.Spec.Selector, map[string]string{"app.kubernetes.io/name": "sluice"})
		})
	}
	expect("its creation")

	annotations["theirs"] = "kept"
	for _, drift := range []string{
		`{"metadata": {"annotations": {"team": "b", "theirs": "kept"}}}`,
		`{"spec": {"selector": {"app.kubernetes.io/name": "other", "more": "yes"}}}`,
		`{"spec": {"ports": [{"name": "bridge", "port": 80, "targetPort": 1}]}}`,
		`{"spec": {"ports": [{"name": "bridge", "port": 81, "targetPort": 1}]}}`,
		`{"spec": {"type": "NodePort"}}`,
	} {
		m.kubectl("patch", "web", "--type=merge", "--patch", drift)
		expect(drift)
	}

	m.hubB.applyService(t, "web", `"team: c"`, unusedTarget+", servicePort: 90, k8sType: NodePort")
	ports, annotations = fmt.Sprint("NodePort 90:", status.BridgePort), map[string]string{"team": "c", "theirs": "kept"}
	expect("an update")

	m.kubectl("delete", "web", "--wait=false")
	delete(annotations, "theirs")
	expect("someone deleted it")

	_, err := m.hubB.api.Delete(t.Context(), tcpservice.ServiceKind, "web", client.WriteOptions{})
	require.NoError(t, err)
	harness.Await(t, "the Kubernetes Service is gone", func() bool { return m.kubeService(t, "web") == nil })
}

func (m *mesh) testLoadBalancer(t *testing.T) {
	m.hubA.applyService(t, "public", "", unusedTarget+", servicePort: 80, k8sType: LoadBalancer")
	status := m.hubA.awaitService(t, "public", tcpservice.Failed)
	assert.Contains(t, status.ProvisioningError, "3s for its LoadBalancer to get an address")
	assert.Empty(t, status.ServiceEndpoint)
	for field, address := range map[string]string{"ip": testbed.NodeAddress, "hostname": "balancer.test"} {
		m.kubectl("patch", "public", "--subresource=status", "--type=merge", "--patch", fmt.Sprintf(`{"status": {"loadBalancer": {"ingress": [{%q: %q}]}}}`, field, address))
		harness.Await(t, "the endpoint is "+address, func() bool { return m.hubB.awaitService(t, "public", tcpservice.Ready).ServiceEndpoint == address })
	}
}

func (m *mesh) testForeignService(t *testing.T, before *corev1.Service) {
	assert.Contains(t, m.hubB.awaitService(t, "foreign", tcpservice.Failed).ProvisioningError, "this hub did not make it")
	assert.Equal(t, before, m.kubeService(t, "foreign"))

	m.kubectl("delete", "foreign")
	_, err := m.hubB.api.ReconcileService(t.Context(), "foreign")
	require.NoError(t, err)
	port := m.hubB.awaitService(t, "foreign", tcpservice.Ready).BridgePort
	assert.Equal(t, fmt.Sprint("ClusterIP 80:", port), portsOf(m.kubeService(t, "foreign")))
}

func (m *mesh) testConcurrentCreates(t *testing.T) {
	const count = 16
	var writers sync.WaitGroup
	for i := range count {
		writers.Go(func() {
			assert.NoError(t, m.routers()[i%2].tryService(t, fmt.Sprint("many-", i), "", unusedTarget+asClusterIP))
		})
	}
	writers.Wait()
	ports := map[int]bool{}
	for i := range count {
		ports[m.hubA.awaitService(t, fmt.Sprint("many-", i), tcpservice.Ready).BridgePort] = true
	}
	assert.Len(t, ports, count)
}

// testRecovery has no subtests, as the processes that it starts again belong to the whole test.
func (m *mesh) testRecovery(t *testing.T, redis map[string]int) {
	// recovers times an event, until each router but the absent one reaches each Redis.
	recovers := func(what string, absent *meshRouter, event func()) {
		t.Helper()
		start := time.Now()
		event()
		var clients sync.WaitGroup
		for _, from := range slices.DeleteFunc(m.routers(), func(r *meshRouter) bool { return r == absent }) {
			for name, port := range redis {
				clients.Go(func() {
					err := from.ping(port, time.Second)
					for ; err != nil && time.Since(start) < wire.Patience; err = from.ping(port, time.Second) {
						time.Sleep(20 * time.Millisecond)
					}
					assert.Less(t, time.Since(start), recoveryLimit, "from %s to %s after %s: %v", from.name, name, what, err)
				})
			}
		}
		clients.Wait()
		t.Logf("%v after %s", time.Since(start).Round(time.Millisecond), what)
	}

	for range 2 { // the node moves, so each replica has its turn
		holder, _ := m.holder(t, m.edge1)
		recovers("a replica is killed", holder, holder.Kill)
		recovers("it starts again", nil, holder.start)
	}
	for _, node := range []*meshRouter{m.edge1, m.interior} {
		node.Kill()
		recovers(node.name+" starts again", nil, node.start)
	}

	lasting, err := m.hubA.dial(m.hubA.IP, redis["agent-redis"], wire.Patience)
	require.NoError(t, err)
	require.NoError(t, pingOn(lasting, wire.Patience))
	mend := m.edge2.Cut()
	require.Error(t, m.hubB.ping(redis["agent-redis"], 4*time.Second))
	harness.Await(t, "the hub has given the tunnel up", func() bool { return m.hubA.node(t, m.edge2.name).State != tcpservice.Connected })
	recovers("a cut link returns", nil, mend)
	require.NoError(t, pingOn(lasting, wire.Patience), "a connection outlasts the cut")
	require.NoError(t, lasting.Close())

	holder, _ := m.holder(t, m.edge1)
	recovers("a replica falls silent", holder, func() { mend = holder.Cut() })
	holder.Kill()
	mend()
	recovers("it starts again", nil, holder.start)

	holder, other := m.holder(t, m.edge1)
	var done atomic.Int64
	var stopped atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stopped.Store(true)
	for _, port := range redis {
		clients.Go(func() {
			for ; !stopped.Load() && assert.NoError(t, other.ping(port, wire.Patience), "while the other replica stops"); done.Add(1) {
				time.Sleep(2 * time.Millisecond) // it leaves the processor to the routers
			}
		})
	}
	advance := func() {
		goal := done.Load() + 200
		harness.Await(t, "the load has advanced", func() bool { return done.Load() >= goal })
	}
	advance()
	holder.Signal(syscall.SIGTERM)
	holder.AwaitExit()
	advance()
	stopped.Store(true)

	// Whichever replica provisioned before, the one that is left does now.
	other.applyService(t, "late", "", "type: microservice, resource: orders/checkout, targetPort: 8080"+asClusterIP)
	other.expectSession(t, "redis-cli", other.awaitService(t, "late", tcpservice.Ready).BridgePort, "checkout")
}
