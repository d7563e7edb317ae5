package blackbox

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/tcpservice"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestBridgeCarriesBulkHalfClosesAndResetsEveryWay(t *testing.T) {
	t.Parallel()
	hub := startHub(t)
	one, two := hub.startNode("one", `tags = ["db"]`), hub.startNode("two", `tags = ["all"]`)
	origin := newTCPOrigin(t, wire.HTTP1)
	atEdge, atHub := hub.publish("at-edge", "db", agentSpec("one", origin.Endpoint)), hub.publish("at-hub", "db", externalSpec(origin.Endpoint))
	assert.Equal(t, []string{"default-router", "one", "two"}, atEdge.Status.Listeners)
	for _, from := range []*router{hub, one, two} {
		for _, service := range []client.Service{atEdge, atHub} {
			exchangeBulk(from.dial(service), origin.next(t), 3<<20)
			for first := range 2 {
				ends := []tcpEnd{from.dial(service), origin.next(t)}
				converse(ends[0], ends[1])
				done, other := ends[first], ends[1-first]
				done.put("question")
				require.NoError(t, done.closeWrite())
				assert.Equal(t, "question", other.rest())
				other.put("answer")
				require.NoError(t, other.Close())
				assert.Equal(t, "answer", done.rest())
			}
			near, far := from.dial(service), origin.next(t)
			converse(near, far)
			require.NoError(t, far.Conn.(*net.TCPConn).SetLinger(0))
			require.NoError(t, far.Close())
			near.expectReset()
		}
	}
	harness.Await(t, "every connection has ended", func() bool {
		metrics := harness.Get(t, hub.Admin, "localhost/metrics").Body
		return strings.Contains(metrics, `sluice_service_open_connections{service="at-edge"} 0`) && strings.Contains(metrics, `sluice_service_open_connections{service="at-hub"} 0`)
	})
	expectRefusedTCP(t, hub.addressOf(hub.publish("closed", "", agentSpec("one", harness.NewEndpoint(t, wire.HTTP1)))))
}

func TestBridgeStalledStreamsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	hub, origin := startHub(t), newTCPOrigin(t, wire.HTTP1)
	hub.startNode("edge")
	service := hub.publish("db", "", agentSpec("edge", origin.Endpoint))
	block := make([]byte, 1<<20)
	for range 3 {
		stalled, _ := hub.dial(service), origin.next(t)
		harness.Await(t, "the stream pushes back", func() bool {
			require.NoError(t, stalled.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
			n, _ := stalled.Write(block)
			return n == 0
		})
	}
	exchangeBulk(hub.dial(service), origin.next(t), 4<<20)
}

func TestBridgeFollowsTagsMovesAndDeletes(t *testing.T) {
	t.Parallel()
	hub, origin := startHub(t), newTCPOrigin(t, wire.HTTP1)
	edge, other := hub.startNode("edge", `tags = ["db"]`), hub.startNode("other")
	service := hub.publish("db", `db, "a=b"`, agentSpec("other", origin.Endpoint))
	assert.False(t, listens(t, other.addressOf(service)))
	reaches := func(from *router) (near, far tcpEnd) {
		near, far = from.dial(service), origin.next(t)
		converse(near, far)
		return near, far
	}

	kept, keptFar := reaches(hub)
	near, _ := reaches(edge)
	edge.AwaitLogAfter(func() { edge.Reconfigure(drainAtOnce(), adminBlock(), edge.nodeBlock(joinToken)) }, "no longer listening", "bridge")
	near.expectReset()
	assert.False(t, listens(t, edge.addressOf(service)))
	assert.Empty(t, edge.Logs("restart needed"))
	converse(kept, keptFar)

	moved := hub.publish("db", "db", agentSpec("edge", origin.Endpoint))
	assert.Equal(t, service.Status.BridgePort, moved.Status.BridgePort)
	assert.Equal(t, "edge", moved.Status.Connector.Site)
	kept.expectReset()
	near, _ = reaches(hub)
	assert.Contains(t, harness.Get(t, edge.Admin, "localhost/metrics").Body, `sluice_service_open_connections{service="db"} 1`)

	hub.AwaitLogAfter(func() { assert.Equal(t, "service/db deleted\n", hub.run("delete service db").Stdout) }, "no longer listening", "bridge")
	near.expectReset()
	assert.Equal(t, service.Status.BridgePort, hub.publish("next", "", externalSpec(origin.Endpoint)).Status.BridgePort)
}

