package route

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	htpasswdBcrypt = "$2y$05$JEtHmZn61.ioDPkzuUa/1OIRcT2QU6DMfOaiQWRcZS.0iD1s.PrtG"
	htpasswdAPR1   = "$apr1$za146Px1$YUFdkWl.rDukI8s/ZwRgg."
)

func TestHtpasswdLoadsAsToolsAndEditorsWriteIt(t *testing.T) {
	const clean = "one:" + htpasswdBcrypt + "\nzwö lf:" + htpasswdAPR1 + "\n"
	for name, text := range map[string]string{
		"clean":            clean,
		"no final newline": strings.TrimSpace(clean),
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"joined with BOMs": "\ufeff" + strings.ReplaceAll(clean, "\n", "\n\ufeff"),
		"blank lines":      strings.ReplaceAll(clean, "\n", "\n\n"),
		"indented":         strings.ReplaceAll(clean, "\n", " \t\n  "),
		"spaced":           strings.ReplaceAll(clean, ":", " : "),
		"comments":         "# gone:" + htpasswdAPR1 + "\n" + strings.ReplaceAll(clean, "\n", ":a comment\n"),
	} {
		accounts, err := Htpasswd(text).accounts()
		require.NoError(t, err, name)
		assert.Equal(t, []Account{{"one", BcryptPassword, htpasswdBcrypt}, {"zwö lf", MD5CryptPassword, htpasswdAPR1}}, accounts, name)
	}
}

func TestHtpasswdRefusalsNameTheLineAndQuoteNothing(t *testing.T) {
	for line, want := range map[string]string{
		"two:JEtHmZn61":              "line 2 holds no complete",
		"two:$6$JEtHmZn61$x":         "line 2 holds no complete",
		"two:" + htpasswdBcrypt[:59]: "line 2 holds no complete",
		"two:" + strings.Replace(htpasswdBcrypt, "2y", "2x", 1): "line 2 holds no complete",
		"two:" + strings.Replace(htpasswdBcrypt, "05", "15", 1): "line 2 has a bcrypt cost of 15",
		"two:" + strings.Replace(htpasswdBcrypt, "05", "03", 1): "line 2 has a bcrypt cost of 3",
		"two:" + strings.ReplaceAll(htpasswdBcrypt, "$", "$$"):  "line 2 has its \"$\" signs doubled",
		"two:JEtHmZn61.ioD":      "line 2 looks like DES crypt",
		"two:{PLAIN}":            "line 2 holds no complete",
		"two:{SSHA}JEtHmZn61AAA": "line 2 holds no complete",
		"two:$5$rounds=999$JEtHmZn61$" + strings.Repeat("x", 43):     "line 2 has 999 rounds",
		"two:$6$rounds=1000001$JEtHmZn61$" + strings.Repeat("x", 86): "line 2 has 1000001 rounds",
		htpasswdBcrypt:          "line 2 is not of the form",
		":" + htpasswdBcrypt:    "line 2 is not of the form",
		"one:" + htpasswdBcrypt: "line 2 has the same user as line 1",
		"t\x00w\x00o\x00":       "UTF-16",
	} {
		_, err := Htpasswd("one:" + htpasswdAPR1 + "\r\n" + line).accounts()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "JEtHmZn61")
	}
	_, err := Htpasswd("# nobody\n").accounts()
	assert.ErrorContains(t, err, "has no user")
}
