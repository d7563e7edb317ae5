package blocks

import (
	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

type respond struct {
	*route.Respond
	body []byte
}

func newRespond(settings *route.Respond) Block { return &respond{settings, []byte(settings.Body)} }

func (b *respond) Handle(ex *exchange.Exchange, _ exchange.Handler) error {
	if len(b.body) > 0 && b.ContentType != "" {
		ex.Response.Header.Add("Content-Type", b.ContentType)
	}
	ex.Response.SetStatic(b.Status, b.body)
	return nil
}
