package cache

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// faultyBody panics once it is let go.
type faultyBody chan struct{}

func (faultyBody) Ready() bool { return false }

func (b faultyBody) Next() ([]byte, error) {
	<-b
	panic("a fault")
}

func TestAPanicInAFillBreaksItsReadersAndStoresNothing(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		r.adjust = func(ex *exchange.Exchange) { ex.Peer.Log = slog.New(slog.DiscardHandler) }
		first, waiter := r.send("GET /", ""), r.send("GET /", "")
		up, body := r.next(), make(faultyBody)
		response := &up.ex.Response
		response.Status, response.Length, response.Body = 200, 6, body
		response.Header.AddAll(fields(minute))
		up.head <- nil
		synctest.Wait()

		close(body)
		assert.True(t, first.got().broken)
		assert.True(t, waiter.got().broken)
		r.miss("GET /", "", minute, "whole")
	})
}
