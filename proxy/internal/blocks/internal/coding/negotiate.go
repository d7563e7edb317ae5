// Package coding chooses a content coding for a reply, and applies it to the body as that passes.
package coding

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// Negotiate returns the offer that the client likes best, or "" to send the reply as it is (RFC 9110 §12.5.3).
func Negotiate(request *exchange.Header, offers []route.Encoding) route.Encoding {
	if request.HasElement("Cache-Control", "no-transform") {
		return ""
	}
	best, bestWeight := route.Encoding(""), 0
	for _, offer := range offers {
		if weight := weightOf(request, string(offer)); weight > bestWeight {
			best, bestWeight = offer, weight
		}
	}
	if weightOf(request, "identity") > bestWeight {
		return ""
	}
	return best
}

// weightOf returns the q-value of a coding, in thousandths.
func weightOf(request *exchange.Header, coding string) (weight int) {
	for element := range request.Elements("Accept-Encoding") {
		name, parameter, weighted := bytes.Cut(element, []byte(";"))
		q := 1000
		if weighted {
			q = parseWeight(exchange.TrimSpace(parameter))
		}
		switch name = exchange.TrimSpace(name); {
		case exchange.EqualFold(name, coding), coding == string(route.Gzip) && exchange.EqualFold(name, "x-gzip"):
			return q
		case string(name) == "*":
			weight = q
		}
	}
	return weight
}

// parseWeight reads "q=0.5" (RFC 9110 §12.4.2). What is malformed counts as a refusal.
func parseWeight(parameter []byte) (weight int) {
	if !exchange.HasPrefixFold(parameter, "q=") {
		return 0
	}
	scale := 1000
	for i, c := range parameter[len("q="):] {
		switch {
		case i == 1 && c == '.':
		case i != 1 && '0' <= c && c <= '9':
			weight, scale = weight+int(c-'0')*scale, scale/10
		default:
			return 0
		}
	}
	return min(weight, 1000)
}

// Treatment is what happens to a reply. Each includes those before it.
type Treatment uint8

// The treatments.
const (
	// Leave is for a reply that is the same for every client.
	Leave Treatment = iota
	// Vary names Accept-Encoding in Vary.
	Vary
	// Weaken makes the ETag weak, as it stands for encoded content too.
	Weaken
	// Encode compresses the body.
	Encode
)

// Decide returns the treatment of a response. Accepted says that the client takes one of the encodings.
func Decide(request *exchange.Request, response *exchange.Response, accepted bool, settings *route.Compress) Treatment {
	header, status := &response.Header, response.Status
	contentType := header.Get("Content-Type")
	// A 304 and a multipart 206 stand for a reply whose type they need not give.
	typeHidden := status == http.StatusNotModified && contentType == nil ||
		status == http.StatusPartialContent && exchange.HasPrefixFold(contentType, "multipart/byteranges")
	switch {
	case status < http.StatusOK, status == http.StatusNoContent, status == http.StatusResetContent, request.IsGRPC(),
		!typeHidden && !listed(settings.Types, contentType), isFixed(header):
		return Leave
	case status == http.StatusPartialContent:
		return Vary
	case status == http.StatusNotModified:
		// A client that sends the strong tag has the reply as it came from the upstream.
		if !accepted || holdsTag(&request.Header, header.Get("ETag")) {
			return Vary
		}
		return Weaken
	case response.Length != exchange.NoLength && response.Length < max(int64(settings.MinSize), 1):
		return Leave
	case !accepted, header.Get("Content-Range") != nil:
		return Vary
	case request.Method == http.MethodHead:
		return Weaken
	case response.Body == nil:
		return Leave
	}
	return Encode
}

// isFixed reports whether the bytes of a reply must stay as they are.
func isFixed(header *exchange.Header) bool {
	for coding := range header.Elements("Content-Encoding") {
		if !exchange.EqualFold(coding, "identity") {
			return true
		}
	}
	for _, digest := range [...]string{"Content-Digest", "Repr-Digest", "Digest", "Content-MD5"} {
		if header.Get(digest) != nil || header.HasElement("Trailer", digest) {
			return true
		}
	}
	return header.HasElement("Cache-Control", "no-transform")
}

func holdsTag(request *exchange.Header, tag []byte) bool {
	for held := range request.Elements("If-None-Match") {
		if bytes.Equal(held, tag) {
			return true
		}
	}
	return false
}

func listed(patterns []string, contentType []byte) bool {
	contentType, _, _ = bytes.Cut(contentType, []byte(";"))
	contentType = exchange.TrimSpace(contentType)
	for _, pattern := range patterns {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		rest := len(contentType) - len(suffix)
		if exchange.HasPrefixFold(contentType, prefix) && (rest == len(prefix)) != wild && rest >= len(prefix) && exchange.EqualFold(contentType[rest:], suffix) {
			return !route.NeverCompressed(strings.ToLower(string(contentType)))
		}
	}
	return false
}

// Label changes the fields of a reply to fit its treatment.
func Label(header *exchange.Header, treatment Treatment, encoding route.Encoding) {
	if treatment >= Vary && !header.HasElement("Vary", "Accept-Encoding") && !header.HasElement("Vary", "*") {
		header.Add("Vary", "Accept-Encoding")
	}
	if treatment < Weaken {
		return
	}
	for i := range header.Fields {
		if f := &header.Fields[i]; exchange.EqualFold(f.Name, "ETag") && !bytes.HasPrefix(f.Value, []byte("W/")) {
			f.Value = append(append(header.Reserve(len("W/")+len(f.Value)), "W/"...), f.Value...)
		}
	}
	if treatment == Encode {
		header.Set("Content-Encoding", string(encoding))
		header.Delete("Accept-Ranges") // a range would be of other bytes than these
	}
}
