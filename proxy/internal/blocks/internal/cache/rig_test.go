package cache

import (
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

const minute = "Cache-Control: max-age=60"

var errBroken = errors.New("the upstream broke")

type testBudget struct{ used, limit atomic.Int64 }

func (b *testBudget) Take(n int64) bool {
	if b.used.Add(n) > b.limit.Load() {
		b.Give(n)
		return false
	}
	return true
}
func (b *testBudget) Give(n int64)               { b.used.Add(-n) }
func (b *testBudget) Usage() (used, limit int64) { return b.used.Load(), b.limit.Load() }

// rig is a cache between scripted clients and a scripted upstream, under a fake clock.
type rig struct {
	*Cache
	t      *testing.T
	budget testBudget
	calls  chan *call
	tasks  sync.WaitGroup
	held   atomic.Int64 // replies that the cache has not released
	// adjust changes each request before the cache sees it.
	adjust func(*exchange.Exchange)
}

// runRig also checks that the script leaves nothing behind.
func runRig(t *testing.T, settings route.Cache, script func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, calls: make(chan *call, 1000), adjust: func(*exchange.Exchange) {}}
		r.budget.limit.Store(1 << 30)
		if settings.MaxWait = 5 * time.Second; settings.MaxSize == 0 {
			settings.MaxSize = route.MiB
		}
		r.Cache = New(&settings, &r.budget, r.tasks.Go)
		script(t, r)
		r.expectCalls(0)
		r.Close()
		r.tasks.Wait()
		assert.Zero(t, r.budget.used.Load(), "budget that was not given back")
		assert.Zero(t, r.held.Load(), "replies that were not released")
		assert.Empty(t, r.resources)
	})
}

// call is a request at the upstream, and the body of its reply.
type call struct {
	rig    *rig
	ex     *exchange.Exchange
	head   chan error
	pieces chan piece
	gone   <-chan struct{}
}

type piece struct {
	text string
	err  error
}

func (r *rig) upstream(ex *exchange.Exchange) error {
	c := &call{rig: r, ex: ex, head: make(chan error), pieces: make(chan piece, 100), gone: ex.Context().Done()}
	r.calls <- c
	select {
	case err := <-c.head:
		r.held.Add(1)
		ex.Hold(c)
		return err
	case <-c.gone:
		return ex.Err()
	}
}

func (r *rig) expectCalls(n int) []*call {
	r.t.Helper()
	synctest.Wait()
	require.Len(r.t, r.calls, n, "requests at the upstream")
	calls := make([]*call, n)
	for i := range calls {
		calls[i] = <-r.calls
	}
	return calls
}

func (r *rig) next() *call {
	r.t.Helper()
	return r.expectCalls(1)[0]
}

func (c *call) field(name string) string { return string(c.ex.Request.Header.Get(name)) }

func (c *call) begin(status int, header string, length int64) {
	response := &c.ex.Response
	if response.Status, response.Length = status, length; exchange.HasContent(c.ex.Request.Method, status) {
		response.Body = c
	}
	response.Header.AddAll(fields(header))
	c.head <- nil
	synctest.Wait()
}

func (c *call) put(text string, err error) {
	c.pieces <- piece{text, err}
	synctest.Wait()
}

func (c *call) answer(status int, header, body string) {
	c.put(body, io.EOF)
	c.begin(status, header, int64(len(body)))
}

func (c *call) cancelled() bool {
	synctest.Wait()
	select {
	case <-c.gone:
		return true
	default:
		return false
	}
}

func (c *call) Release()    { c.rig.held.Add(-1) }
func (c *call) Ready() bool { return len(c.pieces) > 0 }

func (c *call) Next() ([]byte, error) {
	select {
	case p := <-c.pieces:
		return []byte(p.text), p.err
	case <-c.gone:
		return nil, errBroken
	}
}

// client reads its reply as that comes, unless it is stalled.
type client struct {
	ex      *exchange.Exchange
	stalled chan struct{}

	mu     sync.Mutex
	result result
}

type result struct {
	status              int
	header              exchange.Header
	note, body, trailer string
	ended, broken       bool
}

func (r *rig) send(line, header string) *client { return r.sendStalled(line, header, nil) }

func (r *rig) sendStalled(line, header string, stalled chan struct{}) *client {
	ex := exchange.New(exchange.NoClient{}, &exchange.Peer{})
	method, target, _ := strings.Cut(line, " ")
	ex.Request.Method, ex.Request.Target, ex.Request.Host = method, []byte(target), []byte("app.test")
	ex.Request.Header.AddAll(fields(header))
	r.adjust(ex)
	c := &client{ex: ex, stalled: stalled}
	r.tasks.Go(func() {
		defer ex.Recycle()
		ex.Run(exchange.HandlerFunc(func(ex *exchange.Exchange) error { return r.Handle(ex, exchange.HandlerFunc(r.upstream)) }))
		c.read()
	})
	synctest.Wait()
	return c
}

func (c *client) read() {
	response := &c.ex.Response
	update := func(change func(*result)) {
		c.mu.Lock()
		defer c.mu.Unlock()
		change(&c.result)
	}
	update(func(r *result) {
		*r = result{status: response.Status, header: clone(&response.Header), note: string(response.Header.Get("Cache-Status")), ended: response.Body == nil}
	})
	if c.stalled != nil {
		<-c.stalled
	}
	for err := error(nil); response.Body != nil && err == nil; {
		var piece []byte
		piece, err = response.Body.Next()
		update(func(r *result) {
			r.body, r.trailer = r.body+string(piece), string(response.Trailer.Get("Sum"))
			r.ended = errors.Is(err, io.EOF)
			r.broken = err != nil && !r.ended
		})
	}
}

func (c *client) got() result {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.result
}

func (c *client) leave() {
	c.ex.Cancel(exchange.ErrClientGone)
	synctest.Wait()
}

func (c *client) expect(t *testing.T, body string) result {
	t.Helper()
	got := c.got()
	require.True(t, got.ended, "the reply has not ended cleanly")
	require.Equal(t, body, got.body)
	return got
}

// miss makes a request that must reach the upstream.
func (r *rig) miss(line, request, reply, body string) result {
	r.t.Helper()
	c := r.send(line, request)
	r.next().answer(200, reply, body)
	return c.expect(r.t, body)
}

// hit makes a request that must not.
func (r *rig) hit(line, request, body string) result {
	r.t.Helper()
	c := r.send(line, request)
	r.expectCalls(0)
	return c.expect(r.t, body)
}
