package blocks

import (
	"net/http"
	"sync/atomic"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

type bodyLimit struct {
	*route.BodyLimit
	budgets  *Budgets
	tooLarge *exchange.Error
}

func newBodyLimit(settings *route.BodyLimit, env Env) (Block, error) {
	return &bodyLimit{settings, env.Budgets, &exchange.Error{
		Status:  http.StatusRequestEntityTooLarge,
		Type:    "http_request_denied",
		Message: "the request's body is larger than " + settings.Max.String(),
	}}, nil
}

func (b *bodyLimit) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	request := &ex.Request
	switch {
	case request.Body == nil:
		return next.Handle(ex)
	case request.Length > int64(b.Max):
		return b.tooLarge
	}
	var limited *limitedBody
	if request.Length == exchange.NoLength { // the front ends hold a body to its declared length
		limited = &limitedBody{src: request.Body, left: int64(b.Max), tooLarge: b.tooLarge}
		request.Body = limited
	}
	// A gRPC client may wait for a reply before it ends its body.
	if b.Buffer && !request.IsGRPC() {
		if err := bufferBody(ex, b.budgets); err != nil {
			return err
		}
	}
	mark := ex.Mark()
	err := next.Handle(ex)
	if limited != nil && limited.exceeded.Load() {
		ex.DropResponse(mark)
		ex.Record.Responder = "body_limit"
		return b.tooLarge
	}
	return err
}

// limitedBody fails in place of the piece that passes the limit, so that no upstream sees its end.
type limitedBody struct {
	src      exchange.Body
	left     int64
	tooLarge error
	exceeded atomic.Bool
}

// Ready implements [exchange.Body].
func (b *limitedBody) Ready() bool { return b.left < 0 || b.src.Ready() }

// Next implements [exchange.Body].
func (b *limitedBody) Next() ([]byte, error) {
	if b.left >= 0 {
		piece, err := b.src.Next()
		if b.left -= int64(len(piece)); b.left >= 0 {
			return piece, err
		}
	}
	b.exceeded.Store(true)
	return nil, b.tooLarge
}
