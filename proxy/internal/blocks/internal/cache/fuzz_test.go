package cache

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
)

func headerWith(name string, values ...string) *exchange.Header {
	var h exchange.Header
	for _, value := range values {
		h.Add(name, value)
	}
	return &h
}

// FuzzDirectives holds that no text hides or weakens a directive beside it, and that no number overflows.
func FuzzDirectives(f *testing.F) {
	f.Add(`public, Max-Age="60", private="a, b\"", s-maxage=99999999999999999999, max-stale, x="`)
	f.Fuzz(func(t *testing.T, text string) {
		d := parseDirectives(headerWith("Cache-Control", text))
		for _, span := range []time.Duration{d.maxAge, d.sharedMaxAge, d.maxStale, d.minFresh, d.staleWhileRevalidate, d.staleIfError} {
			require.True(t, span == absent || 0 <= span && span <= forever && span%time.Second == 0, "%v", span)
		}
		const strict = "no-store, private, max-age=5"
		d.noStore, d.private = true, true
		if d.maxAge == absent || d.maxAge > 5*time.Second {
			d.maxAge = 5 * time.Second
		}
		for _, lines := range [][]string{{text, strict}, {strict + "," + text}, {text + "," + strict}} {
			require.Equal(t, d, parseDirectives(headerWith("Cache-Control", lines...)), "%q", lines)
		}
	})
}

// FuzzRange holds that a range lies within the body, and is the one that net/http would serve.
func FuzzRange(f *testing.F) {
	for _, value := range []string{"0-0", "5-", "-3", "2-9223372036854775807", "10-", "-0", "0-1,3-4"} {
		f.Add(value, uint8(10))
	}
	f.Fuzz(func(t *testing.T, value string, length uint8) {
		status, part := selectRange(headerWith("Range", "bytes="+value), &exchange.Header{}, int64(length))
		if status == http.StatusOK {
			require.Equal(t, span{0, int64(length)}, part)
			return
		}
		request, theirs := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("Range", "bytes="+value)
		http.ServeContent(theirs, request, "a.txt", time.Time{}, strings.NewReader(strings.Repeat("a", int(length))))
		if status != http.StatusPartialContent {
			// For "-0" net/http serves nothing, where RFC 9110 §14.1.2 refuses.
			require.True(t, theirs.Code == status || theirs.Body.Len() == 0)
			return
		}
		require.True(t, 0 <= part.start && part.start < part.end && part.end <= int64(length), "%v", part)
		require.Equal(t, fmt.Sprintf("bytes %d-%d/%d", part.start, part.end-1, length), theirs.Header().Get("Content-Range"))
	})
}
