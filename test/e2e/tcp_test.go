//go:build e2e

package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// startDatabase runs a server until the test ends. A failed test shows its output.
func startDatabase(t *testing.T, command ...string) {
	t.Helper()
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &output, &output
	// A server that is killed leaves its shared memory behind.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, wire.Patience
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it reports the interruption
		if t.Failed() {
			t.Log(output.String())
		}
	})
}

// runSession feeds input to a program, and returns all that it printed.
func runSession(t *testing.T, input string, command ...string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*wire.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	require.NotErrorIs(t, err, exec.ErrNotFound, "make e2e installs it")
	return string(output), err
}

func requireSession(t *testing.T, input string, command ...string) string {
	t.Helper()
	output, err := runSession(t, input, command...)
	require.NoError(t, err, "%.2000s", output)
	return output
}

// digest stands in for a text that is too long to print.
func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func portOf(t *testing.T, address string) string {
	t.Helper()
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	return port
}

// postgresCommand runs a server program under another user id, because it refuses that of root.
func postgresCommand(t *testing.T, program string, args ...string) []string {
	t.Helper()
	paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program) // Debian keeps them off PATH
	if len(paths) > 0 {
		program = paths[len(paths)-1]
	}
	return append([]string{"unshare", "--user", "--map-user=nobody", program}, args...)
}

func TestPsqlWorksThroughTCP(t *testing.T) {
	t.Parallel()
	s, ca := harness.New(t), testca.New(t)
	data, server, front := t.TempDir(), harness.ReserveAddress(t), harness.ReserveAddress(t)
	requireSession(t, "", postgresCommand(t, "initdb", "--no-sync", "--no-locale", "--auth=trust", "--username=app", data)...)
	identity := ca.Issue("127.0.0.1")
	require.NoError(t, os.WriteFile(filepath.Join(data, "server.crt"), []byte(identity.PEM), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(data, "server.key"), []byte(identity.Key), 0o600))
	s.WriteFile("ca.pem", ca.PEM)
	startDatabase(t, postgresCommand(t, "postgres", "-D", data, "-h", "127.0.0.1", "-p", portOf(t, server), "-k", "", "-F", "--ssl=on")...)
	psql := func(address, mode string) []string {
		return []string{"psql", "-XqAt", "-v", "ON_ERROR_STOP=1",
			fmt.Sprintf("postgresql://app@%s/postgres?sslmode=%s&sslrootcert=%s", address, mode, s.Path("ca.pem"))}
	}
	harness.Await(t, "PostgreSQL is ready", func() bool {
		_, err := runSession(t, "SELECT 1", psql(server, "disable")...)
		return err == nil
	})
	s.Start(harness.Block(`tcp "postgres"`, harness.Set("listen", front), `balance = "round_robin"`,
		fmt.Sprintf("upstream %q {}", harness.ReserveAddress(t)), fmt.Sprintf("upstream %q {}", server)))

	var rows strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&rows, "%d\trow %x\n", i, i*i)
	}
	script := "CREATE TEMP TABLE t (id int, name text);\nCOPY t FROM STDIN;\n" + rows.String() + "\\.\n" +
		"SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid();\nCOPY (SELECT * FROM t ORDER BY id) TO STDOUT;\n"
	for mode, encrypted := range map[string]string{"disable": "f\n", "verify-full": "t\n"} {
		output := requireSession(t, script, psql(front, mode)...)
		assert.Equal(t, digest(encrypted+rows.String()), digest(output), "with sslmode=%s, got %d bytes: %.200q", mode, len(output), output)
	}
}

func TestRedisCLIWorksThroughTCP(t *testing.T) {
	t.Parallel()
	s, ca := harness.New(t), testca.New(t)
	server, front := harness.ReserveAddress(t), harness.ReserveAddress(t)
	startDatabase(t, "redis-server", "--bind", "127.0.0.1", "--port", portOf(t, server), "--save", "")
	cli := func(address string, args ...string) []string {
		return append([]string{"redis-cli", "-h", "127.0.0.1", "-p", portOf(t, address)}, args...)
	}
	harness.Await(t, "Redis is ready", func() bool {
		output, _ := runSession(t, "", cli(server, "PING")...)
		return output == "PONG\n"
	})
	identity, upstream := ca.Issue("redis.test"), fmt.Sprintf("upstream %q {}", server)
	s.WriteFile("ca.pem", ca.PEM)
	s.WriteFile("redis.pem", identity.PEM+identity.Key)
	s.Start(harness.Block(`tcp "redis"`, harness.Set("listen", front), upstream), harness.Host("redis.test",
		harness.Block("certificate", `pem = "redis.pem"`, `key = "redis.pem"`), `client_auth { ca = "ca.pem" }`, harness.Block("tcp", upstream)))

	assert.Equal(t, "OK\nQUEUED\nQUEUED\n1\n2\n", requireSession(t, "MULTI\nINCR n\nINCR n\nEXEC\n", cli(front)...))
	value := strings.Repeat("0123456789abcde", 300_000)
	assert.Equal(t, "OK\n", requireSession(t, value, cli(front, "-x", "SET", "large")...))

	anonymous := cli(s.HTTPS, "--tls", "--sni", "redis.test", "--cacert", s.Path("ca.pem"))
	refusal, _ := runSession(t, "INCR n\n", anonymous...)
	output := requireSession(t, "GET n\nGET large\n", append(anonymous, "--cert", s.Path("redis.pem"), "--key", s.Path("redis.pem"))...)
	assert.Equal(t, digest("2\n"+value+"\n"), digest(output), "got %d bytes: %.200q; without a certificate: %q", len(output), output, refusal)
}
