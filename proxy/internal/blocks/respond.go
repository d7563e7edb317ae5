package blocks

import (
	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

type respond struct {
	*route.Respond
	body []byte
	when *condition
}

func newRespond(settings *route.Respond, _ Env) (Block, error) {
	when, err := newCondition(settings.When)
	return &respond{settings, []byte(settings.Body), when}, err
}

func (b *respond) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	holds, _, err := b.when.test(ex)
	switch {
	case err != nil:
		return err
	case !holds:
		return next.Handle(ex)
	}
	if len(b.body) > 0 && b.ContentType != "" {
		ex.Response.Header.Add("Content-Type", b.ContentType)
	}
	ex.Response.SetStatic(b.Status, b.body)
	return nil
}
