package config

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// parseSharedLines parses screened text in which settings and blocks may share a
// line, as a label has to write them. Places keep the lines that the user wrote.
func (r *report) parseSharedLines(name string, source []byte, tokens hclsyntax.Tokens) hcl.Body {
	var split []byte
	written := []int{0, 1} // for each line of split, the line of source
	line, from := 1, 0
	copyUpTo := func(end int) {
		for range bytes.Count(source[from:end], []byte("\n")) {
			line++
			written = append(written, line)
		}
		split, from = append(split, source[from:end]...), end
	}
	for _, offset := range missingBreaks(tokens) {
		copyUpTo(offset)
		split, written = append(split, '\n'), append(written, line)
	}
	copyUpTo(len(source))
	r.sources[name] = string(split)

	restore := func(at *hcl.Range) { at.Start.Line = written[min(at.Start.Line, len(written)-1)] }
	file, diagnostics := hclsyntax.ParseConfig(split, name, hcl.InitialPos)
	for _, diagnostic := range diagnostics {
		diagnostic.Subject = new(*diagnostic.Subject) // two may share one
		restore(diagnostic.Subject)
		if diagnostic.Summary == "Attribute redefined" {
			diagnostic.Detail = r.text(*diagnostic.Subject) + " may be set only once." // HCL's own names a line of split
		}
	}
	if !diagnostics.HasErrors() {
		eachPlace(file.Body.(*hclsyntax.Body), restore)
	}
	return r.accept(file, diagnostics)
}

// missingBreaks returns the offsets at which HCL needs a line break and has none.
// It relies on values being literal: each is one token, or ends with its bracket or quote.
func missingBreaks(tokens hclsyntax.Tokens) []int {
	var (
		offsets []int
		inValue bool
		depth   int  // within the value
		due     bool // an item has ended on this line, or a block has opened
		last    hclsyntax.Token
	)
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenComment && !bytes.HasSuffix(token.Bytes, []byte("\n")) {
			continue
		}
		unit := last.Type == hclsyntax.TokenNumberLit && last.Range.End.Byte == token.Range.Start.Byte // as in 1m, which lacks its quotes
		if due && (token.Type == hclsyntax.TokenIdent && !unit || token.Type == hclsyntax.TokenCBrace) {
			offsets = append(offsets, token.Range.Start.Byte)
		}
		last = token
		if !inValue {
			inValue = token.Type == hclsyntax.TokenEqual
			due = token.Type == hclsyntax.TokenOBrace || token.Type == hclsyntax.TokenCBrace
			continue
		}
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
			depth = max(0, depth-1)
		default:
		}
		due = depth == 0 && token.Type != hclsyntax.TokenMinus
		inValue = !due
	}
	return offsets
}

// eachPlace visits the ranges that messages about a body point at.
func eachPlace(body *hclsyntax.Body, visit func(*hcl.Range)) {
	for _, attribute := range body.Attributes {
		visit(&attribute.SrcRange)
		visit(&attribute.NameRange)
	}
	for _, block := range body.Blocks {
		visit(&block.TypeRange)
		visit(&block.OpenBraceRange)
		for i := range block.LabelRanges {
			visit(&block.LabelRanges[i])
		}
		eachPlace(block.Body, visit)
	}
}
