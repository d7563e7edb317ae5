package blocks

import (
	"bytes"
	"cmp"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

type redirect struct {
	status                              int
	scheme, host, path, query, fragment template
	when                                *condition
}

func newRedirect(settings *route.Redirect, _ Env) (Block, error) {
	u := settings.URL()
	when, err := newCondition(settings.When)
	return &redirect{
		status: settings.Status, when: when,
		scheme: newTemplate(u.Scheme), host: newTemplate(u.Host),
		path: newTemplate(u.Path), query: newTemplate(u.Query), fragment: newTemplate(u.Fragment),
	}, cmp.Or(settings.Validate(), err)
}

func (b *redirect) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	holds, groups, err := b.when.test(ex)
	switch {
	case err != nil:
		return err
	case !holds:
		return next.Handle(ex)
	}
	var location []byte
	query := b.cutQuery(ex, groups)
	if b.host != nil {
		host := b.host.expand(ex, inField)
		if err := checkBuiltHost(ex, host); err != nil {
			return err
		}
		location = concat(ex, b.scheme.expand(ex, inField), []byte("://"), host)
	}
	if b.path != nil {
		path := b.path.expandPath(ex, groups...)
		if err := checkBuiltPath(ex, path); err != nil {
			return err
		}
		// Browsers read a backslash as a slash, so "/\example.com" would name a host.
		location = concat(ex, location, percentEncode(ex, path, `\`))
	}
	if query == nil {
		query = b.query.expand(ex, inQuery, groups...)
	}
	if query = bytes.Trim(query, "&"); len(query) > 0 {
		location = concat(ex, location, []byte("?"), query)
	}
	if b.fragment != nil {
		location = concat(ex, location, []byte("#"), b.fragment.expand(ex, inQuery, groups...))
	}
	ex.Response.Header.AddBytes("Location", location)
	ex.Response.SetStatic(b.status, nil)
	return nil
}

// cutQuery takes the client's query off a group that ends the new URL, so that it stays a query.
func (b *redirect) cutQuery(ex *exchange.Exchange, groups []group) []byte {
	if len(b.path) == 0 || b.query != nil || b.path[len(b.path)-1].Variable != route.VarCapture {
		return nil
	}
	for i, g := range groups {
		if g.name == b.path[len(b.path)-1].Text && g.query != nil {
			groups[i].value = g.value[:len(g.value)-len(keepEscapes(ex, g.query))]
			return g.query[len("?"):]
		}
	}
	return nil
}
