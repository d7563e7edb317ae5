package testbed

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/testca"
)

const (
	// APIServer is where the API server listens.
	APIServer = "127.0.0.1:6443"
	etcdURL   = "http://127.0.0.1:2379"
	// apiClusterIP is where pods find the API server.
	apiClusterIP = "10.96.0.1"
	// startTimeout is generous, because a busy machine takes ten times the usual few seconds.
	startTimeout = 2 * time.Minute
)

// Cluster is etcd and an API server with RBAC. It has no controllers, so a test
// writes EndpointSlices itself. Its ports are fixed: run one at a time.
type Cluster struct {
	t         testing.TB
	dir       string
	admin     string // a kubeconfig
	apiServer *process
	pods      *atomic.Int32
}

// Start runs a cluster until the test ends.
func Start(t testing.TB) *Cluster {
	t.Helper()
	require.NotEmpty(t, os.Getenv(isolatedVariable), "the suite's TestMain must call testbed.Isolate")
	c := &Cluster{t: t, dir: t.TempDir(), pods: new(atomic.Int32)}
	ca, token := testca.New(t), rand.Text()
	server := ca.Issue("127.0.0.1", apiClusterIP, NodeAddress)
	c.write("ca.pem", ca.PEM)
	c.write("server.pem", server.PEM)
	c.write("server.key", server.Key)
	c.write("tokens.csv", token+",admin,1,system:masters\n")
	c.admin = c.kubeconfig("admin", token)

	startProcess(t, c.dir, "etcd", "--data-dir=etcd", "--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL)
	c.StartAPIServer()
	return c
}

// In returns the same cluster for a subtest, which its failures then end. Such subtests may run in parallel.
func (c *Cluster) In(t testing.TB) *Cluster {
	same := *c
	same.t = t
	return &same
}

// StartAPIServer starts it on the data that etcd holds, and waits until it is ready.
func (c *Cluster) StartAPIServer() {
	c.t.Helper()
	c.apiServer = startProcess(c.t, c.dir, "kube-apiserver",
		"--etcd-servers="+etcdURL,
		"--bind-address=0.0.0.0", // pods come to the advertised address
		"--advertise-address="+NodeAddress,
		"--service-cluster-ip-range=10.96.0.0/16",
		"--kubelet-preferred-address-types=InternalIP",
		"--tls-cert-file=server.pem",
		"--tls-private-key-file=server.key",
		"--authorization-mode=RBAC",
		"--token-auth-file=tokens.csv",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=server.pem",
		"--service-account-signing-key-file=server.key",
	)
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		_, err := c.kubectl("", "get", "--raw=/readyz")
		if err == nil {
			return
		}
		require.False(c.t, c.apiServer.hasExited(), "the API server exited")
		require.Less(c.t, time.Since(start), startTimeout, "the API server is not ready: %v", err)
	}
}

// KillAPIServer ends it as a crash would.
func (c *Cluster) KillAPIServer() { c.apiServer.kill() }

// Kubectl runs a command as the administrator, and returns what it prints.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	output, err := c.kubectl("", args...)
	require.NoError(c.t, err)
	return output
}

// Apply creates or updates the objects of YAML documents, in order.
func (c *Cluster) Apply(documents ...string) {
	c.t.Helper()
	_, err := c.kubectl(strings.Join(documents, "\n---\n"), "apply", "--server-side", "--filename=-")
	require.NoError(c.t, err)
}

func (c *Cluster) kubectl(input string, args ...string) (string, error) {
	return c.client(input, "kubectl", append([]string{"--request-timeout=30s"}, args...)...)
}

// client runs a program that reads a kubeconfig, as the administrator.
func (c *Cluster) client(input, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(c.t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + c.admin}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// NewAccount creates a service account without rights, and returns a kubeconfig file for it.
func (c *Cluster) NewAccount(namespace, name string) string {
	c.t.Helper()
	c.Apply(
		fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}", namespace),
		fmt.Sprintf("apiVersion: v1\nkind: ServiceAccount\nmetadata: {namespace: %s, name: %s}", namespace, name),
	)
	return c.kubeconfig(namespace+"."+name, c.Kubectl("create", "token", name, "--namespace", namespace))
}

func (c *Cluster) kubeconfig(user, token string) string {
	return c.write(user+".kubeconfig", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: ca.pem}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test`, APIServer, token))
}

func (c *Cluster) write(name, text string) (path string) {
	c.t.Helper()
	path = filepath.Join(c.dir, name)
	require.NoError(c.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
