package config

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/route"
)

const (
	maxExcerptLength = 160
	maxMessageLength = 600
)

var (
	// statement matches a line that opens a setting or a block. No line of a PEM key does.
	statement = regexp.MustCompile(`^([\w-]+)(\s+[=:]\s*|[=:]\s*[^=\s]|\s*\{|\s+\S)`)
	// laterSetting matches a name further along a line, with what follows it.
	laterSetting = regexp.MustCompile(`[\s{,"]([\w-]+)(\s*=|"\s*[=:]|:\s)|\{\s*([\w-]+)`)
	credentials  = regexp.MustCompile(`(://|^upstream\s*")[^"]*@`)
)

// excerpt returns as much of the line around offset as is sure to hold no
// secret. It shows the values of public names only, and so it hides a token
// under a misspelt name too. It works on text, not on syntax, because a missing
// quote turns the syntax of the following lines inside out.
func excerpt(source string, offset int, public map[string]bool) string {
	offset = min(offset, len(source))
	start := strings.LastIndexByte(source[:offset], '\n') + 1
	line, _, _ := strings.Cut(source[start:], "\n")
	line = strings.TrimSpace(line)
	opening := statement.FindStringSubmatch(line)
	if opening == nil {
		return ""
	}
	if name := opening[1]; !public[name] {
		line = hideAfter(line, len(name))
	}
	for _, match := range laterSetting.FindAllStringSubmatchIndex(line, -1) {
		from, to := max(match[2], match[6]), max(match[3], match[7])
		if !public[line[from:to]] {
			line = hideAfter(line, to)
			break
		}
	}
	return shorten(printable(credentials.ReplaceAllString(line, "$1…@")), maxExcerptLength)
}

func hideAfter(line string, end int) string {
	switch rest := strings.TrimSpace(line[end:]); {
	case rest == "{", rest == "{}":
		return line
	case strings.HasPrefix(rest, "="):
		return line[:end] + " = …"
	}
	return line[:end] + " …"
}

// publicNames tells for each name in the language whether its values may be shown.
func publicNames() map[string]bool {
	public := map[string]bool{"host": true, "location": true, "upstream": true, "group": true, "steer": true, "error_pages": true}
	for _, header := range topBlocks() {
		public[header.Type] = true
	}
	for _, kind := range route.BlockKinds() {
		public[kind.Name] = true
	}
	for _, fields := range languageFields() {
		for _, f := range fields {
			shown, known := public[f.name]
			public[f.name] = (shown || !known) && !f.secret && !f.file
		}
	}
	return public
}

// printable keeps users' text from breaking a line or steering a terminal.
func printable(text string) string {
	return strings.Map(func(char rune) rune {
		switch {
		case unicode.IsSpace(char):
			return ' '
		case !unicode.IsPrint(char):
			return unicode.ReplacementChar
		}
		return char
	}, text)
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// quoteFile names a file in a message, unless the name could be a key in
// base64 that was taken for one.
func quoteFile(name, path string) string {
	if len(name) >= 40 && !strings.Contains(name, ".") || strings.Contains(name, pemMarker) {
		return "the file that it names"
	}
	return `"` + path + `"`
}
