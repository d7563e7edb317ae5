package cache

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

const second = time.Second

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

func at(offset time.Duration) string { return noon().Add(offset).Format(http.TimeFormat) }

// fields parses lines that are separated by "|".
func fields(text string) *exchange.Header {
	header := &exchange.Header{}
	for line := range strings.SplitSeq(text, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			header.Add(name, value)
		}
	}
	return header
}

func TestMembersRespectQuotes(t *testing.T) {
	for list, want := range map[string][]string{
		`a, ,b,`:                     {"a", "b"},
		`a="x, y", b`:                {`a="x, y"`, "b"},
		`a="x\"", private, b="y"`:    {`a="x\""`, "private", `b="y"`},
		`a="never closed, private`:   {`a="never closed`, "private"},
		`a="\", private, b=\", last`: {`a="\"`, "private", `b=\"`, "last"},
	} {
		var got []string
		for member := range members(fields("L: "+list), "L") {
			got = append(got, string(member))
		}
		assert.Equal(t, want, got, list)
	}
}

func TestAdmit(t *testing.T) {
	ttl := route.Cache{TTL: 30 * second}
	lenient := route.Cache{StaleWhileRevalidate: 7 * second, StaleIfError: 9 * second}
	for name, c := range map[string]struct {
		reply    string
		status   int
		settings route.Cache
		cookie   bool
		delay    time.Duration
		want     *freshness // nil if it is not stored
	}{
		"max-age":                   {reply: "Cache-Control: max-age=60", want: &freshness{lifetime: 60 * second}},
		"capitals and quotes":       {reply: `Cache-Control: MAX-AGE="60"`, want: &freshness{lifetime: 60 * second}},
		"s-maxage wins":             {reply: "Cache-Control: max-age=60, s-maxage=5", want: &freshness{lifetime: 5 * second, strict: true}},
		"max-age beats Expires":     {reply: "Cache-Control: max-age=60|Expires: 0", want: &freshness{lifetime: 60 * second}},
		"the smaller of two":        {reply: "Cache-Control: max-age=60|Cache-Control: max-age=5", want: &freshness{lifetime: 5 * second}},
		"huge":                      {reply: "Cache-Control: max-age=99999999999999999999999", want: &freshness{lifetime: forever}},
		"negative":                  {reply: "Cache-Control: max-age=-1", settings: ttl},
		"Expires counts from Date":  {reply: "Date: " + at(time.Hour) + "|Expires: " + at(time.Hour+20*second), want: &freshness{lifetime: 20 * second}},
		"invalid Expires":           {reply: "Expires: 0", settings: ttl},
		"Age and delay add up":      {reply: "Cache-Control: max-age=60|Age: 10, 50", delay: 2 * second, want: &freshness{initialAge: 12 * second, lifetime: 60 * second}},
		"old Date":                  {reply: "Cache-Control: max-age=60|Date: " + at(-40*second), want: &freshness{initialAge: 40 * second, lifetime: 60 * second}},
		"ancient Date":              {reply: "Cache-Control: max-age=60|Date: Mon, 01 Jan 0001 00:00:00 GMT"},
		"stale on arrival":          {reply: "Cache-Control: max-age=60|Age: 60"},
		"stale, with a validator":   {reply: `Cache-Control: max-age=0|ETag: "a"`, settings: lenient, want: &freshness{}},
		"no-cache":                  {reply: `Cache-Control: no-cache, max-age=60, stale-if-error=5|ETag: "a"`, want: &freshness{strict: true}},
		"Pragma":                    {reply: "Pragma: no-cache", settings: ttl},
		"silent":                    {reply: `ETag: "a"`},
		"silent, with ttl":          {settings: ttl, delay: second, want: &freshness{initialAge: second, lifetime: 31 * second}},
		"ttl yields":                {reply: "Cache-Control: max-age=5", settings: ttl, want: &freshness{lifetime: 5 * second}},
		"ttl and a cookie":          {settings: ttl, cookie: true},
		"ttl, a cookie and public":  {reply: "Cache-Control: public", settings: ttl, cookie: true, want: &freshness{lifetime: 30 * second}},
		"ttl, a cookie and Vary":    {reply: "Vary: cookie", settings: ttl, cookie: true, want: &freshness{lifetime: 30 * second}},
		"max-age and a cookie":      {reply: "Cache-Control: max-age=5", cookie: true, want: &freshness{lifetime: 5 * second}},
		"ttl and 404":               {status: 404, settings: ttl, want: &freshness{lifetime: 30 * second}},
		"ttl and 302":               {status: 302, settings: ttl},
		"max-age and 302":           {status: 302, reply: "Cache-Control: max-age=5", want: &freshness{lifetime: 5 * second}},
		"206":                       {status: 206, reply: "Cache-Control: max-age=5"},
		"429":                       {status: 429, reply: "Cache-Control: max-age=5"},
		"no-store":                  {reply: "Cache-Control: max-age=5, no-store"},
		"private":                   {reply: "Cache-Control: public, max-age=5|Cache-Control: Private"},
		"private fields":            {reply: `Cache-Control: private="A, B", max-age=5`},
		"Set-Cookie":                {reply: "Cache-Control: public, max-age=5|Set-Cookie: a=1"},
		"empty Set-Cookie":          {reply: "Cache-Control: public, max-age=5|Set-Cookie: "},
		"Vary on all":               {reply: "Cache-Control: max-age=5|Vary: A|Vary: B, *"},
		"Vary on too much":          {reply: "Cache-Control: max-age=5|Vary: " + strings.Repeat("A,", maxVaryNames+1)},
		"event stream":              {reply: "Cache-Control: max-age=5|Content-Type: text/event-stream; charset=utf-8"},
		"configured grace":          {reply: "Cache-Control: max-age=5", settings: lenient, want: &freshness{lifetime: 5 * second, whileRevalidating: 7 * second, ifError: 9 * second}},
		"stated grace wins":         {reply: "Cache-Control: max-age=5, stale-while-revalidate=0, stale-if-error=2", settings: lenient, want: &freshness{lifetime: 5 * second, ifError: 2 * second}},
		"must-revalidate":           {reply: "Cache-Control: max-age=5, must-revalidate, stale-if-error=2", settings: lenient, want: &freshness{lifetime: 5 * second, strict: true}},
		"s-maxage and stated grace": {reply: "Cache-Control: s-maxage=5, stale-while-revalidate=2", settings: lenient, want: &freshness{lifetime: 5 * second, whileRevalidating: 2 * second, strict: true}},
	} {
		got, ok := admit(arrival{cmp.Or(c.status, 200), fields(c.reply), noon().Add(-c.delay), noon(), c.cookie}, &c.settings)
		if assert.Equal(t, c.want != nil, ok, name) && ok {
			c.want.received = noon()
			assert.Equal(t, *c.want, got, name)
		}
	}
}

