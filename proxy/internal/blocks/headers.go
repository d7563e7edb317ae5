package blocks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

type headers struct {
	// Either is nil if it would change nothing.
	request, response *headerEditor
	when              *condition
}

// headerEditor first drops fields, and then appends its own.
type headerEditor struct {
	dropNames, dropPrefixes    []string
	fields                     []templatedField
	statuses                   []int
	skipEmpty, dropUnderscores bool
}

type templatedField struct {
	name  string
	value template
}

func newHeaders(settings *route.Headers, _ Env) (Block, error) {
	when, err := newCondition(settings.When)
	return &headers{newHeaderEditor(&settings.Request), newHeaderEditor(&settings.Response), when}, cmp.Or(settings.Validate(), err)
}

func newHeaderEditor(changes *route.HeaderChanges) *headerEditor {
	if changes.Empty() {
		return nil
	}
	e := &headerEditor{
		dropNames: slices.Collect(maps.Keys(changes.Set)),
		statuses:  changes.Statuses, skipEmpty: changes.SkipEmpty, dropUnderscores: changes.DropUnderscores,
	}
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
	holds, groups, err := b.when.test(ex)
	switch {
	case err != nil:
		return err
	case !holds:
		return next.Handle(ex)
	}
	if b.request != nil {
		b.request.edit(ex, &ex.Request.Header, groups)
	}
	if b.response == nil {
		return next.Handle(ex)
	}
	ex.Complete(next)
	if only := b.response.statuses; len(only) == 0 || slices.Contains(only, ex.Response.Status) {
		b.response.edit(ex, &ex.Response.Header, groups)
	}
	return nil
}

func (e *headerEditor) edit(ex *exchange.Exchange, header *exchange.Header, groups []group) {
	if e.dropUnderscores {
		header.DeleteFunc(func(f exchange.Field) bool { return slices.Contains(f.Name, '_') })
	}
	// Values come first, as they may read the fields that they replace.
	values := make([][]byte, 0, 32)
	for _, f := range e.fields {
		// An empty placeholder can leave a space at either end, which RFC 9113 §8.2.1 forbids.
		values = append(values, exchange.TrimSpace(f.value.expand(ex, inField, groups...)))
	}
	header.DeleteFunc(func(f exchange.Field) bool { return e.drops(f.Name) })
	for i, value := range values {
		if len(value) > 0 || !e.skipEmpty {
			header.AddBytes(e.fields[i].name, value)
		}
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
