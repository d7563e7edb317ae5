package nginx

import (
	"errors"
	"fmt"
	"strings"
)

// directive is a statement of nginx's configuration language.
type directive struct {
	name  string
	args  []string
	block []directive
	// opens is set if it has a block, which may be empty.
	opens bool
	line  int
}

// The limits of a snippet, far above any that is written by hand.
const (
	maxSnippet = 64 << 10
	maxDepth   = 4
)

func parseDirectives(text string) ([]directive, error) {
	if len(text) > maxSnippet {
		return nil, errors.New("it is longer than 64 KiB: shorten it")
	}
	p := parser{text: text, line: 1}
	directives, err := p.block(0)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", p.line, err)
	}
	return directives, nil
}

// parseArguments reads a value that ingress-nginx pastes after the name of a directive.
func parseArguments(text string) ([]string, error) {
	directives, err := parseDirectives("name " + strings.TrimSuffix(text, ";") + "\n;")
	if err != nil || len(directives) != 1 || directives[0].opens {
		return nil, fmt.Errorf("%.80q is not a list of words", text)
	}
	return directives[0].args, nil
}

type parser struct {
	text string // what is left
	line int
}

func (p *parser) block(depth int) (directives []directive, err error) {
	var d directive
	for {
		p.skipSpace()
		started := d.line > 0
		if p.text == "" {
			if started || depth > 0 {
				return nil, errors.New(`it ends early: add the missing ";" or "}"`)
			}
			return directives, nil
		}
		switch mark := p.text[0]; {
		case mark == '}' && !started && depth > 0:
			p.text = p.text[1:]
			return directives, nil
		case mark == '}' || !started && (mark == ';' || mark == '{'):
			return nil, fmt.Errorf("%q is out of place", string(mark))
		case mark == '{' && depth == maxDepth:
			return nil, errors.New("its blocks are nested too deeply")
		case mark == ';' || mark == '{':
			if p.text, d.opens = p.text[1:], mark == '{'; d.opens {
				d.block, err = p.block(depth + 1)
			}
			directives, d = append(directives, d), directive{}
		case started:
			var word string
			word, err = p.word()
			d.args = append(d.args, word)
		default:
			d.line = p.line
			d.name, err = p.word()
		}
		if err != nil {
			return nil, err
		}
	}
}

const space = " \t\r\n"

func (p *parser) skipSpace() {
	for {
		p.advance(len(p.text) - len(strings.TrimLeft(p.text, space)))
		if !strings.HasPrefix(p.text, "#") {
			return
		}
		comment, _, _ := strings.Cut(p.text, "\n")
		p.advance(len(comment))
	}
}

func (p *parser) advance(n int) {
	p.line += strings.Count(p.text[:n], "\n")
	p.text = p.text[n:]
}

var unescaper = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")

// word reads as nginx does: "#", "}" and quotes mean nothing within a bare word.
func (p *parser) word() (string, error) {
	text, quote := p.text, p.text[0]
	quoted := quote == '"' || quote == '\''
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case quoted && i > 0 && c == quote:
			if i+1 < len(text) && strings.IndexByte(space+";{)", text[i+1]) < 0 {
				return "", errors.New("a space is missing after a quote")
			}
			p.advance(i + 1)
			return unescaper.Replace(text[1:i]), nil
		case quoted, c == '{' && text[i-1] == '$':
		case c == ';' || c == '{' || strings.IndexByte(space, c) >= 0:
			p.advance(i)
			return unescaper.Replace(text[:i]), nil
		}
	}
	if quoted {
		return "", errors.New("a quote is not closed")
	}
	p.advance(len(text))
	return text, nil
}