func TestJudge(t *testing.T) {
	plain := freshness{received: noon(), lifetime: 60 * second}
	strict, graced := plain, plain
	strict.strict = true
	graced.whileRevalidating, graced.ifError = 10*second, 20*second
	for _, c := range []struct {
		stored  freshness
		age     int
		request string
		want    verdict
		covers  bool
	}{
		{plain, 59, "", usable, false},
		{plain, 60, "", expired, false},
		{plain, 0, "Cache-Control: no-cache", declined, false},
		{plain, 0, "Cache-Control: max-age=0", declined, false},
		{plain, 0, "Pragma: no-cache", declined, false},
		{plain, 0, "Pragma: no-cache|Cache-Control: max-age=5", usable, false},
		{plain, 6, "Cache-Control: max-age=5", declined, false},
		{plain, 30, "Cache-Control: min-fresh=30", usable, false},
		{plain, 31, "Cache-Control: min-fresh=30", declined, false},
		{plain, 65, "Cache-Control: max-stale=5", usable, false},
		{plain, 66, "Cache-Control: max-stale=5", expired, false},
		{plain, 999, "Cache-Control: max-stale", usable, false},
		{plain, 65, "Cache-Control: stale-if-error=6", expired, true},
		{strict, 61, "Cache-Control: max-stale, stale-if-error=6", expired, false},
		{graced, 69, "", refreshable, true},
		{graced, 70, "", expired, true},
		{graced, 80, "", expired, false},
		{graced, 61, "Cache-Control: no-cache", expired, false},
		{graced, 61, "Cache-Control: max-age=100", expired, true},
		{graced, 61, "Cache-Control: stale-if-error=0", refreshable, false},
	} {
		asked, now := parseDirectives(fields(c.request)), noon().Add(time.Duration(c.age)*second)
		assert.Equal(t, c.want, judge(c.stored, asked, now), "%+v", c)
		assert.Equal(t, c.covers, coversFailure(c.stored, asked, now), "%+v", c)
	}
}

