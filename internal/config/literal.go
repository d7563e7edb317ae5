package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/sluice/sluice/internal/route"
)

// The limits of untrusted text. Beyond its size, each bounds work that grows faster than the text.
const (
	maxUntrustedSize = 256 << 10
	maxBraces        = 5000
	maxLocations     = 1000
	maxGroups        = 100
	maxPathLength    = 4096
	maxMapEntries    = 256
	// maxListItems spares the lists of who may enter, which are long in real use and cheap.
	maxListItems = 1000
	// maxSeams counts where HCL cuts a string into pieces, which it joins in quadratic time.
	maxSeams = 10_000
	// maxPatternSize counts the instructions of all regular expressions, with repetitions written out.
	maxPatternSize = 100_000
)

const onlyLiterals = `outside the configuration file a value is text in double quotes, a number, true, false, a list or a map, ` +
	`with no function, variable, operator, loop or template; write "$${" and "%%{" for a literal "${" and "%{"`

// lineRule says whether settings and blocks may share a line.
type lineRule bool

const (
	strictLines lineRule = false
	sharedLines lineRule = true
)

func isJSON(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, byteOrderMark+" \t\r\n"), "{")
}

// parseUntrusted is parse for text that must be screened before a parser may see it.
func (r *report) parseUntrusted(name, text string, rule lineRule) hcl.Body {
	switch whole := (hcl.Range{Filename: name}); {
	case len(text) > maxUntrustedSize:
		r.errorf(whole, "the text is larger than the limit of %d KiB", maxUntrustedSize>>10)
		return nil
	case strings.TrimSpace(text) == redacted:
		r.errorf(whole, "the whole text is redacted: write the host anew")
		return nil
	}
	source, ok := r.admit(name, text)
	if !ok {
		return nil
	}
	if isJSON(text) {
		return r.parseJSON(name, source)
	}
	tokens, diagnostics := hclsyntax.LexConfig(source, name, hcl.InitialPos)
	isCode := func(t hclsyntax.Token) bool {
		return t.Type != hclsyntax.TokenComment && t.Type != hclsyntax.TokenNewline
	}
	if first := tokens[slices.IndexFunc(tokens, isCode)]; first.Type == hclsyntax.TokenOBrace { // at the latest, EOF is found
		r.errorf(first.Range, `JSON has no comments: remove the one before "{", or make it a property named "//"`)
		return nil
	}
	if !r.checkHeredocs(tokens) {
		return nil
	}
	// Text between curly or single quotes would be taken for operators.
	if diagnostics.HasErrors() && diagnostics[0].Summary == invalidCharacter {
		return r.accept(nil, diagnostics[:1])
	}
	if at, fault := new(screen).tokens(tokens); fault != "" {
		r.errorf(at, "%s", fault)
		return nil
	}
	if rule == sharedLines {
		return r.parseSharedLines(name, source, tokens)
	}
	file, diagnostics := hclsyntax.ParseConfig(source, name, hcl.InitialPos)
	return r.accept(file, diagnostics)
}

// screen follows the tokens of one text, and finds the first that is not literal or passes a limit.
type screen struct{ depth, braces, seams int }

func (s *screen) tokens(tokens hclsyntax.Tokens) (at hcl.Range, fault string) {
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenCBrace, hclsyntax.TokenCBrack:
			fault = s.bracket(token.Bytes[0])
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
			if i == 0 || tokens[i-1].Type != token.Type {
				break
			}
			if s.seams++; s.seams > maxSeams {
				fault = fmt.Sprintf(`the strings of one text can have at most %d further lines and pieces, which start at each "$" and "%%"`, maxSeams)
			}
		case hclsyntax.TokenMinus:
			if tokens[i+1].Type != hclsyntax.TokenNumberLit { // the last token is EOF
				fault = onlyLiterals
			}
		case hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl, hclsyntax.TokenQuestion, hclsyntax.TokenBang,
			hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent, hclsyntax.TokenDot, hclsyntax.TokenAnd, hclsyntax.TokenOr,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			fault = onlyLiterals
		default:
		}
		if fault != "" {
			return token.Range, fault
		}
	}
	return hcl.Range{}, ""
}

func (s *screen) bracket(char byte) (fault string) {
	switch char {
	case '{':
		s.braces++
		s.depth++
	case '[':
		s.depth++
	default:
		s.depth = max(0, s.depth-1)
	}
	switch {
	case s.depth > maxNesting:
		return fmt.Sprintf("brackets and blocks can nest at most %d deep", maxNesting)
	case s.braces > maxBraces:
		return fmt.Sprintf("the text can have at most %d blocks and maps", maxBraces)
	}
	return ""
}

