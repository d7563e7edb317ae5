package testbed

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// Database is a Redis or PostgreSQL server that runs until its test ends.
type Database struct {
	// Address stays the same when the server is started again.
	Address string

	t       testing.TB
	url     string
	dir     string
	command []string
	// client runs the statement that is added to it.
	client []string
	ping   string
	// prepare fills an empty dir.
	prepare func()
	process *process
}

// StartRedis starts a server that keeps every write across a restart, unless the arguments say otherwise.
func StartRedis(t testing.TB, args ...string) *Database {
	t.Helper()
	d, port := newDatabase(t)
	d.url = "redis://" + d.Address
	d.command = append([]string{"redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--appendonly", "yes"}, args...)
	d.client, d.ping, d.prepare = []string{"redis-cli", "-e", "-h", "127.0.0.1", "-p", port}, "DBSIZE", func() {}
	d.Start()
	return d
}

// StartPostgres starts a server that trusts the user "app". The arguments go to postgres.
func StartPostgres(t testing.TB, args ...string) *Database {
	t.Helper()
	d, port := newDatabase(t)
	d.url = fmt.Sprintf("postgres://app@%s/postgres?sslmode=disable", d.Address)
	d.command = postgresCommand("postgres", append([]string{"-D", d.dir, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"}, args...)...)
	d.client, d.ping = []string{"psql", "-XqAt", d.url, "-c"}, "SELECT 1"
	d.prepare = func() {
		require.NoError(t, run(postgresCommand("initdb", "--no-sync", "--no-locale", "--auth=trust", "--username=app", d.dir)...))
	}
	d.prepare()
	d.Start()
	return d
}

// postgresCommand runs a server program under another user id, because it refuses that of root.
func postgresCommand(program string, args ...string) []string {
	paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program) // Debian keeps them off PATH
	if len(paths) > 0 {
		program = paths[len(paths)-1]
	}
	return append([]string{"unshare", "--user", "--map-user=nobody", program}, args...)
}

func newDatabase(t testing.TB) (_ *Database, port string) {
	d := &Database{t: t, Address: harness.ReserveAddress(t), dir: t.TempDir()}
	_, port, err := net.SplitHostPort(d.Address)
	require.NoError(t, err)
	return d, port
}

// URL returns the server as a store's URL.
func (d *Database) URL() string { return d.url }

// Start starts a stopped server with the data that it had, and waits until it answers.
func (d *Database) Start() {
	d.t.Helper()
	d.process = startProcess(d.t, d.dir, d.command[0], d.command[1:]...)
	d.t.Cleanup(d.Stop) // a server that is killed leaves its shared memory behind
	harness.Await(d.t, "the database answers", func() bool {
		require.False(d.t, d.process.hasExited(), "%q has exited", d.command)
		_, err := d.exec(d.ping)
		return err == nil
	})
}

// Stop drops every client and shuts the server down.
func (d *Database) Stop() {
	if !d.process.hasExited() {
		d.Thaw()
		_ = d.process.cmd.Process.Signal(os.Interrupt) // it may have exited
		<-d.process.exited
	}
}

// Wipe starts the server again without its data.
func (d *Database) Wipe() {
	d.t.Helper()
	d.Stop()
	require.NoError(d.t, os.RemoveAll(d.dir))
	require.NoError(d.t, os.Mkdir(d.dir, 0o700))
	d.prepare()
	d.Start()
}

// Demote makes the server a read-only replica whose primary never answers.
func (d *Database) Demote() {
	d.t.Helper()
	if strings.HasPrefix(d.url, "redis") {
		host, port, err := net.SplitHostPort(harness.ReserveAddress(d.t))
		require.NoError(d.t, err)
		d.Exec("REPLICAOF", host, port)
		return
	}
	d.Stop()
	require.NoError(d.t, os.WriteFile(filepath.Join(d.dir, "standby.signal"), nil, 0o600))
	d.Start()
}

// Freeze makes the server answer nothing, while its connections stay open.
func (d *Database) Freeze() { d.signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (d *Database) Thaw() { d.signal(syscall.SIGCONT) }

// signal also reaches the server's children, which PostgreSQL puts in process groups of their own.
func (d *Database) signal(signal syscall.Signal) {
	server := d.process.cmd.Process
	if server.Signal(signal) != nil {
		return // it has exited
	}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // it may have exited
		// The state and the parent follow the name, which is in parentheses.
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path))); err == nil && len(fields) > 1 && fields[1] == strconv.Itoa(server.Pid) {
			_ = syscall.Kill(pid, signal)
		}
	}
}

// Exec returns the answer to one SQL text, or to the words of one Redis command.
func (d *Database) Exec(statement ...string) string {
	d.t.Helper()
	output, err := d.exec(statement...)
	require.NoError(d.t, err, output)
	return output
}

func (d *Database) exec(statement ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), wire.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, d.client[0], d.client[1:]...)
	cmd.Args = append(cmd.Args, statement...)
	output, err := cmd.CombinedOutput()
	require.NotErrorIs(d.t, err, exec.ErrNotFound, "make e2e installs it")
	return strings.TrimSpace(string(output)), err
}
