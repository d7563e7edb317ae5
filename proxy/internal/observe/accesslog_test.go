package observe

import (
	"encoding/json"
	"errors"
	"flag"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func logged(text bool, labels Labels, ex *exchange.Exchange) string {
	var out strings.Builder
	o := New(&out, text)
	o.Configure(route.Metrics{}, true)
	o.Route(labels).Finished(ex)
	o.Close()
	return out.String()
}

func TestLinesInBothFormats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ex, labels := proxied(201), Labels{"shop", "*.test", "/a"}
		ex.Secure, ex.Record.Received, ex.Record.Sent = true, 3, 40
		ex.Record.RequestID, ex.Record.User = []byte("r1"), []byte("zoë")
		ex.Request.Header.Add("user-agent", "curl/8 (x)")
		ex.Request.Header.Add("Referer", "https://b.test/")
		time.Sleep(12034 * time.Microsecond)

		assert.JSONEq(t, `{"time":"2000-01-01T00:00:00.012Z","client":"192.0.2.7","method":"GET","host":"app.test","target":"/a?b=c",`+
			`"protocol":"HTTP/1.1","status":201,"duration_ms":12.034,"received_bytes":3,"sent_bytes":40,"scheme":"https",`+
			`"namespace":"shop","route":"*.test","location":"/a","upstream":"10.0.0.1:80","attempts":1,"upstream_ms":1.500,`+
			`"request_id":"r1","user":"zoë","user_agent":"curl/8 (x)","referer":"https://b.test/"}`, logged(false, labels, ex))
		assert.Equal(t, `2000-01-01T00:00:00.012Z 192.0.2.7 GET app.test /a?b=c HTTP/1.1 201 duration_ms=12.034 received_bytes=3 sent_bytes=40 `+
			`scheme=https namespace=shop route=*.test location=/a upstream=10.0.0.1:80 attempts=1 upstream_ms=1.500 `+
			`request_id=r1 user="zoë" user_agent="curl/8 (x)" referer=https://b.test/`+"\n", logged(true, labels, ex))
		assert.Equal(t, "2000-01-01T00:00:00.012Z 192.0.2.7 - app.test - TCP 200 duration_ms=0.000 received_bytes=0 sent_bytes=0 "+
			"route=db upstream=10.0.0.1:80 attempts=1 upstream_ms=1.500\n", logged(true, Labels{Host: "db"}, tcp(proxied(200))))
	})
}

func TestEveryReplyOfOurOwnHasAReason(t *testing.T) {
	type why struct{ Block, Error, Reason, Cause, Broken string }
	broken := proxied(200)
	broken.Record.Broken = errors.New("unexpected EOF")
	timeout := &exchange.Error{Type: "connection_timeout", Message: "too slow", Cause: errors.New("dial 10.0.0.1:80")}
	for ex, want := range map[*exchange.Exchange]why{
		proxied(308): {},
		broken:       {Broken: "unexpected EOF"},
		answered(exchange.Upstreams, 504, timeout):               {Error: "connection_timeout", Reason: "too slow", Cause: "dial 10.0.0.1:80"},
		answered("body_limit", 413, exchange.Refuse(413, "big")): {Block: "body_limit", Error: "http_request_error", Reason: "big"},
		answered("redirect", 308, nil):                           {Block: "redirect", Reason: "a block answered"},
		answered("", 308, nil):                                   {Reason: "redirected to HTTPS"},
		answered("", 204, nil):                                   {Reason: "the proxy answered"},
	} {
		var got why
		require.NoError(t, json.Unmarshal([]byte(logged(false, Labels{}, ex)), &got))
		assert.Equal(t, want, got)
	}
}

func TestEscapes(t *testing.T) {
	for value, want := range map[string]string{
		"a=b":                `a=b`,
		"a status=200":       `"a status=200"`,
		`"\`:                 `"\"\\"`,
		"\r\n\x1b[2J\x7f":    `"\u000d\u000a\u001b[2J\u007f"`,
		"\u009b\u202e\u2028": `"\u009b\u202e\u2028"`,
		"\U000e0041😀":        `"\udb40\udc41😀"`,
		"\x9b\xe2\x80":       `"\ufffd\ufffd\ufffd"`,
		"0123456789ab":       `0123456789ab`,
		"0123456789abc":      `"0123456789ab…"`,
		"0123456789aéz":      `"0123456789aé…"`,
	} {
		assert.Equal(t, want, string(appendValue(nil, value, 12, true)))
	}
}

func TestAnyValueIsPrintableAndReadsBack(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		written := appendValue(nil, []byte(value), len(value), false)
		var read string
		require.NoError(t, json.Unmarshal(written, &read))
		assert.Equal(t, string([]rune(value)), read)
		assert.False(t, strings.ContainsFunc(string(written), func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }))
	})
}

func TestLongValuesAreCut(t *testing.T) {
	ex, long := proxied(200), strings.Repeat("x", exchange.MaxHeadSize)
	ex.Record.Target = []byte(long)
	ex.Request.Header.Add("Referer", long)
	var got struct{ Target, Referer string }
	require.NoError(t, json.Unmarshal([]byte(logged(false, Labels{}, ex)), &got))
	assert.Equal(t, long[:4096]+"…", got.Target)
	assert.Equal(t, long[:1024]+"…", got.Referer)
}
