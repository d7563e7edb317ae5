package testbed

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

//go:embed node
var nodeFiles embed.FS

// Node is a [Cluster] with controllers, a scheduler and one node that runs real pods.
// It has no DNS, and nothing gives a LoadBalancer Service its address.
type Node struct {
	*Cluster

	// owner is the cluster as the test that started it has it.
	owner   *Cluster
	servers []*process
	// runtime is the socket of containerd, in the node's own mounts.
	runtime string
	outside outside
}

// StartNode runs one until the test ends. It needs root. Its firewall rules last as
// long as the suite's network, so a suite starts one node and shares it by [Node.In].
func StartNode(t testing.TB) *Node {
	t.Helper()
	require.Zero(t, os.Geteuid(), "a node needs root")
	for _, program := range []string{"containerd", "ctr", "runc", "iptables", "/usr/lib/cni/ptp", "kubelet", "helm"} {
		_, err := exec.LookPath(program)
		require.NoError(t, err, "make e2e installs it and puts it on PATH")
	}
	dir := t.TempDir()
	packImage(t, dir, SluiceImage, "./cmd/sluice")
	packImage(t, dir, AppImage, "./test/e2e/testbed/app")
	files, err := fs.Sub(nodeFiles, "node")
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, files))

	c := Start(t)
	n := &Node{Cluster: c, owner: c, outside: newOutside(t)}
	kubeconfig := "--kubeconfig=" + c.admin
	t.Cleanup(func() { removeCgroups(t, dir) }) // once the pods have been killed
	n.servers = []*process{
		startProcess(t, c.dir, "kube-controller-manager", kubeconfig, "--leader-elect=false", "--secure-port=0",
			"--service-account-private-key-file=server.key", "--root-ca-file=ca.pem", "--flex-volume-plugin-dir=volume-plugins"),
		startProcess(t, c.dir, "kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0"),
		startProcess(t, dir, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
			"sh", "boot.sh", kubeconfig, "--hostname-override=node", "--node-ip="+NodeAddress),
	}
	n.runtime = fmt.Sprintf("/proc/%d/root/run/containerd/containerd.sock", n.servers[len(n.servers)-1].cmd.Process.Pid)
	n.awaitKubectl("wait", "node/node", "--for=condition=Ready", "--timeout=0")
	// The zeros leave the machine's connection tracking as it is.
	n.servers = append(n.servers, startProcess(t, c.dir, "kube-proxy", kubeconfig, "--hostname-override=node", "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"))
	n.awaitKubectl("get", "serviceaccount/default")
	return n
}

// In returns the same node for a subtest, which its failures then end.
func (n *Node) In(t testing.TB) *Node {
	node := *n
	node.Cluster = n.Cluster.In(t)
	return &node
}

// StartAPIServer is [Cluster.StartAPIServer] for a server that outlives a subtest.
func (n *Node) StartAPIServer() { n.owner.StartAPIServer() }

// KillAPIServer ends it as a crash would. Pods run on.
func (n *Node) KillAPIServer() { n.owner.KillAPIServer() }

// KillContainer sends SIGKILL to a pod's first container. The kubelet then starts it again.
func (n *Node) KillContainer(namespace, pod string) {
	n.t.Helper()
	id := n.Kubectl("get", "pod", pod, "--namespace="+namespace, "--output=jsonpath={.status.containerStatuses[0].containerID}")
	_, err := n.client("", "ctr", "--address="+n.runtime, "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", strings.TrimPrefix(id, "containerd://"))
	require.NoError(n.t, err)
}

// Helm runs a command as the administrator, and returns what it prints.
func (n *Node) Helm(args ...string) string {
	n.t.Helper()
	output, err := n.client("", "helm", args...)
	require.NoError(n.t, err)
	return output
}

// Dial connects from [ClientAddress], beyond the node, to an IP address and port. Every
// address leads to the node, so a test may give a LoadBalancer Service any that it likes.
func (n *Node) Dial(ctx context.Context, address string) (net.Conn, error) {
	return n.outside.dial(ctx, address)
}

// Await waits until check returns nil, for as long as pods may take on a busy machine.
func (n *Node) Await(what string, check func() error) {
	n.t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		for _, server := range n.servers {
			require.False(n.t, server.hasExited(), "%s exited", server.cmd)
		}
		require.Less(n.t, time.Since(start), startTimeout, "waiting until %s: %v", what, err)
	}
}

func (n *Node) awaitKubectl(args ...string) {
	n.t.Helper()
	n.Await("the node is ready", func() error {
		_, err := n.kubectl("", args...)
		return err
	})
}

// removeCgroups removes those of the containers that were left, as no namespace takes a cgroup with it.
func removeCgroups(t testing.TB, dir string) {
	containers, _ := os.ReadDir(filepath.Join(dir, "state/io.containerd.runtime.v2.task/k8s.io")) // none may have started
	// Version 1 has a hierarchy for each controller, version 2 has one in all.
	parents, _ := filepath.Glob("/sys/fs/cgroup/*/k8s.io")
	deadline := time.Now().Add(startTimeout)
	for _, parent := range append(parents, "/sys/fs/cgroup/k8s.io") {
		for _, container := range containers {
			// A cgroup is busy until its processes have finished dying.
			for ; ; time.Sleep(10 * time.Millisecond) {
				err := os.Remove(filepath.Join(parent, container.Name()))
				if err == nil || errors.Is(err, fs.ErrNotExist) {
					break
				}
				require.True(t, time.Now().Before(deadline), "%v", err)
			}
		}
		_ = os.Remove(parent) // it stays if another node uses it
	}
}