func TestNotModified(t *testing.T) {
	stored := fields(`ETag: "a,b"|Last-Modified: ` + at(0) + "|Date: " + at(time.Hour))
	for request, want := range map[string]bool{
		``:                                  false,
		`If-None-Match: "x", W/"a,b"`:       true,
		`If-None-Match: *`:                  true,
		`If-None-Match: "a"`:                false,
		`If-Modified-Since: ` + at(0):       true,
		`If-Modified-Since: ` + at(-second): false,
		`If-Modified-Since: yesterday`:      false,
		`If-None-Match: "x"|If-Modified-Since: ` + at(0): false,
	} {
		assert.Equal(t, want, notModified(fields(request), stored), request)
	}
}

func TestSelectRange(t *testing.T) {
	stored := fields(`ETag: "a"|Last-Modified: ` + at(0) + "|Date: " + at(time.Hour))
	type answer struct {
		status int
		span
	}
	whole, none := answer{200, span{0, 10}}, answer{416, span{}}
	for request, want := range map[string]answer{
		"bytes=2-4":                         {206, span{2, 5}},
		"BYTES=2-":                          {206, span{2, 10}},
		"bytes=-3":                          {206, span{7, 10}},
		"bytes=-30":                         {206, span{0, 10}},
		"bytes=9-9223372036854775807":       {206, span{9, 10}},
		"bytes=10-":                         none,
		"bytes=-0":                          none,
		"bytes=4-2":                         whole,
		"bytes=0-1,3-4":                     whole,
		"bytes=-":                           whole,
		"bytes=+1-2":                        whole,
		"items=1-2":                         whole,
		`bytes=0-0|If-Range: "a"`:           {206, span{0, 1}},
		`bytes=0-0|If-Range: W/"a"`:         whole,
		`bytes=0-0|If-Range: "b"`:           whole,
		"bytes=0-0|If-Range: " + at(0):      {206, span{0, 1}},
		"bytes=0-0|If-Range: " + at(second): whole,
	} {
		status, part := selectRange(fields("Range: "+request), stored, 10)
		assert.Equal(t, want, answer{status, part}, request)
	}
}

func TestMergeReplacesByNameAndKeepsWhatDescribesTheBytes(t *testing.T) {
	merged := merge(fields("A: 1|a: 2|B: 1|Age: 9|Date: old|Content-Encoding: gzip"), fields("A: 3|C: 1|C: 2|Content-Encoding: br"))
	assert.Equal(t, fields("B: 1|Content-Encoding: gzip|A: 3|C: 1|C: 2").Fields, merged.Fields)
}

func TestAWriteChangesOnlyItsOwnHost(t *testing.T) {
	for reply, want := range map[string][]string{
		"":                                  nil,
		"Location: 7?x=1#top":               {"app.test /items/7?x=1"},
		"Content-Location: /a%2Fb":          {"app.test /a%2Fb"},
		"Location: https://APP.test:8443/a": {"app.test /a"},
		"Location: https://other.test/a":    nil,
		"Location: //other.test/a":          nil,
		"Location: %zz":                     nil,
	} {
		got := changedBy([]byte("app.test"), []byte("/items/new"), fields(reply))
		assert.Equal(t, slices.Concat([]string{"app.test /items/new"}, want), got, reply)
	}
}
