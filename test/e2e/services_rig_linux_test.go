//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/tcpservice"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const (
	meshToken     = "the-join-token-of-the-tests"
	meshNamespace = "my-ecn"
	meshRights    = `
apiVersion: v1
kind: Namespace
metadata: {name: my-ecn}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: my-ecn, name: hub}
rules: [{apiGroups: [""], resources: [services], verbs: [get, list, watch, create, update, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: my-ecn, name: hub}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hub}
subjects: [{kind: ServiceAccount, namespace: sluice, name: sluice}]`
)

// meshRouter is a replica of the hub or a node, on a machine of its own.
type meshRouter struct {
	*harness.Sluice
	*testbed.Machine

	name string
	// bridgeIP is where a client on its machine finds the bridge ports.
	bridgeIP string
	// api is a replica's, and engine an edge node's.
	api    *client.Client
	engine *testbed.Docker
}

// mesh is a hub with Kubernetes, and its nodes. Only edge2 links to the interior node too.
type mesh struct {
	cluster                            *testbed.Cluster
	hubA, hubB, interior, edge1, edge2 *meshRouter
}

func (m *mesh) routers() []*meshRouter {
	return []*meshRouter{m.hubA, m.hubB, m.interior, m.edge1, m.edge2}
}

func newMeshRouter(t *testing.T, name string) *meshRouter {
	return &meshRouter{Sluice: harness.New(t), Machine: testbed.NewMachine(t), name: name, bridgeIP: "127.0.0.1"}
}

func (r *meshRouter) start() { r.Do(func() { r.Run("run") }) }

// startMeshHub returns a mesh without nodes.
func startMeshHub(t *testing.T) *mesh {
	cluster, kubeconfig := startCluster(t)
	cluster.Apply(meshRights)
	text, err := os.ReadFile(kubeconfig)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(kubeconfig, []byte(strings.Replace(string(text), "127.0.0.1", testbed.NodeAddress, 1)), 0o600))
	store := testbed.StartRedis(t, openRedis("store")...)

	m := &mesh{cluster: cluster, hubA: newMeshRouter(t, "hub-a"), hubB: newMeshRouter(t, "hub-b")}
	for _, hub := range []*meshRouter{m.hubA, m.hubB} {
		hub.bridgeIP = hub.IP
		hub.WriteConfig(
			harness.Block("hub", harness.Set("join_token", meshToken), harness.Set("namespace", meshNamespace), `load_balancer_timeout = "3s"`),
			harness.Block("store", harness.Set("url", strings.Replace(store.URL(), "127.0.0.1", testbed.NodeAddress, 1))),
			harness.Block("kubernetes", "enabled = true", harness.Set("kubeconfig", kubeconfig)),
			harness.Block("admin", harness.Set("listen", hub.IP+":7555"), harness.Set("token", adminToken)),
		)
		hub.start()
		hub.api, err = client.New(hub.Admin, adminToken)
		require.NoError(t, err)
	}
	return m
}

// startNodes leaves the two edges on different replicas.
func (m *mesh) startNodes(t *testing.T) {
	m.interior, m.edge1, m.edge2 = newMeshRouter(t, "interior"), newMeshRouter(t, "edge-1"), newMeshRouter(t, "edge-2")
	join := func(node, avoided *meshRouter, lines ...string) {
		node.WriteConfig(harness.Block("node", append(lines,
			harness.Set("name", node.name), harness.Set("join_token", meshToken), harness.Set("hub", m.hubA.IP+":45671,"+m.hubB.IP+":45671"))...))
		defer avoided.Cut()()
		node.start()
		node.AwaitLog("connected to the hub")
	}
	for _, edge := range []*meshRouter{m.edge1, m.edge2} {
		edge.DropInbound()
		edge.Do(func() { edge.engine = testbed.StartDocker(t) })
	}
	join(m.interior, m.hubB, `router_mode = "interior"`, `tags = ["checkout"]`, "docker = false")
	join(m.edge1, m.hubB, `tags = ["checkout"]`, harness.Set("docker_endpoint", m.edge1.engine.Endpoint()))
	join(m.edge2, m.hubA, `tags = ["all"]`, `upstream_routers = ["interior"]`, harness.Set("docker_endpoint", m.edge2.engine.Endpoint()))
}

