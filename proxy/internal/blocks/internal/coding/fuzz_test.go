package coding

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// FuzzAcceptEncoding holds that no client gets a coding that it has refused or not asked for, and that a q-value is its number.
func FuzzAcceptEncoding(f *testing.F) {
	f.Add("GZIP ; q=0.5, identity;q=0.25, *;q=1.000", "0.125")
	f.Add("x-gzip;q=0,br", "1.")
	qvalue := regexp.MustCompile(`^(0(\.\d{0,3})?|1(\.0{0,3})?)$`) // RFC 9110 §12.4.2
	f.Fuzz(func(t *testing.T, list, q string) {
		negotiate := func(list string) route.Encoding {
			var h exchange.Header
			h.Add("Accept-Encoding", list)
			return Negotiate(&h, []route.Encoding{route.Gzip})
		}
		require.Empty(t, negotiate("gzip;q=0,"+list))
		if negotiate(list) != "" {
			require.True(t, strings.Contains(strings.ToLower(list), "gzip") || strings.Contains(list, "*"))
		}
		weight := parseWeight([]byte("q=" + q))
		require.True(t, 0 <= weight && weight <= 1000)
		if number, _ := strconv.ParseFloat(q, 64); qvalue.MatchString(q) {
			require.Equal(t, int(math.Round(number*1000)), weight)
		}
	})
}
