package blocks

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

type headers struct {
	// Either is nil if it would change nothing.
	request, response *headerEditor
}

// headerEditor first drops fields, and then appends its own.
type headerEditor struct {
	dropNames, dropPrefixes []string
	fields                  []templatedField
}

type templatedField struct {
	name  string
	value template
}

func newHeaders(settings *route.Headers, _ Env) (Block, error) {
	return &headers{newHeaderEditor(&settings.Request), newHeaderEditor(&settings.Response)}, settings.Validate()
}

func newHeaderEditor(changes *route.HeaderChanges) *headerEditor {
	if changes.Empty() {
		return nil
	}
	e := &headerEditor{dropNames: slices.Collect(maps.Keys(changes.Set))}
	for _, name := range changes.Remove {
		if prefix, ok := strings.CutSuffix(name, "*"); ok {
			e.dropPrefixes = append(e.dropPrefixes, prefix)
		} else {
			e.dropNames = append(e.dropNames, name)
		}
	}
	for _, fields := range []map[string]string{changes.Set, changes.Add} {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			e.fields = append(e.fields, templatedField{name, newTemplate(fields[name])})
		}
	}
	return e
}

func (b *headers) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if b.request != nil {
		b.request.edit(ex, &ex.Request.Header)
	}
	if b.response == nil {
		return next.Handle(ex)
	}
	ex.Complete(next)
	b.response.edit(ex, &ex.Response.Header)
	return nil
}

func (e *headerEditor) edit(ex *exchange.Exchange, header *exchange.Header) {
	header.DeleteFunc(func(f exchange.Field) bool { return e.drops(f.Name) })
	for _, f := range e.fields {
		// An empty placeholder can leave a space at either end, which RFC 9113 §8.2.1 forbids.
		header.AddBytes(f.name, exchange.TrimSpace(f.value.expand(ex, inField)))
	}
}

// drops covers every spelling, so that a client's X_User cannot stand in for X-User.
func (e *headerEditor) drops(name []byte) bool {
	for _, known := range e.dropNames {
		if exchange.LooksLike(name, known) {
			return true
		}
	}
	for _, prefix := range e.dropPrefixes {
		if exchange.LooksLike(name[:min(len(name), len(prefix))], prefix) {
			return true
		}
	}
	return false
}
