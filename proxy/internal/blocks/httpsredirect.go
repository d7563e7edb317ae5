package blocks

import (
	"bytes"
	"strconv"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

type httpsRedirect struct {
	*route.HTTPSRedirect
	port []byte // with its colon
}

func newHTTPSRedirect(settings *route.HTTPSRedirect, _ Env) (Block, error) {
	b := &httpsRedirect{HTTPSRedirect: settings}
	if settings.Port != 0 && settings.Port != 443 {
		b.port = []byte(":" + strconv.Itoa(settings.Port))
	}
	return b, settings.Validate()
}

func (b *httpsRedirect) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if ex.Secure {
		return next.Handle(ex)
	}
	host, target := templateValue(ex, route.TemplatePart{Variable: route.VarHost}), sentTarget(ex)
	if err := checkBuiltHost(ex, host); err != nil {
		return err
	}
	if b.DropFinalSlash {
		target = bytes.TrimSuffix(target, []byte("/"))
	}
	port := b.port
	if b.Port == 0 {
		port = ex.Request.Header.KeepString(ex.HTTPSPort)
	}
	ex.Response.Header.AddBytes("Location", concat(ex, []byte("https://"), host, port, target))
	ex.Response.SetStatic(b.Status, nil)
	return nil
}
