package config

import (
	"crypto/sha256"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

const redacted = "(redacted)"

func isRedacted(value cty.Value) bool {
	return value.Type() == cty.String && !value.IsNull() && value.AsString() == redacted
}

// Redact replaces each secret in the inside of a host block by "(redacted)", and
// keeps the rest as it was written. Text whose secrets cannot be told, as it does
// not parse or has a name that this version does not know, is redacted whole.
func Redact(text string) string {
	values := valuesOf(text)
	if !values.complete {
		return redacted
	}
	var edits []edit
	for _, v := range values.list {
		if v.secret {
			edits = append(edits, edit{v.start, v.end, `"` + redacted + `"`})
		}
	}
	return applyEdits(text, 0, len(text), edits)
}

// HasRedacted reports whether text has something for [Unredact] to put back.
func HasRedacted(text string) bool {
	if !strings.Contains(text, redacted) {
		return false
	}
	return strings.TrimSpace(text) == redacted || slices.ContainsFunc(valuesOf(text).list, func(v placedValue) bool { return isRedacted(v.value) })
}

// Unredact replaces each "(redacted)" in text by the value that stored has in the
// same blocks; the two may differ in syntax. Other faults of text are left for
// [ParseHost] to find. Any error is an [*Error].
func Unredact(text, stored string) (string, error) {
	if strings.TrimSpace(text) == redacted && stored != "" {
		return stored, nil
	}
	now, before := valuesOf(text), valuesOf(stored)
	kept := map[[sha256.Size]byte]placedValue{}
	for _, v := range before.list {
		kept[v.key] = v
	}
	r := newReport()
	var edits []edit
	for _, v := range now.list {
		if !isRedacted(v.value) {
			continue
		}
		was, ok := kept[v.key]
		if !ok {
			r.errorf(hcl.Range{Filename: "host", Start: hcl.Pos{Line: v.line}}, "%s is %q, but the stored host has no value in that place to keep: give the value itself", v.name, redacted)
			continue
		}
		source := stored[was.start:was.end]
		// A heredoc needs the rest of its last line.
		fits := !strings.HasPrefix(source, "<<") || strings.HasPrefix(text[v.end:], "\n") || strings.HasPrefix(text[v.end:], "\r")
		switch {
		case isJSON(text) == isJSON(stored) && fits:
		case isJSON(text) && was.value.Type() == cty.String:
			source = jsonLiteralOf(was.value.AsString())
		default:
			source = literalOf(was.value)
		}
		edits = append(edits, edit{v.start, v.end, source})
	}
	if len(r.faults) > 0 {
		return "", r.asError(nil)
	}
	return applyEdits(text, 0, len(text), edits), nil
}

// isSecret decides for a value of field f in a block of the given type. Key is its name, if it is an entry of a map.
func isSecret(within string, f field, key string, value cty.Value) bool {
	var text string
	if value.Type() == cty.String {
		text = value.AsString()
	}
	switch {
	case strings.Contains(text, "PRIVATE KEY"): // one file often holds a chain and its key
		return true
	case (within == "match" || within == "steer") && f.name != "methods":
		return text != "*"
	case (within == "request" || within == "error_pages") && key != "":
		return suggestsSecret(key)
	case within == "response":
		return false // every client is told
	case f.name == "url", f.name == "jwks_url", f.name == "path":
		return hasSecretParameter(text)
	case f.name == "keys":
		return strings.Contains(text, `"d"`) || strings.Contains(text, `"k"`) // the private members of RFC 7518 §6
	}
	return f.secret || f.file && f.name != "pem" && f.name != "ca"
}

func hasSecretParameter(address string) bool {
	_, query, _ := strings.Cut(address, "?")
	return slices.ContainsFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		plain, err := url.QueryUnescape(name)
		return err != nil || suggestsSecret(plain)
	})
}

// suggestsSecret judges the name of a header or of a URL's parameter.
func suggestsSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"auth", "cookie", "credential", "jwt", "key", "pass", "secret", "session", "signature", "token"},
		func(word string) bool { return strings.Contains(name, word) })
}
