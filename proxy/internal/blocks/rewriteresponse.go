package blocks

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

var errRewrittenHead = &exchange.Error{Status: http.StatusBadGateway, Type: "http_response_header_section_size", Message: "the reply's head would grow too large"}

type rewriteResponse struct{ location, cookieDomain, cookiePath *replacement }

// replacement is a [route.Replacement], compiled. A nil one replaces nothing.
type replacement struct {
	from    template
	matches expression // in place of from
	to      template
	// attributes follow a cookie's new path.
	attributes template
}

func newRewriteResponse(settings *route.RewriteResponse, _ Env) (Block, error) {
	location, errLocation := newReplacement(settings.Location)
	domain, errDomain := newReplacement(settings.CookieDomain)
	path, errPath := newReplacement(settings.CookiePath)
	if path != nil {
		if to, attributes, ok := strings.Cut(settings.CookiePath.To, ";"); ok {
			path.to, path.attributes = newTemplate(strings.TrimSpace(to)), newTemplate(";"+attributes)
		}
	}
	return &rewriteResponse{location, domain, path}, cmp.Or(settings.Validate(), errLocation, errDomain, errPath)
}

func newReplacement(settings *route.Replacement) (r *replacement, err error) {
	if settings == nil {
		return nil, nil
	}
	r = &replacement{to: newTemplate(settings.To)}
	if settings.IsRegexp() {
		r.matches, err = newExpression(settings.From)
	} else {
		r.from = newTemplate(settings.From)
	}
	return r, err
}

func (b *rewriteResponse) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	mark := ex.Mark()
	err := next.Handle(ex)
	if err != nil {
		return err
	}
	if err = b.rewrite(ex); err != nil {
		ex.DropResponse(mark)
		ex.Record.Responder = "rewrite_response"
	}
	return err
}

func (b *rewriteResponse) rewrite(ex *exchange.Exchange) (err error) {
	location, domain, path := b.location.on(ex), b.cookieDomain.on(ex), b.cookiePath.on(ex)
	growth := 0
	for i := range ex.Response.Header.Fields {
		f := &ex.Response.Header.Fields[i]
		value := f.Value
		switch {
		case b.location != nil && exchange.EqualFold(f.Name, "Location"):
			value, err = location.url(value)
		case b.location != nil && exchange.EqualFold(f.Name, "Refresh"):
			value, err = location.refresh(value)
		case exchange.EqualFold(f.Name, "Set-Cookie"):
			if value, err = domain.cookieDomain(value); err == nil {
				value, err = path.cookiePath(value)
			}
		}
		if err != nil {
			return err
		}
		if growth += len(value) - len(f.Value); growth > exchange.MaxHeadSize {
			return errRewrittenHead
		}
		f.Value = exchange.TrimSpace(value)
	}
	return nil
}

// replacer is a replacement at work on one reply, whose from is expanded once for all fields.
type replacer struct {
	*replacement
	ex   *exchange.Exchange
	text []byte
}

func (r *replacement) on(ex *exchange.Exchange) replacer {
	if r == nil {
		return replacer{}
	}
	return replacer{r, ex, r.from.expand(ex, inField)}
}

func (r replacer) url(url []byte) ([]byte, error) {
	replaced, _, err := r.replace(url)
	if replaced == nil {
		return url, err
	}
	// A path must not turn into a host, as "/app//other.test" would without its "/app".
	if replaced[0] == '/' && !strings.HasPrefix(r.to[0].Text, "//") {
		replaced = rooted(r.ex, bytes.TrimLeft(replaced, "/\\\t"))
	}
	return replaced, nil
}

// refresh changes the URL of a value such as "5; url=/next", which may stand in quotes.
func (r replacer) refresh(value []byte) ([]byte, error) {
	url := bytes.TrimLeft(value, "0123456789.;, \t")
	if exchange.HasPrefixFold(url, "url=") {
		url = bytes.TrimLeft(url[len("url="):], `'" `)
	}
	before, bare := value[:len(value)-len(url)], bytes.TrimRight(url, `'"`)
	if len(bare) == 0 {
		return value, nil
	}
	replaced, err := r.url(bare)
	return concat(r.ex, before, replaced, url[len(bare):]), err
}

func (r replacer) cookieDomain(cookie []byte) (_ []byte, err error) {
	if r.replacement == nil {
		return cookie, nil
	}
	before, domain, after, found := cutAttribute(cookie, "Domain")
	var replaced []byte
	switch dot := []byte("."); {
	case !found:
	case r.from == nil:
		replaced, _, err = r.replace(bytes.ToLower(domain))
	case exchange.EqualFold(bytes.TrimPrefix(domain, dot), bytes.TrimPrefix(r.text, dot)):
		replaced = r.to.expand(r.ex, inQuery)
	}
	if replaced == nil {
		return cookie, err
	}
	return concat(r.ex, before, replaced, after), nil
}

func (r replacer) cookiePath(cookie []byte) ([]byte, error) {
	if r.replacement == nil {
		return cookie, nil
	}
	before, path, after, found := cutAttribute(cookie, "Path")
	if !found {
		return cookie, nil
	}
	replaced, groups, err := r.replace(path)
	if replaced == nil {
		return cookie, err
	}
	return concat(r.ex, before, replaced, r.attributes.expand(r.ex, inQuery, groups...), after), nil
}

// cutAttribute cuts a Set-Cookie around the value of its last attribute of a name, which is the one that counts (RFC 6265 §5.3).
func cutAttribute(cookie []byte, name string) (before, value, after []byte, found bool) {
	for end := len(cookie); ; {
		start := bytes.LastIndexByte(cookie[:end], ';')
		if start < 0 {
			return nil, nil, nil, false
		}
		if key, value, ok := bytes.Cut(cookie[start+1:end], []byte("=")); ok && exchange.EqualFold(exchange.TrimSpace(key), name) {
			return cookie[:end-len(value)], exchange.TrimSpace(value), cookie[end:], true
		}
		end = start
	}
}

// replace returns nil if value neither starts with from nor matches. Placeholders are escaped as in
// a query, so that none adds a parameter to a URL or an attribute to a cookie.
func (r replacer) replace(value []byte) (replaced []byte, groups []group, err error) {
	var rest []byte
	if r.from != nil {
		if len(r.text) == 0 || !bytes.HasPrefix(value, r.text) {
			return nil, nil, nil
		}
		rest = value[len(r.text):]
	} else {
		spans, err := r.matches.find(r.ex, value)
		if err != nil || spans == nil {
			return nil, nil, err
		}
		for i, name := range r.matches.groups {
			groups = append(groups, group{name: name, value: value[max(0, spans[2*i+2]):max(0, spans[2*i+3])], verbatim: true})
		}
	}
	if replaced = concat(r.ex, r.to.expand(r.ex, inQuery, groups...), rest); len(replaced) == 0 {
		replaced = []byte("/")
	}
	return replaced, groups, nil
}