func (r *meshRouter) node(t *testing.T, name string) (status client.NodeStatus) {
	t.Helper()
	nodes, err := r.api.Nodes(t.Context())
	require.NoError(t, err)
	if i := slices.IndexFunc(nodes.Items, func(n client.Node) bool { return n.Metadata.Name == name }); i >= 0 {
		status = nodes.Items[i].Status
	}
	return status
}

// awaitMicroservice returns its id, once both replicas know it.
func (m *mesh) awaitMicroservice(t *testing.T, node *meshRouter, name string) (id string) {
	t.Helper()
	for _, hub := range []*meshRouter{m.hubA, m.hubB} {
		harness.Await(t, node.name+" has "+name, func() bool {
			return slices.ContainsFunc(hub.node(t, node.name).Microservices, func(w tcpservice.NodeWorkload) bool {
				id = w.ID
				return w.Name == name
			})
		})
	}
	return id
}

// holder returns the replica that has a node's tunnel, and the other.
func (m *mesh) holder(t *testing.T, node *meshRouter) (holder, other *meshRouter) {
	t.Helper()
	var id string
	harness.Await(t, node.name+" is connected", func() bool {
		id = m.hubA.node(t, node.name).Replica
		return id != ""
	})
	status, err := m.hubA.api.Status(t.Context())
	require.NoError(t, err)
	if slices.ContainsFunc(status.Replicas, func(r client.Replica) bool { return r.ID == id && r.HubAddress == m.hubA.IP+":45671" }) {
		return m.hubA, m.hubB
	}
	return m.hubB, m.hubA
}

func (r *meshRouter) tryService(t *testing.T, name, tags, spec string) error {
	manifest := fmt.Sprintf("apiVersion: sluice/v1\nkind: Service\nmetadata: {name: %s, tags: [%s]}\nspec: {%s}", name, tags, spec)
	_, err := r.api.Apply(t.Context(), []byte(manifest), client.WriteOptions{})
	return err
}

func (r *meshRouter) applyService(t *testing.T, name, tags, spec string) {
	t.Helper()
	require.NoError(t, r.tryService(t, name, tags, spec))
}

// awaitService has patience for all the attempts that come before a failure.
func (r *meshRouter) awaitService(t *testing.T, name string, state tcpservice.State) (status tcpservice.Status) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		services, err := r.api.Services(t.Context())
		require.NoError(t, err)
		if i := slices.IndexFunc(services.Items, func(s client.Service) bool { return s.Metadata.Name == name }); i >= 0 {
			status = services.Items[i].Status
		}
		if status.ProvisioningStatus == state {
			return status
		}
		require.Less(t, time.Since(start), 2*wire.Patience, "waiting until %s is %s: %+v", name, state, status)
	}
}

// openRedis returns the arguments of a server that other machines may use, and that can tell its name.
func openRedis(name string) []string {
	return []string{"--bind", "0.0.0.0", "--protected-mode", "no", "--dbfilename", name}
}

// openPostgres is [openRedis] for PostgreSQL.
func openPostgres(t *testing.T, name string) []string {
	rules := filepath.Join(t.TempDir(), "hba.conf")
	require.NoError(t, os.WriteFile(rules, []byte("host all app all trust\n"), 0o600))
	return []string{"-h", "0.0.0.0", "-c", "hba_file=" + rules, "-c", "cluster_name=" + name}
}

