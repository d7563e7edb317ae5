package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const (
	// ClientAddress is where [Node.Dial] connects from.
	ClientAddress = "198.51.100.2"
	uplinkAddress = "198.51.100.1"
)

// outside is a second network namespace, which stands for the rest of the world. kube-proxy
// ignores a Service's externalTrafficPolicy for the node's own connections, so clients are here.
type outside struct{ namespace *os.File }

// newOutside makes each of the two namespaces the other's default route.
func newOutside(t testing.TB) outside {
	t.Helper()
	var o outside
	require.NoError(t, onSpareThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			o.namespace, err = os.Open("/proc/thread-self/ns/net")
		}
		return err
	}))
	t.Cleanup(func() { o.namespace.Close() })

	connect := func(own, gateway string) error {
		return errors.Join(
			run("ip", "address", "add", own+"/24", "dev", "uplink"),
			run("ip", "link", "set", "uplink", "up"),
			run("ip", "route", "add", "default", "via", gateway),
		)
	}
	path := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), o.namespace.Fd())
	require.NoError(t, run("ip", "link", "add", "uplink", "type", "veth", "peer", "name", "uplink", "netns", path))
	require.NoError(t, connect(uplinkAddress, ClientAddress))
	require.NoError(t, o.do(func() error { return connect(ClientAddress, uplinkAddress) }))
	return o
}

func (o outside) dial(ctx context.Context, address string) (conn net.Conn, err error) {
	err = o.do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
		return err
	})
	return conn, err
}

// do runs work outside. The sockets and processes that it makes stay there.
func (o outside) do(work func() error) error {
	return onSpareThread(func() error {
		if err := unix.Setns(int(o.namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return work()
	})
}

// onSpareThread runs work on a thread that nothing uses afterwards.
func onSpareThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- work()
	}()
	return <-done
}
