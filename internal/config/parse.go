package config

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const (
	byteOrderMark = "\ufeff"
	// invalidCharacter is how HCL's lexer sums up a character that the language does not have.
	invalidCharacter = "Invalid character"
	// maxNesting keeps the recursive parser far from the end of its stack.
	maxNesting = 64
)

// parse returns the body of a file, or nil after reporting why it has none.
func (r *report) parse(filename, text string) hcl.Body {
	source, ok := r.admit(filename, text)
	if !ok {
		return nil
	}
	tokens, _ := hclsyntax.LexConfig(source, filename, hcl.InitialPos) // the parser reports the same faults
	if at, tooDeep := nestsTooDeep(tokens); tooDeep {
		r.errorf(at, "brackets and blocks can nest at most %d deep", maxNesting)
		return nil
	}
	if !r.checkHeredocs(tokens) {
		return nil
	}
	return r.accept(hclsyntax.ParseConfig(source, filename, hcl.InitialPos))
}

// admit returns text as a parser should see it, unless it is not UTF-8.
func (r *report) admit(filename, text string) (source []byte, ok bool) {
	// Heredocs would keep the CR of a CRLF, and a comment would run on past a lone CR.
	text = strings.ReplaceAll(strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n"), "\r", "\n")
	if offset, fault := encodingFault(text); fault != "" {
		r.errorf(hcl.Range{Filename: filename, Start: hcl.Pos{Line: 1 + strings.Count(text[:offset], "\n")}}, "%s", fault)
		return nil, false
	}
	r.sources[filename] = text
	return []byte(text), true
}

// accept returns the body that a parser made, or nil after reporting its complaints.
func (r *report) accept(file *hcl.File, diagnostics hcl.Diagnostics) hcl.Body {
	reported := map[int]bool{}
	for _, diagnostic := range diagnostics {
		// Further complaints about one line only follow from the first.
		at := *diagnostic.Subject
		if reported[at.Start.Line] {
			continue
		}
		reported[at.Start.Line] = true
		if char, _ := utf8.DecodeRuneInString(r.text(at)); diagnostic.Summary == invalidCharacter && (char < ' ' || char > '~') {
			diagnostic.Summary += fmt.Sprintf(" %U", char) // it may be invisible
		}
		r.add(diagnostic, at)
	}
	if diagnostics.HasErrors() {
		return nil
	}
	return file.Body
}

func encodingFault(text string) (offset int, fault string) {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return 0, "the file is UTF-16 text: save it as UTF-8"
	}
	if i := strings.IndexByte(text, 0); i >= 0 {
		return i, "the file holds a zero byte, so it is UTF-16, binary or damaged: save it as UTF-8 text"
	}
	for i, char := range text {
		if char == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return i, fmt.Sprintf("the byte 0x%X is not UTF-8: save the file as UTF-8", text[i])
		}
	}
	return 0, ""
}

// checkHeredocs refuses a "<<" that opens no heredoc. The parser would blame the lines after it.
func (r *report) checkHeredocs(tokens hclsyntax.Tokens) (ok bool) {
	for i, token := range tokens {
		if token.Type == hclsyntax.TokenLessThan && tokens[i+1].Type == hclsyntax.TokenLessThan { // the last token is EOF
			r.errorf(token.Range, `a heredoc opens with "<<EOT" at the very end of a line: remove any space, quote or comment after "<<"`)
			return false
		}
	}
	return true
}

func nestsTooDeep(tokens hclsyntax.Tokens) (hcl.Range, bool) {
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth > maxNesting {
				return token.Range, true
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(0, depth-1)
		default:
		}
	}
	return hcl.Range{}, false
}