func TestBridgeComesBackOnTheSamePortsAfterCrashes(t *testing.T) {
	t.Parallel()
	hub, origin := startHub(t), newTCPOrigin(t, wire.HTTP1)
	one, two := hub.startNode("one"), hub.startNode("two", `tags = ["db"]`)
	hub.publish("first", "", externalSpec(origin.Endpoint))
	service := hub.publish("db", "db", agentSpec("one", origin.Endpoint))
	for _, r := range []*router{one, hub, two} {
		near, far := two.dial(service), origin.next(t)
		converse(near, far)
		r.Kill()
		if r != two {
			near.expectReset()
		}
		r.restart()
	}
	converse(two.dial(service), origin.next(t))
	assert.Empty(t, two.Logs("joined the hub"), "it has kept its certificate")
}

func TestBridgeInteriorNodeWorksWithoutTheHub(t *testing.T) {
	t.Parallel()
	hub, origin := startHub(t), newTCPOrigin(t, wire.HTTP1)
	plant := hub.startNode("plant", `router_mode = "interior"`)
	one, two := hub.startNode("one", `upstream_routers = ["plant"]`), hub.startNode("two", `upstream_routers = ["plant", "default-router"]`, `tags = ["line"]`)
	service := hub.publish("plc", "line", agentSpec("one", origin.Endpoint)+", defaultBridge: plant")
	assert.Equal(t, []string{"plant", "two"}, service.Status.Listeners)
	assert.Equal(t, hub.awaitNode("plant", func(client.NodeStatus) bool { return true }).ID, service.Spec.DefaultBridge)
	assert.False(t, listens(t, hub.addressOf(service)))
	for _, edge := range []*router{one, two} {
		edge.AwaitLog("connected to an upstream router")
	}
	two.AwaitLog("listening", two.addressOf(service))
	hub.Kill()
	for _, from := range []*router{plant, two} {
		exchangeBulk(from.dial(service), origin.next(t), 1<<20)
	}
	hub.restart()
	plant.Kill()
	converse(two.dial(service), origin.next(t))
}

func TestBridgeRefusesStrangers(t *testing.T) {
	t.Parallel()
	hub, origin := startHub(t), newTCPOrigin(t, wire.HTTP1)
	edge := hub.startNode("edge", `tags = ["db"]`)
	service := hub.publish("db", "db", externalSpec(origin.Endpoint))

	late := hub.newNode("late")
	late.Start(late.nodeBlock("a-token-that-is-not-the-one"))
	late.AwaitLog("cannot connect to the hub", "the join token is wrong")
	hub.AwaitLog("refused a router", "late", "the join token is wrong")
	late.Reconfigure(late.nodeBlock(joinToken))
	late.AwaitLog("connected to the hub")

	twin := hub.newNode("edge")
	twin.Start(twin.nodeBlock(joinToken))
	hub.AwaitLog("refused a router", "the name belongs to another node")
	twin.AwaitLog("cannot connect to the hub", "sluice delete node edge")
	twin.Kill()

	near, far := edge.dial(service), origin.next(t)
	converse(near, far)
	assert.Equal(t, "node/edge deleted\n", hub.run("delete node edge").Stdout)
	near.expectReset()
	hub.AwaitLog("refused a router", "the node edge has been removed")
	edge.AwaitLog("no longer listening", "bridge")
	edge.Kill()
	edge.restart()
	edge.AwaitLog("cannot connect to the hub", "has been removed", "node-edge.json")
	assert.NotContains(t, hub.run("get nodes").Stdout, "edge  connected")
	assert.NotContains(t, hub.Stderr()+late.Stderr()+edge.Stderr(), joinToken)

	identity, err := os.Stat(late.Path(".local/state/sluice/node-late.json"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), identity.Mode())
}

