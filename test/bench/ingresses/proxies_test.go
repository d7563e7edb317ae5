//go:build e2e

package ingresses

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/bench/internal/cputime"
	"github.com/sluice/sluice/test/internal/harness"
)

// The proxies take turns at these addresses.
const (
	httpAddress  = "127.0.0.1:8000"
	adminAddress = "127.0.0.1:8001"
)

// proxy is an ingress controller that runs until its benchmark ends.
type proxy struct {
	b       *testing.B
	pid     int
	started time.Time
	// readyPath is that of its readiness probe.
	readyPath    string
	writesStatus bool
}

func startSluice(b *testing.B, c *cluster) proxy {
	c.giveClassTo(b, "sluice.ingress/controller")
	s, compatibility := harness.New(b), ""
	if c.forNginx {
		compatibility = harness.Set("compatibility", "ingress-nginx")
	}
	s.WriteConfig(
		harness.Block("server", harness.Set("http_address", httpAddress), harness.Set("https_address", "127.0.0.1:0")),
		harness.Block("admin", harness.Set("listen", adminAddress)),
		harness.Block("store", harness.Set("url", "kubernetes://bench")),
		harness.Block("kubernetes", "enabled = true", harness.Set("kubeconfig", c.kubeconfig), harness.Set("ingress_class", class),
			fmt.Sprintf("publish_address = [%q]", published), compatibility),
	)
	started := time.Now()
	s.Launch("run", "-c", harness.ConfigFile)
	b.Cleanup(func() {
		copies, err := filepath.Glob(s.Path(".local/state/sluice/kubernetes-*.json"))
		require.NoError(b, err)
		require.NotEmpty(b, copies, "Sluice kept no local copy")
	})
	return proxy{b: b, pid: s.PID(), started: started, readyPath: "/readyz", writesStatus: true}
}

func startTraefik(b *testing.B, c *cluster) proxy {
	c.giveClassTo(b, "traefik.io/ingress-controller")
	var output strings.Builder
	cmd := exec.CommandContext(b.Context(), "traefik",
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.web.address="+httpAddress, "--entryPoints.traefik.address="+adminAddress, "--ping",
		"--providers.kubernetesIngress", "--providers.providersThrottleDuration=0s",
	)
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.TempDir(), &output, &output
	cmd.Env = []string{"HOME=" + cmd.Dir, "KUBECONFIG=" + c.kubeconfig}
	started := time.Now()
	require.NoError(b, cmd.Start())
	b.Cleanup(func() {
		_ = cmd.Wait() // the end of the context kills it
		if b.Failed() {
			b.Logf("the last output of Traefik:\n%s", output.String()[max(0, output.Len()-2000):])
		}
	})
	return proxy{b: b, pid: cmd.Process.Pid, started: started, readyPath: "/ping"}
}

// get returns the body of a 200.
func (p proxy) get(url, host string) (body string, ok bool) {
	request, err := http.NewRequestWithContext(p.b.Context(), http.MethodGet, url, nil)
	require.NoError(p.b, err)
	request.Host = host
	reply, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return "", false
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return string(text), err == nil && reply.StatusCode == http.StatusOK
}

func (p proxy) isReady() bool {
	_, ok := p.get("http://"+adminAddress+p.readyPath, adminAddress)
	return ok
}

// serves reports whether a request for the application is answered by one of the pods.
func (p proxy) serves(a app, pods []string) bool {
	pod, ok := p.get("http://"+httpAddress, a.host())
	return ok && slices.Contains(pods, pod)
}

func (p proxy) cpu() time.Duration {
	used, err := cputime.Process(p.pid)
	require.NoError(p.b, err)
	return used
}

// settle waits until the proxy has used under 2 % of a core for a moment.
func (p proxy) settle() {
	const moment = 50 * time.Millisecond
	await(p.b, time.Now(), "the proxy is idle", func() bool {
		before := p.cpu()
		time.Sleep(moment)
		return p.cpu()-before < moment/50
	})
}

// memory returns a field of proc_pid_status(5) in MiB.
func (p proxy) memory(field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	require.NoError(p.b, err)
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	var kib float64
	_, err = fmt.Sscanf(rest, "%f kB", &kib)
	require.NoError(p.b, err, field)
	return kib / 1024
}
