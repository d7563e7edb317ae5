package blocks

import (
	"math/rand/v2"
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
)

func TestEveryCaptureMapsToBytesThatDecodeToIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "/", "%2F", "%2f", "a", "%61", "%25", "2F", "%C3%A9", "é", "%0A", "%3F", "/./", "/b/../"}
	slashes := regexp.MustCompile("/+")
	for range 2000 {
		target := []byte("/")
		for range random.IntN(10) {
			target = append(target, pieces[random.IntN(len(pieces))]...)
		}
		var ex exchange.Exchange
		request := &ex.Request
		target = append(target, "?a=/b"...)
		request.Target = target
		require.NoError(t, request.Normalize())
		ex.Record.Target = request.Target

		start := random.IntN(len(request.Path) + 1)
		value := request.Path[start : start+random.IntN(len(request.Path)-start+1)]
		request.Captures = []exchange.Capture{{Name: "1", Value: value, Start: start}}
		decoded, err := url.PathUnescape(string(sentCapture(&ex, "1")))
		require.NoError(t, err)
		require.Equal(t, string(value), slashes.ReplaceAllString(decoded, "/"), "%s from %d", target, start)
	}
}
