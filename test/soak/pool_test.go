//go:build e2e

package soak

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const tcpPool = "tcp"

// pool is three upstream processes, of which at most one is down.
type pool struct {
	name     string
	protocol wire.Protocol
	members  []*member
	// busiest took the latest request. Killing another might disturb nothing, as it may still be ejected.
	busiest atomic.Pointer[member]
}

type member struct {
	pool     *pool
	book     *ledger
	endpoint *harness.Endpoint
	cmd      *exec.Cmd // nil while it is down
	silent   chan struct{}
}

func newPool(t *testing.T, book *ledger, name string, protocol wire.Protocol) *pool {
	p := &pool{name: name, protocol: protocol}
	t.Cleanup(p.stop)
	for range 3 {
		m := &member{pool: p, book: book, endpoint: harness.NewEndpoint(t, protocol)}
		p.members = append(p.members, m)
		p.busiest.Store(m)
		m.start(t)
	}
	return p
}

func (p *pool) stop() {
	for _, m := range p.members {
		m.stop()
	}
}

func (m *member) start(t *testing.T) {
	spec := upstreamSpec{Pool: m.pool.name, Address: m.endpoint.Address}
	if ca := m.endpoint.CA; ca != nil {
		issued := ca.Issue("127.0.0.1")
		spec.Certificate, spec.Key = issued.PEM, issued.Key
	}
	text, err := json.Marshal(spec)
	require.NoError(t, err)
	program, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env, cmd.Stderr = []string{upstreamVariable + "=" + string(text)}, os.Stderr
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	lines := bufio.NewScanner(output)
	up := lines.Scan() && strings.HasPrefix(lines.Text(), listening)
	m.cmd, m.silent = cmd, make(chan struct{})
	go func() {
		defer close(m.silent)
		for lines.Scan() {
			m.pool.busiest.Store(m)
			m.book.note(lines.Text())
		}
	}()
	require.True(t, up, "an upstream of %s did not start", m.pool.name)
}

func (m *member) kill() {
	start := time.Now()
	m.stop()
	m.book.killed(m.pool.name, period{start, time.Now()})
}

func (m *member) stop() {
	if m.cmd == nil {
		return
	}
	_ = m.cmd.Process.Kill() // the end of the test may have done so
	<-m.silent
	_ = m.cmd.Wait() // it reports the kill
	m.cmd = nil
}
