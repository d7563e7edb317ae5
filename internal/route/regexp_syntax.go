package route

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
)

const (
	quotedToken    = `\\Q.*?(?:\\E|$)`
	octalToken     = `\\[0-7]{2,3}`
	referenceToken = `\\[1-9]|\\k<\w+>|\(\?P=\w+\)`
	classToken     = `\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]`
	openingToken   = `\(\?(?:P?<\w+>|<?[=!]|>|[a-zA-Z-]+[:)])`
)

// regexpTokens finds the parts of an expression that the two engines do not read alike.
var regexpTokens = regexp.MustCompile(`(?s)` + quotedToken + `|` + octalToken + `|` + referenceToken + `|\\.|` + classToken + `|` + openingToken)

// classParts finds, within brackets, what may hold an opening one.
var classParts = regexp.MustCompile(`(?s)\[:\^?\w+:\]|\\.|\[`)

// OutlineRegexp parses an expression without compiling it, with a plain group for each
// lookaround and a character for each backreference. That has its groups and its size,
// and holds both engines to one syntax and one limit on repetitions.
func OutlineRegexp(text string) (*syntax.Regexp, error) {
	if parsed, err := syntax.Parse(text, syntax.Perl); err == nil {
		return parsed, nil
	}
	outline := regexpTokens.ReplaceAllStringFunc(text, func(token string) string {
		switch token {
		case "(?=", "(?!", "(?<=", "(?<!", "(?>":
			return "(?:"
		}
		if referenceOf(token) != "" {
			return "."
		}
		return token
	})
	parsed, err := syntax.Parse(outline, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok && fault.Expr == outline {
		fault.Expr = text
	}
	return parsed, err
}

// referenceOf returns the name or the number that a backreference has, and else "".
func referenceOf(token string) string {
	switch {
	case strings.HasPrefix(token, `\k<`):
		return token[len(`\k<`) : len(token)-1]
	case strings.HasPrefix(token, "(?P="):
		return token[len("(?P=") : len(token)-1]
	case len(token) == 2 && token[0] == '\\' && '1' <= token[1] && token[1] <= '9':
		return token[1:]
	}
	return ""
}

// backtrackingSource spells an expression so that the library gives it RE2's meaning.
// Groups lose their names, because it would number named ones after all others.
func backtrackingSource(text string, names []string) (source string, err error) {
	source = regexpTokens.ReplaceAllStringFunc(text, func(token string) string {
		switch reference := referenceOf(token); {
		case reference != "":
			group, notNumber := strconv.Atoi(reference)
			if notNumber != nil {
				group = slices.Index(names, reference)
			}
			if group < 1 || group >= len(names) {
				err = fmt.Errorf("`%s` refers to no group", token)
			}
			return `\k<` + strconv.Itoa(group) + ">"
		case strings.HasPrefix(token, `\Q`):
			return regexp.QuoteMeta(strings.TrimSuffix(token[2:], `\E`))
		case token[0] == '\\' && len(token) > 2: // octal, which could pass for a backreference
			code, _ := strconv.ParseUint(token[1:], 8, 16)
			return fmt.Sprintf(`\x{%x}`, code)
		case token == `\b`: // its own knows the letters of all scripts
			return `(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))`
		case token == `\B`:
			return `(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))`
		case token == `\<`, token == `\'`: // these would start a backreference
			return token[1:]
		case token[0] == '[':
			return "[" + classParts.ReplaceAllStringFunc(token[1:], spellInClass)
		case token[0] != '(' || token == "(?>":
		case strings.HasSuffix(token, ">"):
			return "("
		case strings.Contains(token, "U"):
			err = errors.New("the flag U cannot be used with a lookaround or a backreference: write `*?` and `+?` instead")
		}
		return token
	})
	return source, err
}

// spellInClass replaces what the library reads otherwise within brackets.
func spellInClass(part string) string {
	switch part {
	case "[": // "-[" would subtract one class from another
		return `\[`
	case `\-`: // would start no range
		return `\x2d`
	case "[:digit:]": // these would go beyond ASCII
		return `\d`
	case "[:^digit:]":
		return `\D`
	case "[:space:]":
		return `\s\v`
	case "[:^space:]":
		return `\x00-\x08\x0e-\x1f!-\x{10ffff}`
	}
	return part
}
