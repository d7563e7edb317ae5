package blocks

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// zeros is a body of some pieces of 10,000 bytes, and then an end.
type zeros struct {
	pieces int
	end    error
}

func (z *zeros) Ready() bool { return true }

func (z *zeros) Next() ([]byte, error) {
	if z.pieces--; z.pieces < 0 {
		return nil, z.end
	}
	return make([]byte, 10_000), nil
}

func TestBudgetsAreGivenBackHoweverABodyEnds(t *testing.T) {
	shadow := httptest.NewServer(http.NotFoundHandler())
	defer shadow.Close()
	log := slog.New(slog.DiscardHandler)
	registry := upstream.NewRegistry(log, nil)
	defer registry.Close()

	for _, settings := range []route.BlockSettings{
		&route.BodyLimit{Max: 250_000, Buffer: true},
		&route.Mirror{Upstream: shadow.URL, Percent: 100, MaxBody: 250_000, MaxInFlight: 1, Timeout: time.Minute},
		&route.Compress{Encodings: []route.Encoding{route.Gzip}, Types: []string{"text/*"}},
	} {
		for _, limit := range []route.Size{100_000, 10 * route.MiB} {
			var budgets Budgets
			var tasks sync.WaitGroup
			budgets.Resize(route.Budgets{BufferMemory: 2 * route.MiB, BufferDisk: limit, Mirror: limit, Compress: route.MiB})
			inUse := func() int64 {
				return budgets.bufferMemory.used.Load() + budgets.bufferDisk.used.Load() + budgets.mirror.used.Load() + budgets.compress.used.Load()
			}
			block, err := New(settings, Env{Log: log, Budgets: &budgets, Upstreams: registry, Go: tasks.Go})
			require.NoError(t, err)
			drawn := false
			for _, body := range []zeros{{1, io.EOF}, {20, io.EOF}, {30, io.EOF}, {8, exchange.ErrClientGone}} {
				for _, wanted := range []int{0, 15_000, 1 << 30} {
					ex := budgetedExchange(body)
					_ = block.Handle(ex, exchange.HandlerFunc(func(ex *exchange.Exchange) error {
						ex.Response.Status, ex.Response.Body = http.StatusOK, &zeros{2, io.EOF}
						ex.Response.Header.Add("Content-Type", "text/plain")
						return exchange.Discard(ex.Request.Body, wanted)
					}))
					drawn = drawn || inUse() > 0
					ex.Recycle()
					tasks.Wait()
					require.Zero(t, inUse(), "%T with %v, of which %d bytes were read", settings, body, wanted)
				}
			}
			assert.True(t, drawn, "%T", settings)
			Close(block)
		}
	}
}

func budgetedExchange(body zeros) *exchange.Exchange {
	ex := exchange.New(exchange.NoClient{}, &exchange.Peer{})
	ex.Timeouts.Connect = time.Minute
	ex.Request.Method, ex.Request.Target, ex.Request.Body = http.MethodPost, []byte("/"), &body
	ex.Request.Header.Add("Accept-Encoding", "gzip")
	return ex
}

func TestABodyThatCannotReachTheDiskIsRefused(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	var budgets Budgets
	budgets.Resize(route.Budgets{BufferDisk: route.MiB})
	ex := budgetedExchange(zeros{1, io.EOF})
	refusal, ok := errors.AsType[*exchange.Error](bufferBody(ex, &budgets))
	ex.Recycle()
	require.True(t, ok)
	assert.Equal(t, http.StatusServiceUnavailable, refusal.Status)
	assert.ErrorContains(t, refusal.Cause, "missing")
	assert.Zero(t, budgets.bufferDisk.used.Load())
}
