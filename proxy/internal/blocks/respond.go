package blocks

import (
	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func newRespond(settings *route.Respond) exchange.Handler {
	body := []byte(settings.Body)
	return exchange.HandlerFunc(func(ex *exchange.Exchange) error {
		if len(body) > 0 && settings.ContentType != "" {
			ex.Response.Header.Add("Content-Type", settings.ContentType)
		}
		ex.Response.SetStatic(settings.Status, body)
		return nil
	})
}
