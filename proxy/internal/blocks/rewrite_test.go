package blocks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func TestTheLastRewriteThatActsDecidesTheTarget(t *testing.T) {
	var forwarded string
	var handler exchange.Handler = exchange.HandlerFunc(func(ex *exchange.Exchange) error {
		forwarded = string(ex.Request.Target)
		return nil
	})
	for _, r := range [][2]string{{"^/ab", "/last"}, {"^/a", "/first?own"}} {
		block, err := New(&route.Rewrite{Path: r[1], When: &route.When{Value: "{path}", Matches: r[0]}}, Env{})
		require.NoError(t, err)
		handler = Before("rewrite", block, handler)
	}
	for target, want := range map[string]string{"/ab?q": "/last?q", "/a?q": "/first?own&q", "/b?q": "/b?q"} {
		var ex exchange.Exchange
		ex.Request.Target = []byte(target)
		ex.Run(handler)
		assert.Equal(t, want, forwarded)
	}
}
