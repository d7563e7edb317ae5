package blocks

import (
	"bytes"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// rewrite changes what is forwarded. Path, Hostname and the captures stay as they were matched.
// It starts from what the client sent, so of several that change the target, the last decides.
type rewrite struct {
	strip                     []route.Segment
	prefix, path, query, host template
	when                      *condition
}

func newRewrite(settings *route.Rewrite, _ Env) (Block, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	when, err := newCondition(settings.When)
	if err != nil {
		return nil, err
	}
	strip, err := settings.Stripped()
	path, query, _ := strings.Cut(settings.Path, "?")
	return &rewrite{strip, newTemplate(settings.AddPrefix), newTemplate(path), newTemplate(query), newTemplate(settings.Host), when}, err
}

func (b *rewrite) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	holds, groups, err := b.when.test(ex)
	switch {
	case err != nil:
		return err
	case !holds:
		return next.Handle(ex)
	}
	request := &ex.Request
	if b.host != nil {
		host := b.host.expand(ex, inField, groups...)
		if err := checkBuiltHost(ex, host); err != nil {
			return err
		}
		request.Host = host
	}
	if path := b.newPath(ex, groups); path != nil {
		if err := checkBuiltPath(ex, path); err != nil {
			return err
		}
		request.Target = concat(ex, path, b.newQuery(ex, groups))
	}
	return next.Handle(ex)
}

// newPath returns nil if the path stays as it is.
func (b *rewrite) newPath(ex *exchange.Exchange, groups []group) []byte {
	if b.path != nil {
		return b.path.expandPath(ex, groups...)
	}
	path, stripped := sentPath(ex), prefixLength(ex.Request.Path, b.strip)
	if stripped > 0 {
		path = rooted(ex, sentAfter(path, stripped))
	}
	switch {
	case b.prefix != nil && stripped == len(ex.Request.Path):
		return b.prefix.expandPath(ex, groups...)
	case b.prefix != nil:
		return rooted(ex, concat(ex, bytes.TrimRight(b.prefix.expand(ex, inPath, groups...), "/"), path))
	case stripped > 0:
		return path
	}
	return nil
}

// newQuery returns the block's query and then the client's, with the "?".
func (b *rewrite) newQuery(ex *exchange.Exchange, groups []group) []byte {
	switch {
	case b.query == nil:
		return sentTarget(ex)[len(sentPath(ex)):]
	case len(sentQuery(ex)) == 0:
		return concat(ex, []byte("?"), b.query.expand(ex, inQuery, groups...))
	}
	return concat(ex, []byte("?"), b.query.expand(ex, inQuery, groups...), []byte("&"), sentQuery(ex))
}

// prefixLength returns how much of a matched path the segments take, or 0 if it does not start with them.
func prefixLength(path []byte, segments []route.Segment) int {
	end := 0
	for _, want := range segments {
		if end == len(path) {
			return 0
		}
		segment, _, _ := bytes.Cut(path[end+1:], []byte("/"))
		if len(segment) == 0 || want.Kind == route.LiteralSegment && string(segment) != want.Text {
			return 0
		}
		end += 1 + len(segment)
	}
	return end
}
