package upstream

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/internal/route"
)

// check probes a member until ctx ends. A member is usable until its first
// probe, which alone decides; later ones must agree several times in a row.
func (b *backend) check(ctx context.Context, m *member, check route.HealthCheck) {
	for dissent := check.UnhealthyAfter - 1; ; {
		err := probe(ctx, m.endpoint, check)
		if ctx.Err() != nil {
			return
		}
		if isLocal(err) { // the probe never left this machine
			if !loop.Sleep(ctx, check.Interval) {
				return
			}
			continue
		}
		unhealthy := err != nil
		if dissent++; unhealthy == m.unhealthy.Load() {
			dissent = 0
		}
		switch {
		case unhealthy && dissent >= check.UnhealthyAfter:
			dissent = 0
			m.unhealthy.Store(true)
			b.report(slog.LevelWarn, "upstream unhealthy", m, slog.String("reason", err.Error()))
		case !unhealthy && dissent >= check.HealthyAfter:
			dissent = 0
			m.startSlowly(monotonic.Now())
			m.unhealthy.Store(false)
			m.ejectedUntil.Store(0)
			b.report(slog.LevelInfo, "upstream healthy", m)
		}
		// Jitter keeps the checks of many members and replicas apart.
		if !loop.Sleep(ctx, check.Interval*9/10+rand.N(check.Interval/5)) {
			return
		}
	}
}

// probe uses a connection of its own, because a pooled one can outlive the listener.
func probe(ctx context.Context, e *endpoint, check route.HealthCheck) error {
	ctx, cancel := context.WithTimeout(ctx, check.Timeout)
	defer cancel()
	if check.Path == "" {
		conn, err := e.dial(ctx, "", check.Timeout, nil)
		if err == nil {
			conn.Close()
		}
		return err
	}
	t := e.newTransport(ctx)
	defer t.close()
	// The exchange is not recycled, as the cancellation below may come late.
	ex := exchange.New(exchange.NoClient{}, &exchange.Peer{})
	defer ex.Release()
	defer context.AfterFunc(ctx, func() { ex.Cancel(ctx.Err()) })()

	ex.Timeouts = exchange.Timeouts{Connect: check.Timeout, Response: check.Timeout, Idle: check.Timeout}
	ex.Request.Method, ex.Request.Target = http.MethodGet, []byte(check.Path)
	if check.Host != "" {
		ex.Request.Host = []byte(check.Host)
	}
	ex.Request.Header.Add("User-Agent", "sluice-health-check")
	if err := t.Handle(ex); err != nil {
		return err
	}
	if status := ex.Response.Status; status != check.Status && (check.Status != 0 || status >= http.StatusBadRequest) {
		return fmt.Errorf("GET %s answered %d", check.Path, status)
	}
	// Hanging up on a short reply would fill the upstream's log with broken pipes.
	_ = exchange.Discard(ex.Response.Body, exchange.MaxHeadSize)
	return nil
}