// compose starts a container as Compose would, with this machine's programs in it.
func (r *meshRouter) compose(container, microservice string, command ...string) {
	project, service, _ := strings.Cut(microservice, "/")
	args := []string{"run", "--detach", "--name=" + container, "--user=65534", "--tmpfs=/data:uid=65534", "--workdir=/data",
		"--label=com.docker.compose.project=" + project, "--label=com.docker.compose.service=" + service}
	for _, path := range []string{"/bin", "/usr", "/lib", "/lib64", "/etc/passwd"} {
		if _, err := os.Stat(path); err == nil {
			args = append(args, "--volume="+path+":"+path+":ro")
		}
	}
	r.engine.Run(slices.Concat(args, []string{testbed.DockerImage}, command)...)
}

func (r *meshRouter) composeRedis(name, microservice string) {
	r.compose(name, microservice, append([]string{"redis-server", "--port", "8080", "--save", ""}, openRedis(name)...)...)
}

func (r *meshRouter) composePostgres(name, microservice string) {
	r.compose(name, microservice, "sh", "-ec", `
		for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done
		initdb --no-sync --no-locale --auth=trust --username=app db
		echo host all app all trust >db/pg_hba.conf
		exec postgres -D db -h 0.0.0.0 -k "" -F -c cluster_name=`+name)
}

// runClient returns all that a program prints on the router's machine, and how it failed.
func (r *meshRouter) runClient(t *testing.T, input string, command ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), wire.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input)
	var output []byte
	var err error
	r.Do(func() { output, err = cmd.CombinedOutput() })
	if err != nil {
		return fmt.Sprint(string(output), err)
	}
	return string(output)
}

// expectSession has a database's own client ask for the server's name, and send and fetch more than a stream's window.
func (r *meshRouter) expectSession(t *testing.T, program string, port int, server string) {
	t.Helper()
	bulk := strings.Repeat("0123456789", 30_000)
	command := []string{"psql", "-XqAt", "-h", r.bridgeIP, "-p", strconv.Itoa(port), "-U", "app", "postgres"}
	input := "SHOW cluster_name; CREATE TEMP TABLE t AS SELECT '" + bulk + "' AS v; SELECT v FROM t;"
	want := server + "\n" + bulk + "\n"
	if program == "redis-cli" {
		command = []string{program, "-h", r.bridgeIP, "-p", strconv.Itoa(port)}
		input = "CONFIG GET dbfilename\nSET " + r.name + " " + bulk + "\nGET " + r.name + "\n"
		want = "dbfilename\n" + server + "\nOK\n" + bulk + "\n"
	}
	if got := r.runClient(t, input, command...); got != want {
		t.Fatalf("%s from %s to %s printed %d bytes: %.300s", program, r.name, server, len(got), got)
	}
}

// dial connects from the router's machine.
func (r *meshRouter) dial(ip string, port int, timeout time.Duration) (conn net.Conn, err error) {
	r.Do(func() {
		conn, err = (&net.Dialer{Timeout: timeout}).Dial("tcp", net.JoinHostPort(ip, strconv.Itoa(port)))
	})
	return conn, err
}

// ping asks the Redis behind a bridge port, on a new connection.
func (r *meshRouter) ping(port int, timeout time.Duration) error {
	conn, err := r.dial(r.bridgeIP, port, timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	return pingOn(conn, timeout)
}

func pingOn(conn net.Conn, timeout time.Duration) error {
	_ = conn.SetDeadline(time.Now().Add(timeout)) // the write fails too
	if _, err := io.WriteString(conn, "PING\r\n"); err != nil {
		return err
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && line != "+PONG\r\n" {
		err = fmt.Errorf("the answer is %q", line)
	}
	return err
}

func (r *meshRouter) awaitListener(t *testing.T, port int) {
	t.Helper()
	harness.Await(t, fmt.Sprint(r.name, " listens on ", port), func() bool {
		conn, err := r.dial(r.bridgeIP, port, wire.Patience)
		return err == nil && conn.Close() == nil
	})
}

func (r *meshRouter) awaitRedis(t *testing.T, port int) {
	t.Helper()
	harness.Await(t, fmt.Sprint(r.name, " reaches Redis on ", port), func() bool { return r.ping(port, wire.Patience) == nil })
}
