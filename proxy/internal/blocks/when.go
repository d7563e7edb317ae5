package blocks

import (
	"bytes"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// pathPunctuation may stand unescaped in a path (RFC 3986 §3.3).
const pathPunctuation = "/:@!$&'()*+,;="

// condition is a [route.When], compiled. A nil one always holds.
type condition struct {
	value   template
	matches expression
	unless  bool
}

func newCondition(when *route.When) (*condition, error) {
	if when == nil {
		return nil, nil
	}
	matches, err := newExpression(when.Matches)
	return &condition{newTemplate(when.Value), matches, when.Unless}, err
}

// test reports whether the block acts, and returns the groups that it has in place of the location's captures.
func (c *condition) test(ex *exchange.Exchange) (holds bool, groups []group, err error) {
	if c == nil {
		return true, nil, nil
	}
	pieces := make([][]byte, 0, 8)
	for _, part := range c.value {
		pieces = append(pieces, testedValue(ex, part))
	}
	value := concat(ex, pieces...)
	if c.unless || len(c.matches.groups) == 0 {
		matched, err := c.matches.match(ex, value)
		return matched != c.unless, nil, err
	}
	spans, err := c.matches.find(ex, value)
	if spans == nil {
		return false, nil, err
	}
	groups = make([]group, len(c.matches.groups))
	for i, name := range c.matches.groups {
		groups[i] = group{name: name, value: c.spell(ex, pieces, spans[2*i+2], spans[2*i+3])}
		if mark, start, end := bytes.IndexByte(value, '?'), spans[2*i+2], spans[2*i+3]; len(c.value) == 1 && c.value[0].Variable == route.VarURI && start >= 0 && start <= mark && mark < end {
			groups[i].query = value[mark:end]
		}
	}
	return true, groups, nil
}

// testedValue decodes the path, its parts and a parameter, so that no other spelling slips past a rule.
func testedValue(ex *exchange.Exchange, part route.TemplatePart) []byte {
	switch part.Variable {
	case route.VarPath:
		return ex.Request.Path
	case route.VarCapture:
		return matchedCapture(ex, part.Text).Value
	case route.VarParameter:
		return decodedParameter(ex, part.Argument())
	default:
		return templateValue(ex, part)
	}
}

func matchedCapture(ex *exchange.Exchange, name string) exchange.Capture {
	for _, c := range ex.Request.Captures {
		if c.Name == name && len(c.Value) > 0 {
			return c
		}
	}
	return exchange.Capture{}
}

// spell returns a span of the joined pieces as a part of a path. What was a URL keeps the client's own escapes.
func (c *condition) spell(ex *exchange.Exchange, pieces [][]byte, start, end int) []byte {
	spelled := make([][]byte, 0, 8)
	for i, piece := range pieces {
		from, to := max(start, 0), min(end, len(piece))
		if start, end = start-len(piece), end-len(piece); from >= to {
			continue
		}
		switch part := c.value[i]; part.Variable {
		case route.VarPath, route.VarCapture:
			path, offset := sentPath(ex), 0
			if part.Variable == route.VarCapture {
				offset = matchedCapture(ex, part.Text).Start
			}
			spelled = append(spelled, path[sentOffset(path, offset+from):sentOffset(path, offset+to)])
		case route.VarURI, route.VarQuery, route.VarArgs, route.VarEscapedURI:
			spelled = append(spelled, keepEscapes(ex, piece[from:to]))
		default:
			spelled = append(spelled, escapeText(ex, piece[from:to], pathPunctuation))
		}
	}
	return concat(ex, spelled...)
}

// keepEscapes spells a piece of a target as a part of a path. The piece may end within an escape.
func keepEscapes(ex *exchange.Exchange, piece []byte) []byte {
	spelled := ex.Request.Header.Reserve(3 * len(piece))
	for i, c := range piece {
		whole := i+2 < len(piece) && exchange.HexDigit(piece[i+1]) >= 0 && exchange.HexDigit(piece[i+2]) >= 0
		if c == '?' || c == '%' && !whole {
			spelled = appendEscape(spelled, c)
		} else {
			spelled = append(spelled, c)
		}
	}
	return spelled
}
