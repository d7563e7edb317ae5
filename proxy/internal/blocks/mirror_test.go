package blocks

import (
	"bufio"
	"io"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

func TestAMirrorHoldsUpNoRequestWhileItsLogIsStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := upstream.NewRegistry(slog.New(slog.DiscardHandler), nil)
		defer registry.Close()
		var tasks sync.WaitGroup
		defer tasks.Wait()
		lines, sink := io.Pipe()
		env := Env{Log: slog.New(slog.NewTextHandler(sink, nil)), Budgets: &Budgets{}, Upstreams: registry, Go: tasks.Go}
		block, err := New(&route.Mirror{Upstream: "127.0.0.1:1", Percent: 100, MaxBody: route.MiB, MaxInFlight: 1}, env)
		require.NoError(t, err)
		defer Close(block)

		for range 2 {
			ex := budgetedExchange(zeros{1, io.EOF})
			require.NoError(t, block.Handle(ex, exchange.HandlerFunc(func(*exchange.Exchange) error { return nil })))
			ex.Recycle()
		}
		line, err := bufio.NewReader(lines).ReadString('\n')
		require.NoError(t, err)
		assert.Contains(t, line, "the budget mirror is spent")
	})
}
