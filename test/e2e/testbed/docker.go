package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// DockerImage holds busybox and nothing else.
const DockerImage = "sluice-test"

// Docker is an engine with a socket and folders of its own. Its bridge has a fixed name: run one at a time.
type Docker struct {
	t      testing.TB
	dir    string
	flags  []string
	engine *process
}

// StartDocker runs an engine that has [DockerImage], with more flags of dockerd, until the test ends. It needs root.
func StartDocker(t testing.TB, flags ...string) *Docker {
	t.Helper()
	require.NotEmpty(t, os.Getenv(isolatedVariable), "the suite's TestMain must call testbed.Isolate")
	dir, err := os.MkdirTemp("", "sluice") //nolint:usetesting // a test's own folder is too long for a socket's path
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	for _, name := range []string{"run", "etc", "image/bin", "image/www"} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, name), 0o700))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "etc", "daemon.json"), []byte("{}"), 0o600))
	d := &Docker{t: t, dir: dir, flags: flags}
	d.StartEngine()

	busybox, err := exec.LookPath("busybox")
	require.NoError(t, err)
	image := filepath.Join(dir, "image")
	require.NoError(t, run("cp", busybox, image+"/bin/busybox"))
	require.NoError(t, os.Symlink("busybox", image+"/bin/sh"))
	require.NoError(t, run("tar", "-cf", image+".tar", "-C", image, "."))
	d.Run("import", image+".tar", DockerImage)
	return d
}

// Socket returns the path of the engine's socket.
func (d *Docker) Socket() string { return filepath.Join(d.dir, "docker.sock") }

// Endpoint returns the engine's address, as the docker block takes it.
func (d *Docker) Endpoint() string { return "unix://" + d.Socket() }

// StartEngine starts it on the data that it had, and waits until it answers.
func (d *Docker) StartEngine() {
	d.t.Helper()
	// Whatever its flags say, an engine uses /run and /etc/docker, and would join a containerd that it finds there.
	const private = `mount --bind run /run && mount --bind etc /etc/docker && exec "$@"`
	args := []string{
		"--mount", "sh", "-c", private, "sh", "dockerd",
		"--host=" + d.Endpoint(), "--data-root=" + d.dir + "/data", "--exec-root=" + d.dir + "/exec", "--pidfile=" + d.dir + "/pid",
		"--iptables=false", "--ip-masq=false", "--log-level=warn",
	}
	engine := startProcess(d.t, d.dir, "unshare", append(args, d.flags...)...)
	d.engine = engine
	d.t.Cleanup(func() {
		if !engine.hasExited() {
			_, _ = d.docker("swarm", "leave", "--force") // it may be in none
			d.StopEngine()
		}
	})
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		_, err := d.docker("version")
		if err == nil {
			return
		}
		require.False(d.t, engine.hasExited(), "dockerd exited")
		require.Less(d.t, time.Since(start), startTimeout, "dockerd is not ready: %v", err)
	}
}

// StopEngine shuts it down in order, which stops its containers.
func (d *Docker) StopEngine() {
	d.t.Helper()
	require.NoError(d.t, d.engine.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-d.engine.exited:
	case <-time.After(startTimeout):
		require.FailNow(d.t, "dockerd did not exit")
	}
}

// KillEngine ends it as a crash would. Its containers run on until it is started again.
func (d *Docker) KillEngine() {
	d.t.Helper()
	d.engine.kill()
	// Its containerd dies with it, but nothing here reaps orphans, so the next engine would take that for alive.
	require.NoError(d.t, os.Remove(filepath.Join(d.dir, "exec", "containerd", "containerd.pid")))
}

// Run runs the docker command against this engine, and returns what it prints.
func (d *Docker) Run(args ...string) string {
	d.t.Helper()
	output, err := d.docker(args...)
	require.NoError(d.t, err)
	return output
}

// Logs returns both outputs of a container so far.
func (d *Docker) Logs(container string) string {
	d.t.Helper()
	output, err := d.command(d.t.Context(), "logs", container).CombinedOutput()
	require.NoError(d.t, err, "%s", output)
	return string(output)
}

func (d *Docker) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "docker", append([]string{"--host=" + d.Endpoint()}, args...)...)
	cmd.Env = []string{"HOME=" + d.dir}
	return cmd
}

func (d *Docker) docker(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout) // the test's own has ended by the time of its cleanup
	defer cancel()
	var stderr strings.Builder
	cmd := d.command(ctx, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// RunWeb starts a container that answers GET / on port 8080, which it exposes, with its
// name. It has the labels that serve it as host, and any more options of `docker run`.
func (d *Docker) RunWeb(name, host string, options ...string) {
	d.t.Helper()
	args := []string{"run", "--detach", "--name=" + name, "--hostname=" + name, "--expose=8080", "--label=sluice.enable=true", "--label=sluice.host=" + host}
	d.Run(append(append(args, options...), DockerWeb()...)...)
}

// DockerWeb returns the image and the command of a server that answers GET / on port 8080 with its host name.
func DockerWeb() []string {
	return []string{DockerImage, "sh", "-c", `printf %s "$(busybox hostname)" >/www/index.html; trap exit TERM; busybox httpd -f -p 8080 -h /www & wait`}
}
