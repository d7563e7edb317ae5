package blocks

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"

	"github.com/sluice/sluice/internal/exchange"
)

// address says what the question asks for. Its bytes are borrowed from ex, which outlives it.
func (b *forwardAuth) address(ex *exchange.Exchange, request *exchange.Request) error {
	request.Method, request.Host, request.Target = cmp.Or(b.Method, http.MethodGet), b.host, b.target
	switch request.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		request.Length = 0 // RFC 9110 §8.6
	}
	if b.path != nil {
		request.Target = b.path.expandPath(ex)
		if err := checkBuiltPath(ex, request.Target); err != nil {
			return err
		}
		if query := bytes.Trim(b.query.expand(ex, inQuery), "&"); len(query) > 0 {
			request.Target = concat(ex, request.Target, []byte("?"), query)
		}
	}
	if b.hostTemplate != nil {
		request.Host = b.hostTemplate.expand(ex, inField)
		return checkBuiltHost(ex, request.Host)
	}
	return nil
}

// question returns the request to the service, whose fields describe the client's.
func (b *forwardAuth) question(ex *exchange.Exchange) *exchange.Exchange {
	question := ex.Fork()
	// Half, so that there is time to try another address.
	question.Timeouts = exchange.Timeouts{Connect: b.Timeout / 2, Response: b.Timeout, Idle: b.Timeout}
	header := &question.Request.Header
	header.DeleteFunc(b.withholds)
	if ex.Record.User == nil { // later, such a field may be an earlier block's
		header.DeleteFunc(isCustomaryIdentity)
	}
	header.Add("X-Forwarded-Method", ex.Request.Method)
	header.Add("X-Forwarded-Proto", ex.Scheme())
	header.Add("X-Forwarded-Host", requestAuthority(ex))
	header.AddBytes("X-Forwarded-Uri", sentTarget(ex))
	// The client alone: a service would take the first of a chain, which anyone can write.
	header.AddBytes("X-Forwarded-For", question.ClientText())
	header.AddBytes("X-Real-IP", question.ClientText())
	header.Add("X-Original-Method", ex.Request.Method)
	header.Add("X-Original-URL", originalURL(ex))
	for _, h := range b.headers {
		header.DeleteFunc(func(f exchange.Field) bool { return exchange.LooksLike(f.Name, h.name) })
		if value := exchange.TrimSpace(h.value.expand(ex, inField)); len(value) > 0 {
			header.AddBytes(h.name, value)
		}
	}
	return question
}

func originalURL(ex *exchange.Exchange) string { return requestOrigin(ex) + string(sentTarget(ex)) }

// withholds picks the fields that the service would take for Sluice's word, and
// those that concern the body or the resource and so would change its answer.
func (b *forwardAuth) withholds(f exchange.Field) bool {
	if exchange.EqualFold(f.Name, "Authorization") || exchange.EqualFold(f.Name, "Cookie") {
		return false
	}
	for _, prefix := range [...]string{"X-Original-", "X-Auth-Request-", "Content-", "If-"} {
		if exchange.LooksLike(f.Name[:min(len(f.Name), len(prefix))], prefix) {
			return true
		}
	}
	return f.Kind == exchange.Forwarding || f.Kind == exchange.Lookalike || b.fields.has(f) ||
		exchange.EqualFold(f.Name, "Range") || exchange.EqualFold(f.Name, "Trailer")
}

// ask returns the body of the service's reply, all within the timeout.
func (b *forwardAuth) ask(ctx context.Context, question *exchange.Exchange) (page []byte, _ error) {
	ctx, cancel := context.WithTimeout(ctx, b.Timeout)
	defer cancel()
	cancelled := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		question.Cancel(context.Cause(ctx))
		close(cancelled)
	})
	defer func() {
		if !stop() {
			<-cancelled // or it could strike the exchange's next user
		}
	}()

	if err := b.service.Handle(question); err != nil {
		return nil, err
	}
	for body := question.Response.Body; body != nil; {
		piece, err := body.Next()
		switch page = append(page, piece...); {
		case len(page) > maxAuthPage:
			return nil, errAuthPageSize
		case err == io.EOF: //nolint:errorlint // the contract of a body
			return page, nil
		case err != nil:
			return nil, err
		}
	}
	return nil, nil
}
