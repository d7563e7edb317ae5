package testbed

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const ownNetwork = "/proc/thread-self/ns/net"

var machinesMade atomic.Int32

// Machine is a network namespace. The test's own is the router between all of them.
type Machine struct {
	IP string

	t         testing.TB
	namespace *os.File
	// cable is the router's end of the machine's link.
	cable string
}

// NewMachine returns one that lasts until the test ends.
func NewMachine(t testing.TB) *Machine {
	t.Helper()
	require.NotEmpty(t, os.Getenv(isolatedVariable), "the suite's TestMain must call testbed.Isolate")
	n := machinesMade.Add(1)
	m := &Machine{t: t, IP: fmt.Sprintf("10.77.%d.2", n), cable: fmt.Sprint("machine", n)}
	require.NoError(t, onSpareThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			m.namespace, err = os.Open(ownNetwork)
		}
		return err
	}))
	t.Cleanup(func() { m.namespace.Close() })

	gateway := fmt.Sprintf("10.77.%d.1", n)
	require.NoError(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600))
	m.must("ip", "link", "add", m.cable, "type", "veth", "peer", "name", "uplink", "netns", fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), m.namespace.Fd()))
	t.Cleanup(func() { assert.NoError(t, run("ip", "link", "delete", m.cable)) })
	m.must("ip", "address", "add", gateway+"/24", "dev", m.cable)
	m.must("ip", "link", "set", m.cable, "up")
	m.Do(func() {
		m.must("ip", "link", "set", "lo", "up")
		m.must("ip", "address", "add", m.IP+"/24", "dev", "uplink")
		m.must("ip", "link", "set", "uplink", "up")
		m.must("ip", "route", "add", "default", "via", gateway)
	})
	return m
}

// Do runs work on the machine. The sockets and processes that it makes stay there.
// It keeps the caller's goroutine, so that work may fail the test.
func (m *Machine) Do(work func()) {
	runtime.LockOSThread()
	home, err := os.Open(ownNetwork)
	require.NoError(m.t, err)
	defer home.Close()
	require.NoError(m.t, unix.Setns(int(m.namespace.Fd()), unix.CLONE_NEWNET))
	defer func() {
		require.NoError(m.t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
		runtime.UnlockOSThread()
	}()
	work()
}

// DropInbound lets no other machine open a connection to this one, as a NAT would.
func (m *Machine) DropInbound() {
	m.Do(func() { m.must("iptables", "-w", "-A", "INPUT", "-i", "uplink", "-p", "tcp", "--syn", "-j", "DROP") })
}

// Cut makes the router drop every packet between this machine and the others, and tell neither end.
func (m *Machine) Cut() (mend func()) {
	change := func(verb string) {
		m.must("iptables", "-w", verb, "FORWARD", "-i", m.cable, "-j", "DROP")
		m.must("iptables", "-w", verb, "FORWARD", "-o", m.cable, "-j", "DROP")
	}
	change("-A")
	return func() { change("-D") }
}

func (m *Machine) must(command ...string) {
	m.t.Helper()
	require.NoError(m.t, run(command...))
}
