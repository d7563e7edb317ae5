package blackbox

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func decompressing(t *testing.T, encoding string, src io.Reader) io.Reader {
	t.Helper()
	switch encoding {
	case "zstd":
		decoder, err := zstd.NewReader(src, zstd.WithDecoderMaxWindow(8<<20), zstd.WithDecoderConcurrency(1))
		require.NoError(t, err)
		t.Cleanup(decoder.Close)
		return decoder
	case "br":
		return brotli.NewReader(src)
	}
	require.Equal(t, "gzip", encoding)
	decoder, err := gzip.NewReader(src)
	require.NoError(t, err)
	return decoder
}

func decompressed(t *testing.T, reply wire.Message) string {
	t.Helper()
	text, err := io.ReadAll(decompressing(t, reply.Fields.Get("Content-Encoding"), strings.NewReader(reply.Body)))
	require.NoError(t, err)
	return string(text)
}

func accepting(encodings string, fields ...string) wire.Message {
	return wire.Message{Fields: append(fields, "Accept-Encoding: "+encodings)}
}

func htmlReply(body string, fields ...string) wire.Message {
	return wire.Message{Status: http.StatusOK, Body: body, Fields: append(fields, "Content-Type: text/html")}
}

func prose() string { return strings.Repeat("The same words, over and over. ", 3000) }

func TestCompressUsesWhatTheClientLikesBest(t *testing.T) {
	t.Parallel()
	overPlainPairs("compress {}").Run(t, func(t *testing.T, p *harness.Pair) {
		for accept, want := range map[string]string{"gzip, br, zstd": "zstd", "gzip, br": "br", "gzip, zstd;q=0.9": "gzip"} {
			_, got := p.Exchange(accepting(accept), htmlReply(prose(), `ETag: "1"`, "Vary: Cookie", "Accept-Ranges: bytes"))
			require.Equal(t, want, got.Fields.Get("Content-Encoding"))
			assertSame(t, prose(), decompressed(t, got))
			assert.Less(t, len(got.Body), len(prose())/10)
			assert.Equal(t, `W/"1"`, got.Fields.Get("ETag"))
			assert.Equal(t, []string{"Cookie", "Accept-Encoding"}, got.Fields.Values("Vary"))
			assert.False(t, got.Fields.Has("Accept-Ranges"))
		}
	})
}

func TestCompressLeavesBodiesAloneAndKeepsTheirFieldsConsistent(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Location: "compress {}"}).Run(t, func(t *testing.T, p *harness.Pair) {
		head := accepting("gzip")
		head.Method = http.MethodHead
		partial := htmlReply(prose(), "Content-Range: bytes 0-92999/100000")
		partial.Status = http.StatusPartialContent
		for name, c := range map[string]struct {
			request, reply wire.Message
			vary, tag      string
		}{
			"not accepted": {accepting("gzip;q=0"), htmlReply(prose()), "Accept-Encoding", `"1"`},
			"small":        {accepting("gzip"), htmlReply(noise(1023)), "", `"1"`},
			"encoded":      {accepting("gzip"), htmlReply(prose(), "Content-Encoding: br"), "", `"1"`},
			"no-transform": {accepting("gzip"), htmlReply(prose(), "Cache-Control: no-transform"), "", `"1"`},
			"image":        {accepting("gzip"), wire.Message{Status: 200, Body: prose(), Fields: wire.Fields{"Content-Type: image/png"}}, "", `"1"`},
			"events":       {accepting("gzip"), wire.Message{Status: 200, Body: prose(), Fields: wire.Fields{"Content-Type: text/event-stream"}}, "", `"1"`},
			"range":        {accepting("gzip", "Range: bytes=0-92999"), partial, "Accept-Encoding", `"1"`},
			"HEAD":         {head, htmlReply("", declaring(5000)), "Accept-Encoding", `W/"1"`},
			"304":          {accepting("gzip", `If-None-Match: W/"1"`), wire.Message{Status: 304}, "Accept-Encoding", `W/"1"`},
		} {
			c.reply.Fields = append(c.reply.Fields, `ETag: "1"`)
			_, got := p.Exchange(c.request, c.reply)
			assertSame(t, c.reply.Body, got.Body)
			assert.Equal(t, c.reply.Fields.Get("Content-Encoding"), got.Fields.Get("Content-Encoding"), name)
			assert.Equal(t, c.vary, got.Fields.Get("Vary"), name)
			assert.Equal(t, c.tag, got.Fields.Get("ETag"), name)
		}
	})
}

func TestCompressSendsEachPieceAndEndsAsTheUpstreamDoes(t *testing.T) {
	t.Parallel()
	overPlainPairs("compress {}").Run(t, func(t *testing.T, p *harness.Pair) {
		for _, encoding := range []string{"zstd", "br", "gzip"} {
			for _, dies := range []bool{false, true} {
				call := p.Redial().Send(accepting(encoding, "TE: trailers"))
				up := p.Origin.Next()
				up.Begin(htmlReply(""))
				require.Equal(t, encoding, call.Head().Fields.Get("Content-Encoding"))
				var text io.Reader
				for _, piece := range []string{"one", "two"} {
					if up.Put(piece); text == nil {
						text = decompressing(t, encoding, call)
					}
					got := make([]byte, len(piece))
					_, err := io.ReadFull(text, got)
					require.NoError(t, err, encoding)
					require.Equal(t, piece, string(got))
				}
				if dies {
					up.Abort()
					call.ExpectBroken()
					continue
				}
				up.End("Sum: 42")
				rest, err := io.ReadAll(text)
				require.NoError(t, err, encoding)
				assert.Empty(t, rest)
				assert.Equal(t, "42", call.Rest().Trailers.Get("Sum"))
			}
		}
	})
}

func TestCompressSettingsAndBudget(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, budgets(`compress = "1MiB"`, `buffer_memory = "4KiB"`), harness.Site("app.test", endpoint.HCL(),
		harness.Block("compress", `encodings = ["gzip", "br"]`, "min_size = 2", `types = ["text/html"]`)))
	client := s.Dial(t, wire.HTTP1, "app.test")
	encodingOf := func(reply wire.Message) string {
		call := client.Send(accepting("zstd, br, gzip"))
		origin.Answer(reply)
		return call.Reply().Fields.Get("Content-Encoding")
	}
	assert.Equal(t, "gzip", encodingOf(htmlReply("ab")))
	assert.Empty(t, encodingOf(wire.Message{Status: 200, Body: "ab", Fields: wire.Fields{"Content-Type: text/css"}}))

	holder := s.Dial(t, wire.HTTP1, "app.test").Send(accepting("gzip"))
	up := origin.Next()
	up.Begin(htmlReply(""))
	require.Equal(t, "gzip", holder.Head().Fields.Get("Content-Encoding"))
	assert.Empty(t, encodingOf(htmlReply("ab")), "while the one encoder is in use")
	holder.Abort()
	harness.Await(t, "the encoder to be given back", func() bool { return encodingOf(htmlReply("ab")) == "gzip" })
}

func TestCompressMistakes(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "compress", map[string]string{
		`!encodings = []`:                  "at least one",
		`!encodings = ["deflate"]`:         `"zstd", "br" and "gzip"`,
		`!encodings = ["br", "br"]`:        "twice",
		`!types = []`:                      "at least one",
		`!types = ["html"]`:                "text/html",
		`!types = ["*/*"]`:                 "text/html",
		`!types = ["text/x*"]`:             "text/html",
		`!types = ["text/css; charset=x"]`: "without parameters",
		`!types = ["text/event-stream"]`:   "stream",
		`!types = ["image/PNG"]`:           "compressed already",
	})
}
