package blackbox

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// As in a gRPC stream whose client awaits an answer before it sends more.
func TestUpstreamThatDiesDuringAQuietUploadAbortsTheClient(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: []wire.Protocol{wire.HTTP1, wire.H2C}, Upstreams: []wire.Protocol{wire.HTTP1, wire.H2C}}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(wire.Message{Method: "POST"})
		call.Put("question")
		up := p.Origin.Next()
		up.Expect("question")
		up.Begin(wire.Message{Status: 200})
		up.Put("the start")
		call.Head()
		call.Expect("the start")
		up.Conn.Hangup()
		assert.Empty(t, call.ExpectBroken())
	})
}
