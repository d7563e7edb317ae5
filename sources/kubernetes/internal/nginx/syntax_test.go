package nginx

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func outline(directives []directive) string {
	var text strings.Builder
	for _, d := range directives {
		if fmt.Fprintf(&text, "%d:%s%q", d.line, d.name, d.args); d.opens {
			text.WriteString("{" + outline(d.block) + "}")
		}
	}
	return text.String()
}

func TestDirectivesAreReadAsNginxDoes(t *testing.T) {
	for text, want := range map[string]string{
		" # nothing;\n":              ``,
		"a;b\n1\t2;\r\nc;":           `1:a[]1:b["1" "2"]3:c[]`,
		"a 1 # 2;\n 3;":              `1:a["1" "3"]`,
		`a b#c d"e f};`:              `1:a["b#c" "d\"e" "f}"]`,
		`a "b; {c}" '"' "";`:         `1:a["b; {c}" "\"" ""]`,
		`a "\"\n\\" \.x\;y;`:         `1:a["\"\n\\" "\\.x\\;y"]`,
		`a ${b}c;`:                   `1:a["${b}c"]`,
		`if ($a = "b"){c;}d{}`:       `1:if["($a" "=" "b" ")"]{1:c[]}1:d[]{}`,
		"a 'x\ny';\nb { c { d; } } ": `1:a["x\ny"]3:b[]{3:c[]{3:d[]}}`,
	} {
		directives, err := parseDirectives(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, outline(directives), text)
	}
}

func TestBrokenSyntaxIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"a;\nb":                           "line 2: it ends early",
		"a { b;":                          "it ends early",
		`a \`:                             "it ends early",
		"a; } location / { b;":            `"}" is out of place`,
		"a { b }":                         `"}" is out of place`,
		"a;;":                             `";" is out of place`,
		"{ a; }":                          `"{" is out of place`,
		`a "b\";`:                         "a quote is not closed",
		`a "b"c;`:                         "a space is missing",
		strings.Repeat("a{", maxDepth+1):  "nested too deeply",
		strings.Repeat(" ", maxSnippet+1): "longer than 64 KiB",
	} {
		_, err := parseDirectives(text)
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

func TestArgumentsCannotAddADirective(t *testing.T) {
	args, err := parseArguments(`/ "/a; Secure";`)
	require.NoError(t, err)
	assert.Equal(t, []string{"/", "/a; Secure"}, args)
	for _, text := range []string{"a; deny all", "a { b; }", `"a`} {
		_, err := parseArguments(text)
		assert.Error(t, err, text)
	}
}
