package blocks

import (
	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/coding"
)

type compress struct {
	*route.Compress
	memory *Budget
}

func newCompress(settings *route.Compress, env Env) (Block, error) {
	return &compress{settings, &env.Budgets.compress}, nil
}

func (b *compress) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	// First, because a later block may hide Accept-Encoding from the upstream.
	encoding := coding.Negotiate(&ex.Request.Header, b.Encodings)
	if err := next.Handle(ex); err != nil {
		return err
	}
	response := &ex.Response
	treatment := coding.Decide(&ex.Request, response, encoding != "", b.Compress)
	if treatment == coding.Encode {
		if !b.memory.Take(coding.Footprint) {
			coding.Label(&response.Header, coding.Weaken, "")
			return nil
		}
		ex.Hold(encoderMemory{b.memory})
		encoder, err := coding.NewEncoder(encoding, response.Body)
		if err != nil {
			return err
		}
		ex.Hold(encoder)
		response.Body, response.Length = encoder, exchange.NoLength
	}
	coding.Label(&response.Header, treatment, encoding)
	return nil
}

type encoderMemory struct{ budget *Budget }

// Release implements [exchange.Resource].
func (m encoderMemory) Release() { m.budget.Give(coding.Footprint) }