func (r *report) parseJSON(name string, source []byte) hcl.Body {
	refuse := func(offset int64, fault string) hcl.Body {
		line := 1 + bytes.Count(source[:offset], []byte("\n"))
		r.errorf(hcl.Range{Filename: name, Start: hcl.Pos{Line: line, Byte: int(offset)}}, "%s", fault)
		return nil
	}
	// HCL's own messages would quote a secret that lacks its quotes.
	if broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(source, new(json.RawMessage))); ok {
		return refuse(max(0, broken.Offset-1), `the text starts with "{" but is not JSON: `+broken.Error())
	}
	var s screen
	tokens := json.NewDecoder(bytes.NewReader(source))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		var fault string
		switch token := token.(type) {
		case nil: // HCL would take a block that is null for none, and drop a rule unseen
			fault = "null is not a value: leave the setting out instead"
		case json.Delim:
			fault = s.bracket(byte(token))
		case string: // is a template in this syntax
			if strings.ContainsAny(token, "$%\r\n") {
				pieces, _ := hclsyntax.LexTemplate([]byte(token), name, hcl.InitialPos)
				_, fault = s.tokens(pieces)
			}
		}
		if fault != "" {
			return refuse(tokens.InputOffset(), fault)
		}
	}
	return r.accept(hcljson.Parse(source, name))
}

// isLiteral reports whether an expression is only a value written out.
func isLiteral(expression hcl.Expression) bool {
	computed := func(e hclsyntax.Expression) bool { return !isLiteral(e) }
	switch e := expression.(type) {
	case *hclsyntax.LiteralValueExpr:
		return true
	case *hclsyntax.TemplateExpr:
		return len(e.Parts) == 0 || e.IsStringLiteral()
	case *hclsyntax.UnaryOpExpr:
		_, plain := e.Val.(*hclsyntax.LiteralValueExpr)
		return plain && e.Op == hclsyntax.OpNegate
	case *hclsyntax.TupleConsExpr:
		return !slices.ContainsFunc(e.Exprs, computed)
	case *hclsyntax.ObjectConsExpr:
		return !slices.ContainsFunc(e.Items, func(item hclsyntax.ObjectConsItem) bool { return computed(item.KeyExpr) || computed(item.ValueExpr) })
	case *hclsyntax.ObjectConsKeyExpr:
		return !e.ForceNonLiteral && hcl.ExprAsKeyword(e.Wrapped) != "" || isLiteral(e.Wrapped)
	case hclsyntax.Expression:
		return false
	}
	return true // JSON, which was screened as a whole
}

// checkUntrusted refuses a value that stands in for a secret, or would cost too much.
func (d decoder) checkUntrusted(name string, value cty.Value, at hcl.Range) {
	switch {
	case isRedacted(value):
		d.errorf(at, "%s is %q, which stands for a stored secret: give the value itself, or write the host with If-Match to keep the stored one", name, redacted)
	case value.Type().IsTupleType() && value.LengthInt() > maxListItems && name != "deny" && !strings.HasPrefix(name, "allow"):
		d.errorf(at, "%s can have at most %d items outside the configuration file", name, maxListItems)
	case !value.Type().IsObjectType():
	case value.LengthInt() > maxMapEntries:
		d.errorf(at, "%s can have at most %d entries outside the configuration file", name, maxMapEntries)
	default:
		for key, item := range value.Elements() {
			d.checkUntrusted(fmt.Sprintf("%q in %s", key.AsString(), name), item, at)
			if item.Type() == cty.String && !item.IsNull() {
				d.weighPattern(item.AsString(), at)
			}
		}
	}
}

// weighPath reports whether a location's path is within the limits, and so may be parsed.
func (d decoder) weighPath(path route.Path, at hcl.Range) bool {
	if d.untrusted() && len(path.Text) > maxPathLength {
		d.errorf(at, "a path can have at most %d bytes outside the configuration file", maxPathLength)
		return false
	}
	return path.Literal || d.weighPattern(path.Text, at)
}

// weighPattern counts text against the limit on regular expressions, if it is
// one, and reports whether it may be compiled.
func (d decoder) weighPattern(text string, at hcl.Range) bool {
	if !d.untrusted() || !strings.HasPrefix(text, "^") {
		return true
	}
	if d.patternSize <= maxPatternSize {
		if parsed, err := route.OutlineRegexp(text); err == nil {
			d.patternSize += sizeOf(parsed)
		}
	}
	if d.patternSize > maxPatternSize {
		d.errorf(at, "the regular expressions of one text can have at most %d parts, with each repetition written out: simplify them", maxPatternSize)
	}
	return d.patternSize <= maxPatternSize
}

func sizeOf(pattern *syntax.Regexp) int {
	size := max(1, len(pattern.Rune))
	for _, part := range pattern.Sub {
		size += sizeOf(part) * max(1, pattern.Min, pattern.Max)
	}
	return size
}
