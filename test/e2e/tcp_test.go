//go:build e2e

package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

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

func TestPsqlWorksThroughTCP(t *testing.T) {
	t.Parallel()
	s, ca := harness.New(t), testca.New(t)
	identity := ca.Issue("127.0.0.1")
	s.WriteFile("server.pem", identity.PEM+identity.Key)
	s.WriteFile("ca.pem", ca.PEM)
	server := testbed.StartPostgres(t, "--ssl=on", "--ssl_cert_file="+s.Path("server.pem"), "--ssl_key_file="+s.Path("server.pem")).Address
	front := harness.ReserveAddress(t)
	psql := func(address, mode string) []string {
		return []string{"psql", "-XqAt", "-v", "ON_ERROR_STOP=1",
			fmt.Sprintf("postgresql://app@%s/postgres?sslmode=%s&sslrootcert=%s", address, mode, s.Path("ca.pem"))}
	}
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
	server, front := testbed.StartRedis(t).Address, harness.ReserveAddress(t)
	cli := func(address string, args ...string) []string {
		return append([]string{"redis-cli", "-h", "127.0.0.1", "-p", portOf(t, address)}, args...)
	}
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
