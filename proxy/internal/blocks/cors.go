package blocks

import (
	"bytes"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// The fields of the CORS protocol (Fetch standard, "HTTP requests" and "HTTP responses").
const (
	corsRequestMethod    = "Access-Control-Request-Method"
	corsRequestHeaders   = "Access-Control-Request-Headers"
	corsAllowOrigin      = "Access-Control-Allow-Origin"
	corsAllowCredentials = "Access-Control-Allow-Credentials"
	corsAllowMethods     = "Access-Control-Allow-Methods"
	corsAllowHeaders     = "Access-Control-Allow-Headers"
	corsExposeHeaders    = "Access-Control-Expose-Headers"
	corsMaxAge           = "Access-Control-Max-Age"
)

var (
	errCORSOrigin = corsRefusal("this origin is not allowed")
	errCORSMethod = corsRefusal("this method is not allowed from another origin")
	errCORSHeader = corsRefusal("one of these headers is not allowed from another origin")
)

func corsRefusal(message string) *exchange.Error {
	return &exchange.Error{Status: http.StatusForbidden, Type: "http_request_denied", Message: message}
}

type cors struct {
	*route.CORS
	exact                                        []route.WebOrigin // sorted
	wildcards                                    []corsWildcard
	anyOrigin, anyMethod, anyHeader              bool
	methodList, headerList, exposedList, seconds string
}

// corsWildcard is an origin, cut at its "*".
type corsWildcard struct{ before, after []byte }

func newCORS(settings *route.CORS, _ Env) (Block, error) {
	b := &cors{
		CORS:        settings,
		anyOrigin:   slices.Contains(settings.Origins, route.CORSAny),
		anyMethod:   slices.Contains(settings.Methods, route.CORSAny),
		anyHeader:   slices.Contains(settings.Headers, route.CORSAny),
		methodList:  strings.Join(settings.Methods, ", "),
		headerList:  strings.Join(settings.Headers, ", "),
		exposedList: strings.Join(settings.ExposeHeaders, ", "),
		seconds:     strconv.FormatInt(int64(settings.MaxAge/time.Second), 10),
	}
	for _, origin := range settings.Origins {
		if before, after, ok := bytes.Cut([]byte(origin), []byte("*")); ok {
			b.wildcards = append(b.wildcards, corsWildcard{before, after})
		} else {
			b.exact = append(b.exact, origin)
		}
	}
	slices.Sort(b.exact)
	return b, settings.Validate()
}

func (b *cors) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	request, response := &ex.Request.Header, &ex.Response.Header
	origin := request.Get("Origin")
	allowed := b.anyOrigin || b.lists(origin) && !isRepeated(request, "Origin")
	if b.Always {
		b.always(ex, next, origin, allowed)
		return nil
	}
	if ex.Request.Method == http.MethodOptions && origin != nil && request.Get(corsRequestMethod) != nil {
		b.preflight(ex, origin, allowed)
		return nil
	}

	ex.Complete(next)
	response.DeleteFunc(isCORSField)
	if allowed {
		b.allow(response, origin)
		if b.exposedList != "" {
			response.Add(corsExposeHeaders, b.exposedList)
		}
	}
	b.vary(response)
	return nil
}

// always states the settings to an allowed origin, and leaves the judging to the browser.
func (b *cors) always(ex *exchange.Exchange, next exchange.Handler, origin []byte, allowed bool) {
	response := &ex.Response.Header
	if allowed && ex.Request.Method == http.MethodOptions {
		ex.Response.SetStatic(http.StatusNoContent, nil)
	} else {
		ex.Complete(next)
	}
	if allowed {
		response.DeleteFunc(isCORSField)
		b.allow(response, origin)
		response.Add(corsAllowMethods, b.methodList)
		if b.headerList != "" {
			response.Add(corsAllowHeaders, b.headerList)
		}
		if b.exposedList != "" {
			response.Add(corsExposeHeaders, b.exposedList)
		}
		response.Add(corsMaxAge, b.seconds)
	}
	b.vary(response)
}

// vary is also for a request without an Origin, or a cache would give its reply to one that has it.
func (b *cors) vary(response *exchange.Header) {
	if !b.anyOrigin && !response.HasElement("Vary", "Origin") && !response.HasElement("Vary", "*") {
		response.Add("Vary", "Origin")
	}
}

// preflight answers by name, never with "*", which browsers do not honour for
// Authorization or with credentials.
func (b *cors) preflight(ex *exchange.Exchange, origin []byte, allowed bool) {
	request, response := &ex.Request.Header, &ex.Response.Header
	method := request.Get(corsRequestMethod)
	switch {
	case !allowed:
		ex.Fail(errCORSOrigin)
	case !b.anyMethod && !slices.Contains(b.Methods, string(method)):
		ex.Fail(errCORSMethod)
	case !b.anyHeader && !b.listsHeadersOf(request):
		ex.Fail(errCORSHeader)
	default:
		ex.Response.SetStatic(http.StatusNoContent, nil)
		b.allow(response, origin)
		if b.anyMethod {
			response.AddBytes(corsAllowMethods, method)
		} else {
			response.Add(corsAllowMethods, b.methodList)
		}
		for names := range request.Values(corsRequestHeaders) {
			response.AddBytes(corsAllowHeaders, names)
		}
		response.Add(corsMaxAge, b.seconds)
	}
	response.Add("Vary", "Origin, "+corsRequestMethod+", "+corsRequestHeaders)
}

func (b *cors) allow(response *exchange.Header, origin []byte) {
	if b.anyOrigin {
		origin = []byte(route.CORSAny)
	}
	response.AddBytes(corsAllowOrigin, origin)
	if b.Credentials {
		response.Add(corsAllowCredentials, "true")
	}
}

func (b *cors) lists(origin []byte) bool {
	i := sort.Search(len(b.exact), func(i int) bool { return string(b.exact[i]) >= string(origin) })
	return i < len(b.exact) && string(b.exact[i]) == string(origin) || slices.ContainsFunc(b.wildcards, func(w corsWildcard) bool { return w.matches(origin) })
}

func (w corsWildcard) matches(origin []byte) bool {
	label, starts := bytes.CutPrefix(origin, w.before)
	label, ends := bytes.CutSuffix(label, w.after)
	return starts && ends && len(label) > 0 &&
		!slices.ContainsFunc(label, func(c byte) bool { return !isLetterOrDigit(c) && c != '-' && c != '_' })
}

func (b *cors) listsHeadersOf(request *exchange.Header) bool {
	for name := range request.Elements(corsRequestHeaders) {
		if !slices.ContainsFunc(b.Headers, func(listed string) bool { return exchange.EqualFold(name, listed) }) {
			return false
		}
	}
	return true
}

func isCORSField(f exchange.Field) bool {
	for _, name := range [...]string{corsAllowOrigin, corsAllowCredentials, corsAllowMethods, corsAllowHeaders, corsExposeHeaders, corsMaxAge} {
		if exchange.EqualFold(f.Name, name) {
			return true
		}
	}
	return false
}
