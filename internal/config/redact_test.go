package config

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/sluice/sluice/internal/route"
)

// marked takes text with its secrets between « and », and returns it with and without them.
func marked(text string) (plain, hidden string) {
	for i, part := range strings.Split(strings.ReplaceAll(text, "»", "«"), "«") {
		if plain += part; i%2 == 1 {
			part = `"(redacted)"`
		}
		hidden += part
	}
	return plain, hidden
}

func TestOnlySecretsAreRedactedAndAllComeBack(t *testing.T) {
	chain, key := newPair(t, tomorrow(), "a.example.com")
	native := `# für alle
certificate {
  pem = ` + strconv.Quote(chain) + `
  key = «<<EOT
` + key + `EOT»
}
basic_auth { htpasswd = «"` + sha1Entry + `"» }
rate_limit {
  requests = 1
  key      = "header:X-Key"
}
headers {
  request { set = { Authorization = «"Bearer t"», "X-Api-Key" = «"k"», X-Team = "blue" } }
  response { set = { Access-Control-Allow-Credentials = "true" } }
}
location "/" {
  match {
    methods = ["GET"]
    cookies = { beta = «"open sesame"», seen = "*" }
  }
  basic_auth {
    user = "ann"
    pass = «1234» # too short
  }
  jwt {
    algorithms = ["HS256"]
    secret     = «"0123456789abcdef0123456789abcdef"»
  }
  oauth2 {
    issuer        = "https://id.example.com"
    client_id     = "a"
    client_secret = «"b"»
    allow_anyone  = true
  }
  forward_auth { url = «"https://auth.example.com/check?realm=a&t%6Fken=t"» }
  rewrite { path = «"/v1?api_key=k"» }
  health_check { path = "/keys?full=1" }
  group "g" {
    weight = 1
    upstream "https://u" {
      tls {
        pem = «` + strconv.Quote(chain+key) + `»
        key = «` + strconv.Quote(key) + `»
      }
    }
  }
}
`
	for _, text := range []string{
		native,
		"\ufeff" + strings.ReplaceAll(native, "\n", "\r\n"),
		strings.ReplaceAll(native, "\n", "\r"),
		"\ufeff{\"//\": \"für alle\",\r\n" + `"certificate": {"pem": ` + strconv.Quote(chain) + `, "key": «` + strconv.Quote(key) + `»},
		 "location": [{"/": [{"basic_auth": {"user": "u", "p\u0061ss": «"a\"b"»}, "respond": {}, "headers": {"request": {"add": {"Cookie": «"c"», "A": "b"}}}}]}]}`,
	} {
		plain, hidden := marked(text)
		meaningOf(t, plain)
		assert.Equal(t, hidden, Redact(plain))
		assert.False(t, HasRedacted(plain))
		assert.True(t, HasRedacted(hidden))
		restored, err := Unredact(hidden, plain)
		require.NoError(t, err)
		assert.Equal(t, plain, restored)
	}
}

func TestTextThatIsNotUnderstoodIsRedactedWhole(t *testing.T) {
	for _, text := range []string{`basic_auth { pass = "x }`, `basic_auth { pass = x }`, `basic_auth { pas = "x" }`, `newer { a = "x" }`, `{"basic_auth": {"pass": x}}`, `{"newer": "x"}`} {
		assert.Equal(t, "(redacted)", Redact(text), text)
		restored, err := Unredact("(redacted)\n", text)
		require.NoError(t, err)
		assert.Equal(t, text, restored)
	}
	assert.False(t, HasRedacted(`respond {} # (redacted)`))
}

func TestASecretStaysWithItsLocation(t *testing.T) {
	location := func(path, condition, pass string) string {
		return lines(`location "` + path + `" {;` + condition + `;respond {};basic_auth {;user = "u";pass = "` + pass + `";};};`)
	}
	const exact, post = `exact = true`, `match { methods = ["POST"] }`
	tenant := func(name string) string { return `match { query = { tenant = "` + name + `" } }` }
	stored := location("/", "", "1") + location("/", exact, "2") + location("/", post, "3") + location("/t", tenant("a"), "4") + location("/t", tenant("b"), "5")

	restored, err := Unredact(location("/", post, redacted)+location("/new", "", "6")+location("/", exact, redacted), stored)
	require.NoError(t, err)
	assert.Equal(t, location("/", post, "3")+location("/new", "", "6")+location("/", exact, "2"), restored)

	_, err = Unredact(location("/moved", "", redacted), stored)
	assert.EqualError(t, err, `host:6: location "/moved" > basic_auth > pass is "(redacted)", but the stored host has no value in that place to keep: give the value itself`)
	_, err = Unredact(location("/t", tenant("b"), redacted), stored)
	assert.ErrorContains(t, err, "no value in that place")
}

func TestAHeredocComesBackIntoAOneLineBlock(t *testing.T) {
	stored := lines(`respond {};basic_auth {;htpasswd = <<E;` + sha1Entry + `;E;}`)
	restored, err := Unredact(lines(`respond {};basic_auth { htpasswd = "(redacted)" }`), stored)
	require.NoError(t, err)
	assert.Equal(t, meaningOf(t, stored), meaningOf(t, restored))
}

func TestEverySecretCrossesBetweenTheSyntaxes(t *testing.T) {
	const native, inJSON = "respond {}\nbasic_auth {\nuser = \"u\"\npass = \"(redacted)\"\n}", `{"respond": {}, "basic_auth": {"user": "u", "pass": "(redacted)"}}`
	passwords := []string{""}
	for i := 0; len(passwords[i]) < 4; i++ {
		for _, char := range `$%{\` {
			passwords = append(passwords, passwords[i]+string(char))
		}
	}
	for _, pass := range passwords[1:] {
		text := strings.Replace(native, `"(redacted)"`, literalOf(cty.StringVal(pass)), 1)
		for _, next := range []string{inJSON, native} {
			var err error
			text, err = Unredact(next, text)
			require.NoError(t, err)
			require.Equal(t, pass, meaningOf(t, text).Hosts[0].Blocks[0].Settings.(*route.BasicAuth).Pass, text)
		}
	}
}

// FuzzRedact holds that whatever can be stored is understood, and survives a read and a write.
func FuzzRedact(f *testing.F) {
	f.Add(lines(`respond {};basic_auth {;user = "u";pass = <<E;p;E;}`))
	f.Add(lines(`tcp {;passthrough = true;timeouts {};ip_filter { deny = ["::1"] };upstream "u:1" {};}`))
	f.Add(`{"location": {"/": {"match": {"query": {"a": "b"}}, "respond": {}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		hidden := Redact(text)
		if _, err := parseStored(text); err != nil {
			return
		}
		require.NotEqual(t, redacted, hidden)
		restored, err := Unredact(hidden, text)
		require.NoError(t, err)
		assert.Equal(t, meaningOf(t, text), meaningOf(t, restored))
	})
}
