package blackbox

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// blackhole returns an endpoint whose backlog is full, so that Linux drops each SYN, as for a pod whose node is gone.
func blackhole(t *testing.T, protocol wire.Protocol) *harness.Endpoint {
	t.Helper()
	endpoint := harness.NewEndpoint(t, protocol)
	raw, err := endpoint.Listen(t).(*net.TCPListener).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { assert.NoError(t, syscall.Listen(int(fd), 0)) }))
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", endpoint.Address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Await(t, "the backlog is full", func() bool {
		conn, err := (&net.Dialer{Timeout: 100 * time.Millisecond}).DialContext(t.Context(), "tcp", endpoint.Address)
		if err == nil {
			_ = conn.Close()
		}
		timeout, ok := errors.AsType[net.Error](err)
		return ok && timeout.Timeout()
	})
	return endpoint
}

func TestADialIntoABlackholeGoesToAnotherUpstream(t *testing.T) {
	t.Parallel()
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		t.Run(protocol.String(), func(t *testing.T) {
			t.Parallel()
			lost, working := blackhole(t, protocol), harness.Serve(t, protocol, harness.Named("served "))
			s := harness.Start(t, harness.Site("app.test", `balance = "round_robin"`, lost.HCL(), working.HCL()))
			client := s.Dial(t, wire.HTTP1, "app.test")
			for range 4 {
				assert.Equal(t, "served once", client.Send(wire.Message{Method: "POST", Body: "once"}).Reply().Body)
			}
			s.AwaitLog("upstream ejected", lost.Address, "timeout")
		})
	}
}

func TestDefaultBudgetsFitTheMemoryLimit(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Env = append(s.Env, "GOMEMLIMIT=276MiB")
	s.Start(adminBlock(), budgets(`mirror = "50MiB"`))
	m := scrapeMetrics(t, s)
	assert.Equal(t, 32<<20, m.of("sluice_budget_limit_bytes", "budget=cache").sum())
	assert.Equal(t, 50<<20, m.of("sluice_budget_limit_bytes", "budget=mirror").sum())
}

func TestKubernetesWithAStoreOfItsOwnIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.WriteFile("kubeconfig", `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "http://`+harness.ReserveAddress(t)+`"}}]}`)
	s.WriteConfig(harness.Block("kubernetes", harness.Set("kubeconfig", s.Path("kubeconfig"))))
	s.Launch("run")
	s.AwaitLog("the store is not shared", "kubernetes://NAMESPACE")
}
