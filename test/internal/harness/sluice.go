package harness

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/wire"
)

// ConfigFile is the name of the configuration in [Sluice.Dir].
const ConfigFile = "config.hcl"

// Sluice is a folder, and the program that runs in it.
type Sluice struct {
	Dir string
	// Env holds "NAME=value" entries for the program.
	Env []string
	// Stdout, if set, gets what [Sluice.AccessLog] would have.
	Stdout *os.File
	// ExecPatience, if set, replaces [wire.Patience] for a command that computes for long.
	ExecPatience time.Duration
	// HTTP, HTTPS and Admin are the first listeners of their kind at the start.
	HTTP, HTTPS, Admin string

	t       testing.TB
	log     *log
	access  *log
	process *os.Process
	exited  chan struct{}
	exit    error
}

// Start runs Sluice with a configuration, as [Sluice.WriteConfig] completes it.
func Start(t testing.TB, config ...string) *Sluice {
	t.Helper()
	return New(t).Start(config...)
}

// New makes the folder, for a test that needs files or variables before the start.
func New(t testing.TB) *Sluice { return &Sluice{Dir: t.TempDir(), t: t} }

// In returns the same running program for a subtest, which the failures of its requests then end.
func (s *Sluice) In(t testing.TB) *Sluice {
	return &Sluice{Dir: s.Dir, HTTP: s.HTTP, HTTPS: s.HTTPS, Admin: s.Admin, t: t, log: s.log, access: s.access}
}

// Start writes the configuration, runs it, and waits until Sluice is ready.
func (s *Sluice) Start(config ...string) *Sluice {
	s.t.Helper()
	s.WriteConfig(config...)
	s.Run("run")
	// This may follow "ready", and must not be taken for the outcome of a reload.
	s.AwaitLog("configuration applied")
	return s
}

// Run starts the program with those arguments, and waits until it is ready.
func (s *Sluice) Run(args ...string) *Sluice {
	s.t.Helper()
	s.Launch(args...)
	s.AwaitLog("ready")
	s.HTTP, s.HTTPS, s.Admin = s.listener("http"), s.listener("https"), s.listener("admin")
	return s
}

// Launch starts the program, and does not wait for it.
func (s *Sluice) Launch(args ...string) {
	s.t.Helper()
	s.log, s.access, s.exited = newLog(), newLog(), make(chan struct{})
	cmd := s.command(context.WithoutCancel(s.t.Context()), args)
	cmd.Stdout, cmd.Stderr = s.access, s.log
	if s.Stdout != nil {
		cmd.Stdout = s.Stdout
	}
	require.NoError(s.t, cmd.Start())
	s.process = cmd.Process
	go func() {
		s.exit = cmd.Wait()
		close(s.exited)
	}()
	s.t.Cleanup(s.stop)
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Exec runs a command that ends by itself.
func (s *Sluice) Exec(args ...string) Result {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), cmp.Or(s.ExecPatience, wire.Patience))
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := s.command(ctx, args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	require.True(s.t, cmd.ProcessState != nil && cmd.ProcessState.Exited(), "sluice %q: %v\n%s", args, err, &stderr)
	require.False(s.t, reportsCrash(stderr.String()), "sluice %q:\n%s", args, &stderr)
	return Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func (s *Sluice) command(ctx context.Context, args []string) *exec.Cmd {
	s.t.Helper()
	cmd := exec.CommandContext(ctx, Binary(s.t), args...)
	cmd.Dir = s.Dir
	// Nothing is inherited, so that no test reaches the user's cluster, proxy or state.
	cmd.Env = append([]string{"HOME=" + s.Dir, "GORACE=atexit_sleep_ms=0"}, s.Env...)
	return cmd
}

// PID returns the id of the running process.
func (s *Sluice) PID() int { return s.process.Pid }

// Signal sends a signal to the running process.
func (s *Sluice) Signal(signal os.Signal) {
	s.t.Helper()
	require.NoError(s.t, s.process.Signal(signal))
}

// AwaitExit waits until the process exits, which must be with status 0.
func (s *Sluice) AwaitExit() {
	s.t.Helper()
	select {
	case <-s.exited:
		require.NoError(s.t, s.exit, "how Sluice exited")
	case <-time.After(wire.Patience):
		require.FailNow(s.t, "Sluice did not exit")
	}
}

// Kill ends the process as a crash would. It may then be launched again.
func (s *Sluice) Kill() {
	s.t.Helper()
	s.Signal(syscall.SIGKILL)
	<-s.exited
	s.exit = nil
	require.False(s.t, reportsCrash(s.Stderr()), "Sluice reported a race or a panic:\n%s", s.Stderr())
}

func (s *Sluice) stop() {
	// A second signal would cut short a drain that the test began.
	if len(s.Logs("draining")) == 0 {
		_ = s.process.Signal(syscall.SIGTERM) // it may have exited
	}
	// SIGQUIT makes a process that hangs print its goroutines.
	hung := time.AfterFunc(wire.Patience, func() { _ = s.process.Signal(syscall.SIGQUIT) })
	defer hung.Stop()
	<-s.exited
	assert.NoError(s.t, s.exit, "how Sluice exited")
	assert.False(s.t, reportsCrash(s.Stderr()), "Sluice reported a race or a panic")
	if s.t.Failed() {
		s.t.Logf("Sluice's log:\n%s", s.Stderr())
	}
}

func reportsCrash(stderr string) bool {
	return strings.Contains(stderr, "DATA RACE") || strings.Contains(stderr, " [running]:")
}

// Path returns where a file of the folder is.
func (s *Sluice) Path(name string) string { return filepath.Join(s.Dir, name) }

// WriteFile replaces a file of the folder in one step.
func (s *Sluice) WriteFile(name, text string) {
	s.t.Helper()
	path := s.Path(name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path+".new", []byte(text), 0o600))
	require.NoError(s.t, os.Rename(path+".new", path))
}

// WriteConfig replaces the configuration by what [Config] returns.
func (s *Sluice) WriteConfig(config ...string) {
	s.t.Helper()
	s.WriteFile(ConfigFile, Config(config...))
}

// Reconfigure replaces the configuration and waits until it is applied.
func (s *Sluice) Reconfigure(config ...string) {
	s.t.Helper()
	s.AwaitLogAfter(func() { s.WriteConfig(config...) }, "configuration applied")
}

// Address returns the listener that speaks the protocol.
func (s *Sluice) Address(protocol wire.Protocol) string {
	if protocol.TLS() {
		return s.HTTPS
	}
	return s.HTTP
}

// Dial connects a client for host, which lasts as long as t.
func (s *Sluice) Dial(t testing.TB, protocol wire.Protocol, host string) *wire.Client {
	t.Helper()
	return wire.Dial(t, protocol, s.Address(protocol), host)
}

// Get fetches a URL without a scheme, such as "app.test/path", over plain HTTP.
func (s *Sluice) Get(url string, fields ...string) wire.Message {
	s.t.Helper()
	return Get(s.t, s.HTTP, url, fields...)
}

// Get is [Sluice.Get] for any address. It uses a connection of its own.
func Get(t testing.TB, address, url string, fields ...string) wire.Message {
	t.Helper()
	host, path, _ := strings.Cut(url, "/")
	client := wire.Dial(t, wire.HTTP1, address, host)
	defer client.Conn.Hangup()
	return client.Get("/"+path, fields...)
}

// Await polls until the condition holds. It runs on the test's goroutine, so it may fail the test.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		require.Less(t, time.Since(start), wire.Patience, "waiting until %s", what)
	}
}