func TestBridgeNodeGainsTagsOnlyWithTheToken(t *testing.T) {
	t.Parallel()
	hub := startHub(t)
	edge := hub.startNode("edge", `tags = ["a", "b"]`)
	const rotated = "the-token-after-its-rotation"
	hub.Reconfigure(drainAtOnce(), adminBlock(), hub.hubBlock(rotated))
	hub.AwaitLog("the new join token is in effect")
	edge.Reconfigure(edge.nodeBlock(joinToken, `tags = ["a", "all"]`))
	edge.AwaitLog("the hub reports a problem", "only once it has the hub's join token")
	assert.Equal(t, []string{"a"}, hub.awaitNode("edge", func(s client.NodeStatus) bool { return len(s.Problems) == 1 }).Tags)

	edge.Reconfigure(edge.nodeBlock(rotated, `tags = ["a", "all"]`))
	hub.awaitNode("edge", func(s client.NodeStatus) bool { return len(s.Tags) == 2 && len(s.Problems) == 0 })

	hub.WriteFile("node.yaml", "{apiVersion: sluice/v1, kind: Node, metadata: {name: edge}, spec: {tags: [pinned]}}")
	assert.Equal(t, "node/edge configured\n", hub.run("apply -f node.yaml").Stdout)
	assert.Regexp(t, `edge +connected +edge +pinned +\S+ +127.0.0.1:`, hub.run("get nodes").Stdout)
}

func TestBridgeCertificatesRenewAndOutliveTheToken(t *testing.T) {
	t.Parallel()
	hub := startHub(t, `certificate_lifetime = "3s"`)
	edge := hub.startNode("edge")
	harness.Await(t, "the first certificate has expired", func() bool { return len(edge.Logs("renewed the node's certificate")) >= 3 })
	assert.Len(t, edge.Logs("joined the hub"), 1)

	// One that expires while its node is away is replaced through a join.
	edge.Kill()
	time.Sleep(3 * time.Second)
	edge.restart()
	edge.AwaitLog("joined the hub")
	edge.AwaitLog("connected to the hub")

	hub.Reconfigure(drainAtOnce(), adminBlock(), hub.hubBlock("the-token-after-its-rotation"))
	harness.Await(t, "it has a certificate that lasts", func() bool {
		renewals := edge.Logs("renewed the node's certificate")
		return len(renewals) > 0 && strings.Contains(renewals[len(renewals)-1].Line, time.Now().UTC().AddDate(0, 0, 30).Format(`"expires":"2006-01`))
	})
	edge.Kill()
	edge.restart()
	edge.AwaitLog("connected to the hub")
}

func TestBridgeUpstreamGivesAnApplicationAPublicHost(t *testing.T) {
	t.Parallel()
	hub := startHub(t)
	edge := hub.startNode("edge")
	app := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, " ", r.Header.Get("X-Request-Id") != "")
	}))
	origin, raw := newTCPOrigin(t, wire.HTTP1), harness.ReserveAddress(t)
	hub.publish("app", "", agentSpec("edge", app))
	hub.publish("raw", "", agentSpec("edge", origin.Endpoint))
	hub.Reconfigure(drainAtOnce(), adminBlock(), hub.hubBlock(joinToken),
		harness.Host("app.test", "self_signed = true", "request_id {}", harness.Location("/", `upstream "service://app" {}`)),
		harness.Site("raw.test", `upstream "service://raw" {}`), harness.Site("none.test", `upstream "service://none" {}`),
		tcpForward("raw", raw, `upstream "service://raw" {}`))
	for _, protocol := range []wire.Protocol{wire.HTTP1TLS, wire.HTTP2TLS} {
		assert.Equal(t, "app.test true", hub.Dial(t, protocol, "app.test").Get("/").Body)
	}
	exchangeBulk(dialTCP(t, raw), origin.next(t), 2<<20)
	assert.Equal(t, http.StatusBadGateway, hub.Get("none.test/").Status)

	// A reply that ends with its connection must not pass for whole when the tunnel breaks.
	asker := dialTCP(t, hub.HTTP)
	asker.put("GET / HTTP/1.1\r\nHost: raw.test\r\n\r\n")
	answerer := origin.next(t)
	answerer.expect("GET")
	answerer.put("HTTP/1.1 200 OK\r\n\r\nhalf")
	asker.expect("HTTP/1.1 200")
	edge.Kill()
	rest, _ := io.ReadAll(asker)
	assert.NotContains(t, string(rest), "\r\n0\r\n")

	// A node's own proxy reaches only what the node was given.
	edge.WriteConfig(edge.nodeBlock(joinToken), harness.Site("app.test", `upstream "service://app" {}`))
	edge.restart()
	edge.AwaitLog("connected to the hub")
	assert.Equal(t, http.StatusBadGateway, edge.Get("app.test/").Status)
	edge.AwaitLog("refused a request for a service", `"app"`)
}

