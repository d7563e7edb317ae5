package blackbox

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/tcpservice"
	"github.com/sluice/sluice/test/internal/harness"
)

const joinToken = "the-join-token-of-the-tests"

var routersStarted atomic.Int32

// router is a hub or a node. Each has a loopback address of its own, as all use the same bridge ports.
type router struct {
	*harness.Sluice

	t           *testing.T
	name, ip    string
	listen, hub string
}

func newRouter(t *testing.T, name string) *router {
	t.Helper()
	n := routersStarted.Add(1)
	ip := fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()%250, n/250, 1+n%250)
	return &router{Sluice: harness.New(t), t: t, name: name, ip: ip, listen: harness.ReserveAddress(t)}
}

func drainAtOnce() string { return harness.Server(`drain_timeout = "100ms"`) }

func (r *router) hubBlock(token string, lines ...string) string {
	return harness.Block("hub", append(lines, harness.Set("listen", r.listen), harness.Set("join_token", token), harness.Set("bridge_address", r.ip))...)
}

func startHub(t *testing.T, lines ...string) *router {
	t.Helper()
	hub := newRouter(t, tcpservice.DefaultRouter)
	hub.Start(drainAtOnce(), adminBlock(), hub.hubBlock(joinToken, lines...))
	return hub
}

func (r *router) nodeBlock(token string, lines ...string) string {
	if !strings.Contains(strings.Join(lines, "\n"), `"none"`) {
		lines = append(lines, harness.Set("bridge_address", r.ip))
	}
	return harness.Block("node", append(lines, harness.Set("name", r.name), harness.Set("hub", r.hub), harness.Set("join_token", token), "docker = false")...)
}

func (r *router) newNode(name string) *router {
	r.t.Helper()
	node := newRouter(r.t, name)
	node.hub = r.listen
	return node
}

// startNode returns once the hub has the node's settings.
func (r *router) startNode(name string, lines ...string) *router {
	r.t.Helper()
	node := r.newNode(name)
	if strings.Contains(strings.Join(lines, "\n"), `"interior"`) {
		lines = append(lines, harness.Set("listen", node.listen))
	}
	node.Start(drainAtOnce(), adminBlock(), node.nodeBlock(joinToken, lines...))
	r.awaitNode(name, func(status client.NodeStatus) bool { return status.State == tcpservice.Connected })
	return node
}

func (r *router) client() *client.Client {
	r.t.Helper()
	c, err := client.New(r.Admin, "")
	require.NoError(r.t, err)
	return c
}

func (r *router) awaitNode(name string, condition func(client.NodeStatus) bool) (status client.NodeStatus) {
	r.t.Helper()
	harness.Await(r.t, "the node "+name+" is as expected", func() bool {
		nodes, err := r.client().Nodes(r.t.Context())
		require.NoError(r.t, err)
		for _, n := range nodes.Items {
			if n.Metadata.Name == name {
				status = n.Status
			}
		}
		return condition(status)
	})
	return status
}

func (r *router) awaitService(name string, state tcpservice.State) (found client.Service) {
	r.t.Helper()
	harness.Await(r.t, "the service "+name+" is "+string(state), func() bool {
		services, err := r.client().Services(r.t.Context())
		require.NoError(r.t, err)
		for _, s := range services.Items {
			if s.Metadata.Name == name {
				found = s
			}
		}
		return found.Status.ProvisioningStatus == state
	})
	return found
}

func portOf(e *harness.Endpoint) string {
	_, port, _ := net.SplitHostPort(e.Address)
	return port
}

func serviceManifest(name, tags, spec string) string {
	return fmt.Sprintf("---\napiVersion: sluice/v1\nkind: Service\nmetadata: {name: %s, tags: [%s]}\nspec: {%s}\n", name, tags, spec)
}

func agentSpec(node string, e *harness.Endpoint) string {
	return "type: agent, resource: " + node + ", targetPort: " + portOf(e)
}

func externalSpec(e *harness.Endpoint) string {
	return "type: external, resource: 127.0.0.1, targetPort: " + portOf(e)
}

// publish applies a service, and returns it once it is ready.
func (r *router) publish(name, tags, spec string) client.Service {
	r.t.Helper()
	_, err := r.client().Apply(r.t.Context(), []byte(serviceManifest(name, tags, spec)), client.WriteOptions{})
	require.NoError(r.t, err)
	return r.awaitService(name, tcpservice.Ready)
}

func (r *router) addressOf(s client.Service) string {
	return net.JoinHostPort(r.ip, strconv.Itoa(s.Status.BridgePort))
}

// dial waits for the router's listener.
func (r *router) dial(s client.Service) tcpEnd {
	r.t.Helper()
	r.AwaitLog("listening", r.addressOf(s), `"`+s.Metadata.Name+`"`)
	return dialTCP(r.t, r.addressOf(s))
}

func (r *router) run(line string) harness.Result {
	r.t.Helper()
	return r.Exec(append(strings.Fields(line), "--server", r.Admin)...)
}

// restart runs a router that has ended again, with the same files.
func (r *router) restart() { r.Run("run") }
