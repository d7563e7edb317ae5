package blocks

import (
	"bytes"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

type redirect struct {
	status                              int
	scheme, host, path, query, fragment template
}

func newRedirect(settings *route.Redirect, _ Env) (Block, error) {
	u := settings.URL()
	return &redirect{
		status: settings.Status,
		scheme: newTemplate(u.Scheme), host: newTemplate(u.Host),
		path: newTemplate(u.Path), query: newTemplate(u.Query), fragment: newTemplate(u.Fragment),
	}, settings.Validate()
}

func (b *redirect) Handle(ex *exchange.Exchange, _ exchange.Handler) error {
	var location []byte
	if b.host != nil {
		host := b.host.expand(ex, inField)
		if err := checkBuiltHost(ex, host); err != nil {
			return err
		}
		location = concat(ex, b.scheme.expand(ex, inField), []byte("://"), host)
	}
	if b.path != nil {
		path := b.path.expandPath(ex)
		if err := checkBuiltPath(ex, path); err != nil {
			return err
		}
		// Browsers read a backslash as a slash, so "/\example.com" would name a host.
		location = concat(ex, location, percentEncode(ex, path, `\`))
	}
	if query := bytes.Trim(b.query.expand(ex, inQuery), "&"); len(query) > 0 {
		location = concat(ex, location, []byte("?"), query)
	}
	if b.fragment != nil {
		location = concat(ex, location, []byte("#"), b.fragment.expand(ex, inQuery))
	}
	ex.Response.Header.AddBytes("Location", location)
	ex.Response.SetStatic(b.status, nil)
	return nil
}
