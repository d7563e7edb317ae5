package route

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Compress encodes replies for the clients that accept it.
type Compress struct {
	// Encodings are in the order of preference, which settles a client's ties.
	Encodings []Encoding `setting:"encodings"`
	MinSize   Size       `setting:"min_size"`
	// Types are media types, whose subtype may be "*" or "*+suffix".
	Types []string `setting:"types"`
}

// Encoding is a content coding, as Accept-Encoding names it.
type Encoding string

// The encodings.
const (
	Zstd   Encoding = "zstd"
	Brotli Encoding = "br"
	Gzip   Encoding = "gzip"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *Encoding) UnmarshalText(text []byte) error { return oneOf(e, text, Zstd, Brotli, Gzip) }

func newCompress() *Compress {
	return &Compress{
		Encodings: []Encoding{Zstd, Brotli, Gzip},
		MinSize:   KiB,
		Types: []string{
			"text/*",
			"application/json", "application/*+json", "application/x-ndjson",
			"application/javascript", "application/x-javascript", "application/wasm",
			"application/xml", "application/*+xml", "application/yaml",
			"image/svg+xml", "image/x-icon", "image/vnd.microsoft.icon", "font/ttf", "font/otf",
		},
	}
}

// Validate implements [BlockSettings].
func (c *Compress) Validate() error {
	if len(c.Encodings) == 0 {
		return invalid("encodings", `must name at least one of "zstd", "br" and "gzip"`)
	}
	for i, encoding := range c.Encodings {
		if slices.Contains(c.Encodings[:i], encoding) {
			return invalid("encodings", "names %q twice", encoding)
		}
	}
	if len(c.Types) == 0 {
		return invalid("types", `must name at least one type, such as "text/*"`)
	}
	for _, pattern := range c.Types {
		kind, subtype, _ := strings.Cut(pattern, "/")
		literal := strings.TrimPrefix(subtype, "*+")
		switch {
		case !httpguts.ValidHeaderFieldName(kind) || !httpguts.ValidHeaderFieldName(literal) ||
			strings.Contains(kind, "*") || subtype != "*" && strings.Contains(literal, "*"):
			return invalid("types", `holds %q: write a type without parameters, such as "text/html", "text/*" or "application/*+json"`, pattern)
		case NeverCompressed(strings.ToLower(pattern)):
			return invalid("types", "holds %q, which is a stream or is compressed already: remove it", pattern)
		}
	}
	return nil
}

// NeverCompressed reports whether a media type, in lower case, is left alone even if a pattern matches it.
func NeverCompressed(mediaType string) bool {
	switch mediaType {
	case "text/event-stream", "multipart/x-mixed-replace", "multipart/byteranges",
		"application/gzip", "application/x-gzip", "application/zstd", "application/zip", "application/x-bzip2",
		"application/x-xz", "application/x-7z-compressed", "application/vnd.rar", "font/woff", "font/woff2",
		"image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/heic", "image/jxl":
		return true
	}
	return strings.HasPrefix(mediaType, "application/grpc") || strings.HasPrefix(mediaType, "video/") || strings.HasPrefix(mediaType, "audio/") ||
		strings.HasSuffix(mediaType, "+zip") || strings.HasSuffix(mediaType, "+gzip") || strings.HasSuffix(mediaType, "+zstd")
}
