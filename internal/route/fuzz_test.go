package route

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
)

// FuzzTemplate holds the parser to a regular expression for the same grammar.
func FuzzTemplate(f *testing.F) {
	f.Add(`{"a": "{host}{{path}}", "b": {{{1}}}, {*}{} {{client-ip}`)
	const name = `[0-9A-Za-z_*.:-]+`
	grammar := regexp.MustCompile(`\{\{` + name + `\}\}|\{` + name + `\}`)
	f.Fuzz(func(t *testing.T, text string) {
		want := grammar.ReplaceAllStringFunc(text, func(found string) string {
			if found[1] == '{' {
				return found[1 : len(found)-1]
			}
			return "<" + found + ">"
		})
		var got strings.Builder
		for _, part := range ParseTemplate(text) {
			if part.Variable == VarText {
				got.WriteString(part.Text)
			} else {
				got.WriteString("<{" + part.Text + "}>")
			}
		}
		require.Equal(t, want, got.String())
	})
}

// FuzzHtpasswd holds that accounts which are written out again are read as the same.
func FuzzHtpasswd(f *testing.F) {
	f.Add("\ufeff# staff\r\n ann :{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=:note\rbob:$apr1$salt$0123456789abcdefghijk.\n")
	f.Add("cy:$2y$05$" + strings.Repeat("a", 53))
	f.Fuzz(func(t *testing.T, text string) {
		accounts, err := Htpasswd(text).accounts()
		if err != nil {
			return
		}
		var clean strings.Builder
		for _, a := range accounts {
			require.False(t, a.User == "" || strings.ContainsFunc(a.User, unicode.IsControl), "the user %q could split a field", a.User)
			clean.WriteString(a.User + ":" + a.Secret + "\n")
		}
		again, err := Htpasswd(clean.String()).accounts()
		require.NoError(t, err)
		require.Equal(t, accounts, again)
	})
}
