package coding

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func all() []route.Encoding { return []route.Encoding{route.Zstd, route.Brotli, route.Gzip} }

// fields parses lines that are separated by "|".
func fields(text string) (header exchange.Header) {
	for line := range strings.SplitSeq(text, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			header.Add(name, value)
		}
	}
	return header
}

func TestNegotiate(t *testing.T) {
	for accept, want := range map[string]route.Encoding{
		"":                                 "",
		"deflate":                          "",
		"gzip, deflate, br, zstd":          route.Zstd,
		"GZIP|Accept-Encoding: br":         route.Brotli,
		"x-gzip":                           route.Gzip,
		"br;q=0.5, gzip ; Q=0.501":         route.Gzip,
		"gzip;q=0":                         "",
		"gzip;q=0.000":                     "",
		"gzip;q=high":                      "",
		"gzip;q=10":                        "",
		"*":                                route.Zstd,
		"*, zstd;q=0":                      route.Brotli,
		"gzip;q=0.1, *;q=0":                route.Gzip,
		"gzip;q=0.5, identity":             "",
		"gzip, identity":                   route.Gzip,
		"gzip|Cache-Control: no-transform": "",
	} {
		request := fields("Accept-Encoding: " + accept)
		assert.Equal(t, want, Negotiate(&request, all()), accept)
	}
}

func TestDecide(t *testing.T) {
	settings := &route.Compress{MinSize: 10, Types: []string{"text/*", "application/*+json", "Image/*", "font/ttf"}}
	const html = "Content-Type: text/html"
	for name, c := range map[string]struct {
		method, request, reply string
		status                 int
		length                 int64
		refused                bool
		want                   Treatment
	}{
		"text":             {reply: "Content-Type: TEXT/html ; charset=utf-8", want: Encode},
		"suffix":           {reply: "Content-Type: application/problem+json", want: Encode},
		"exact":            {reply: "Content-Type: font/ttf", want: Encode},
		"longer than that": {reply: "Content-Type: font/ttfx", want: Leave},
		"not listed":       {reply: "Content-Type: application/pdf", want: Leave},
		"no type":          {want: Leave},
		"error":            {reply: html, status: 404, want: Encode},
		"no length":        {reply: html, length: exchange.NoLength, want: Encode},
		"small":            {reply: html, length: 9, want: Leave},
		"not accepted":     {reply: html, refused: true, want: Vary},
		"events":           {reply: "Content-Type: Text/Event-Stream", want: Leave},
		"compressed type":  {reply: "Content-Type: image/png", want: Leave},
		"gRPC":             {request: "Content-Type: application/grpc", reply: html, want: Leave},
		"encoded":          {reply: html + "|Content-Encoding: br", want: Leave},
		"identity":         {reply: html + "|Content-Encoding: identity", want: Encode},
		"no-transform":     {reply: html + "|Cache-Control: public, no-transform", want: Leave},
		"digest":           {reply: html + "|Content-Digest: sha-256=:x:", want: Leave},
		"upgrade":          {reply: html, status: 101, want: Leave},
		"204":              {reply: html, status: 204, want: Leave},
		"range":            {reply: html, status: 206, length: 1, want: Vary},
		"ranges":           {reply: "Content-Type: multipart/byteranges; boundary=x", status: 206, want: Vary},
		"HEAD":             {method: "HEAD", reply: html, want: Weaken},
		"small HEAD":       {method: "HEAD", reply: html, length: 9, want: Leave},
		"304 for weak":     {request: `If-None-Match: W/"a"`, reply: `ETag: "a"`, status: 304, want: Weaken},
		"304 for strong":   {request: `If-None-Match: "a"`, reply: `ETag: "a"`, status: 304, want: Vary},
		"304 for an image": {reply: "Content-Type: image/png", status: 304, want: Leave},
	} {
		request := &exchange.Request{Method: cmp.Or(c.method, "GET"), Message: exchange.Message{Header: fields(c.request)}}
		response := &exchange.Response{Status: cmp.Or(c.status, 200), Message: exchange.Message{Header: fields(c.reply), Length: cmp.Or(c.length, 10), Body: &source{}}}
		assert.Equal(t, c.want, Decide(request, response, !c.refused, settings), name)
	}
}

// source is a body that is never ready.
type source struct {
	pieces []string
	end    error
}

func (s *source) Ready() bool { return false }

func (s *source) Next() ([]byte, error) {
	if len(s.pieces) == 0 {
		return nil, s.end
	}
	piece := s.pieces[0]
	s.pieces = s.pieces[1:]
	return []byte(piece), nil
}

func decode(t *testing.T, encoding route.Encoding, data []byte) (string, error) {
	t.Helper()
	var reader io.Reader = brotli.NewReader(bytes.NewReader(data))
	switch encoding {
	case route.Zstd:
		decoder, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderMaxWindow(8<<20), zstd.WithDecoderConcurrency(1))
		require.NoError(t, err)
		defer decoder.Close()
		reader = decoder
	case route.Gzip:
		decoder, err := gzip.NewReader(bytes.NewReader(data))
		require.NoError(t, err)
		reader = decoder
	}
	text, err := io.ReadAll(reader)
	return string(text), err
}

func TestAllThatWasReadIsOutBeforeAWaitAndOnlyACleanEndCloses(t *testing.T) {
	pieces := []string{"one", "", strings.Repeat("a piece of several steps ", 10_000), "two"}
	broken := errors.New("broken")
	for _, encoding := range all() {
		for _, end := range []error{broken, io.EOF} { // in this order, so that an abandoned encoder is used again
			src := &source{pieces, end}
			e, err := NewEncoder(encoding, src)
			require.NoError(t, err)
			var out, piece []byte
			for err == nil {
				piece, err = e.Next()
				if out = append(out, piece...); !e.Ready() {
					text, _ := decode(t, encoding, out)
					assert.Len(t, text, len(strings.Join(pieces[:len(pieces)-len(src.pieces)], "")), encoding)
				}
			}
			e.Release()
			assert.Equal(t, end, err)
			text, err := decode(t, encoding, out)
			assert.Equal(t, errors.Is(end, io.EOF), err == nil, "%s: %v", encoding, err)
			assert.Equal(t, strings.Join(pieces, ""), text)
			assert.Less(t, len(out), 5000)
		}
	}
}

func TestAnEmptyBodyIsAValidStream(t *testing.T) {
	for _, encoding := range all() {
		e, err := NewEncoder(encoding, &source{end: io.EOF})
		require.NoError(t, err)
		out, err := e.Next()
		require.Equal(t, io.EOF, err)
		require.NotEmpty(t, out)
		text, err := decode(t, encoding, out)
		assert.NoError(t, err, encoding)
		assert.Empty(t, text)
	}
}