func TestBridgeFailsAndIsReconciled(t *testing.T) {
	t.Parallel()
	hub, origin := startHub(t, `advertise = "hub.test"`), newTCPOrigin(t, wire.HTTP1)
	squatter, err := new(net.ListenConfig).Listen(t.Context(), "tcp", hub.ip+":10024")
	require.NoError(t, err)
	defer squatter.Close()
	hub.WriteFile("db.yaml", serviceManifest("db", "", externalSpec(origin.Endpoint)))
	assert.Equal(t, "service/db created\n", hub.run("apply -f db.yaml").Stdout)
	// The attempts take longer than one wait of the harness.
	require.Eventually(t, func() bool { return len(hub.Logs("a service has failed")) == 1 }, 3*wire.Patience, 50*time.Millisecond)
	assert.Contains(t, hub.awaitService("db", tcpservice.Failed).Status.ProvisioningError, "address already in use")
	assert.Contains(t, hub.run("apply -f db.yaml --wait").Stderr, "error: PROVISIONING_FAILED: service/db: ")

	assert.Equal(t, "service/db reconciling\n", hub.run("reconcile service db").Stdout)
	assert.Empty(t, hub.awaitService("db", tcpservice.Pending).Status.ProvisioningError)
	require.NoError(t, squatter.Close())
	assert.Zero(t, hub.run("reconcile service db --wait").Code)
	assert.Regexp(t, `(?s)servicePort: +10024\nbridgePort: +10024\nserviceEndpoint: +hub.test\nprovisioningStatus: +ready\n.*site: +default-router\n +host: +127.0.0.1\n.*processId: +127.0.0.1-external-`+portOf(origin.Endpoint),
		hub.run("describe service db").Stdout)
	assert.Contains(t, hub.run("reconcile service other").Stderr, "error: NOT_FOUND")

	hub.WriteFile("read.yaml", hub.run("get services -o yaml").Stdout)
	assert.Equal(t, harness.Result{Stdout: "service/db unchanged\n"}, hub.run("apply -f read.yaml"))
}

func TestBridgeGivesNoPortTwice(t *testing.T) {
	t.Parallel()
	const count = 24
	hub := startHub(t, fmt.Sprintf(`bridge_ports = "10024-%d"`, 10024+count-1))
	apply := func(i int) error {
		_, err := hub.client().Apply(t.Context(), []byte(serviceManifest(fmt.Sprint("s", i), "", "type: external, resource: db.test, targetPort: 1")), client.WriteOptions{})
		return err
	}
	var writers sync.WaitGroup
	for i := range count {
		writers.Go(func() { assert.NoError(t, apply(i)) })
	}
	writers.Wait()
	ports := map[int]bool{}
	for i := range count {
		ports[hub.awaitService(fmt.Sprint("s", i), tcpservice.Ready).Status.BridgePort] = true
	}
	assert.Len(t, ports, count)
	assert.ErrorContains(t, apply(count), "widen bridge_ports")
}

func TestBridgeHubDrainsItsConnections(t *testing.T) {
	t.Parallel()
	hub, origin := newRouter(t, "hub"), newTCPOrigin(t, wire.HTTP1)
	hub.Start(adminBlock(), hub.hubBlock(joinToken))
	edge := hub.startNode("edge", `tags = ["db"]`)
	near, far := edge.dial(hub.publish("db", "db", externalSpec(origin.Endpoint))), origin.next(t)
	hub.Signal(syscall.SIGTERM)
	edge.AwaitLog("cannot connect to the hub", "connection refused")
	exchangeBulk(near, far, 8<<20)
	hub.AwaitExit()
}
