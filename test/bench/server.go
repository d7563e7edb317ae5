//go:build linux

package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"text/template"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 20 * time.Second
)

//go:embed templates
var templates embed.FS

// settings is what a template can use.
type settings struct {
	Listen, Admin, Backend netip.AddrPort
	TLS, GRPC              bool
	// BigHeads, BigBodies and BigReplies let a peer size its buffers for the workload.
	BigHeads, BigBodies, BigReplies bool
	// Hosts are served besides the one named by the address.
	Hosts []string
	// Certificate and Key are paths.
	Certificate, Key string
	// IdleConnections is enough for no upstream connection to be closed.
	IdleConnections int
	Reply           string
}

// server is a running contender.
type server struct {
	contender

	address, admin netip.AddrPort
	// pid also names its process group.
	pid     int
	logFile string
	kill    context.CancelFunc
	exited  chan struct{}
	// served counts the requests of all its measurements.
	served int
	// unaudited spares it verifyRecords.
	unaudited bool
	// pace is the requests per second of its last measurement.
	pace float64
}

// start runs c in a folder of its own.
func (tb *testbed) start(ctx context.Context, c contender, core int, w workload, upstream netip.AddrPort) (*server, error) {
	dir, err := os.MkdirTemp(tb.dir, "server")
	if err != nil {
		return nil, err
	}
	address, admin, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	err = render(dir, c.program.files, c.variant, settings{
		Listen: address, Admin: admin, Backend: upstream, TLS: w.tls, GRPC: w.grpc,
		BigHeads: w.browser, BigBodies: w.bodySize > 0, BigReplies: w.bigReplies(), Hosts: c.hostNames(),
		Certificate: tb.path(certificateFile), Key: tb.path(keyFile),
		IdleConnections: 4 * w.connections * max(w.streams, 1), Reply: w.reply(),
	})
	if err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(dir, "output.log"))
	if err != nil {
		return nil, err
	}
	defer output.Close()

	ctx, kill := context.WithCancel(ctx)
	cmd := tb.pinned(ctx, core, c.program.binary, c.program.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	if err := cmd.Start(); err != nil {
		kill()
		return nil, fmt.Errorf("starting %s: %w", c.name, err)
	}
	s := &server{contender: c, address: address, admin: admin, pid: cmd.Process.Pid, logFile: output.Name(), kill: kill, exited: make(chan struct{})}
	go func() {
		defer close(s.exited)
		_ = cmd.Wait() // an early end shows as failed requests
	}()
	return s, nil
}

func (s *server) stop() {
	s.kill()
	<-s.exited
	// An access log would otherwise be written back to disk during later measurements.
	_ = os.Remove(s.logFile) // the testbed's folder goes in the end anyway
}

// await repeats check until it passes: some proxies listen before they have their routes.
func (s *server) await(ctx context.Context, check func() error) error {
	deadline := time.After(startTimeout)
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.exited:
			return errors.New("it exited")
		case <-deadline:
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// explain adds the server's name and the end of its output to err.
func (s *server) explain(err error) error {
	output, readErr := os.ReadFile(s.logFile)
	return errors.Join(fmt.Errorf("%s: %w\nits output ends:\n%s", s.name, err, output[max(len(output)-2000, 0):]), readErr)
}

// render writes the templates named by files into dir.
func render(dir string, files []string, variant string, s settings) error {
	paths := []string{"templates/nginx-common.conf"}
	for _, name := range files {
		paths = append(paths, "templates/"+name)
	}
	if variant != "" {
		paths = append(paths, "templates/"+variant)
	}
	set, err := template.ParseFS(templates, paths...)
	if err != nil {
		return err
	}
	for _, name := range files {
		var text bytes.Buffer
		if err := set.ExecuteTemplate(&text, name, s); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func freeAddresses() (first, second netip.AddrPort, err error) {
	for _, address := range []*netip.AddrPort{&first, &second} {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
		if err != nil {
			return first, second, err
		}
		defer listener.Close()
		*address = netip.MustParseAddrPort(listener.Addr().String())
	}
	return first, second, nil
}

// pinned prepares a command that runs on one core, from which Go programs take
// their GOMAXPROCS. Its environment is bare, so that no GOGC or HTTP_PROXY of the
// caller's changes the result.
func (tb *testbed) pinned(ctx context.Context, core int, binary string, args ...string) *exec.Cmd {
	cmd := command(ctx, "taskset", append([]string{"-c", strconv.Itoa(core), binary}, args...)...)
	cmd.Dir = tb.dir
	cmd.Env = []string{"PATH=" + tb.dir + ":" + os.Getenv("PATH"), "HOME=" + tb.dir, "OPENSSL_CONF=" + tb.path(opensslConf)}
	return cmd
}

// command prepares a process group that ends with ctx. Should this program be
// killed, the group's leader gets SIGTERM, on which nginx ends its worker too.
func command(ctx context.Context, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// outputOf runs cmd to its end.
func outputOf(cmd *exec.Cmd) (string, error) {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return string(output), nil
}
