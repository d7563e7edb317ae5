package blocks

import (
	"bytes"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// rewrite changes what is forwarded. Path, Hostname and the captures stay as they were matched.
type rewrite struct {
	strip                     []route.Segment
	prefix, path, query, host template
}

func newRewrite(settings *route.Rewrite, _ Env) (Block, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	strip, err := settings.Stripped()
	path, query, _ := strings.Cut(settings.Path, "?")
	return &rewrite{strip, newTemplate(settings.AddPrefix), newTemplate(path), newTemplate(query), newTemplate(settings.Host)}, err
}

func (b *rewrite) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	request := &ex.Request
	if b.host != nil {
		host := b.host.expand(ex, inField)
		if err := checkBuiltHost(ex, host); err != nil {
			return err
		}
		request.Host = host
	}
	if path := b.newPath(ex); path != nil {
		if err := checkBuiltPath(ex, path); err != nil {
			return err
		}
		request.Target = concat(ex, path, b.newQuery(ex))
	}
	return next.Handle(ex)
}

// newPath returns nil if the path stays as it is.
func (b *rewrite) newPath(ex *exchange.Exchange) []byte {
	if b.path != nil {
		return b.path.expandPath(ex)
	}
	path, stripped := sentPath(ex), prefixLength(ex.Request.Path, b.strip)
	if stripped > 0 {
		path = rooted(ex, sentAfter(path, stripped))
	}
	switch {
	case b.prefix != nil && stripped == len(ex.Request.Path):
		return b.prefix.expandPath(ex)
	case b.prefix != nil:
		return rooted(ex, concat(ex, bytes.TrimRight(b.prefix.expand(ex, inPath), "/"), path))
	case stripped > 0:
		return path
	}
	return nil
}

// newQuery returns the block's query and then the client's, with the "?".
func (b *rewrite) newQuery(ex *exchange.Exchange) []byte {
	request := &ex.Request
	switch {
	case b.query == nil:
		return request.Target[len(request.RawPath()):]
	case len(request.RawQuery()) == 0:
		return concat(ex, []byte("?"), b.query.expand(ex, inQuery))
	}
	return concat(ex, []byte("?"), b.query.expand(ex, inQuery), []byte("&"), request.RawQuery())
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
