package proxy

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/route"
)

func TestAnOldSurveyKeepsNoConnectionInMemory(t *testing.T) {
	c, gone := newCapacity(slog.New(slog.DiscardHandler), new(activeListeners)), new(connection)
	c.state.Open, c.spares, c.surveyed = 2, []spare{{conn: gone}}, time.Now().Add(-2*surveyLife)
	c.leave(gone)
	assert.Empty(t, c.spares)
}

func TestAFileWithoutAServerLeavesTheDefaultLimit(t *testing.T) {
	p := New(Options{Log: slog.New(slog.DiscardHandler)})
	defer p.Shutdown(t.Context())
	limit := p.capacity.usage().Limit
	assert.NoError(t, p.Publish(route.File, route.State{}))
	assert.Equal(t, limit, p.capacity.usage().Limit)
}
