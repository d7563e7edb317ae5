package nginx

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// maxAliases bounds the copies that are made of a host.
const maxAliases = 100

func (r *reader) readAliases(value string) error {
	var left []string
	for _, written := range list(value) {
		if name, err := route.ParseHostName(written); err != nil || name == route.AnyHost || len(r.rules.Aliases) == maxAliases {
			left = append(left, written)
		} else if !slices.Contains(r.rules.Aliases, name) {
			r.rules.Aliases = append(r.rules.Aliases, name)
		}
	}
	if len(left) > 0 {
		return unsupportedf("%.80q is not served: list up to %d names or wildcards, without regular expressions", left[0], maxAliases)
	}
	return nil
}

func (r *reader) readProtocol(value string) error {
	if strings.EqualFold(value, "FCGI") {
		return unsupportedf("FastCGI is not supported: put a web server in the pod")
	}
	if err := choice(&r.protocol, value, "http", "https", "grpc", "grpcs", AutoHTTP); err != nil {
		return ignoredf("%v; the default applies", err)
	}
	return nil
}

func (r *reader) readRetry(value string) error {
	retry, retries := route.Retry{Attempts: r.retry.Attempts}, true
	var remark error
	for _, word := range list(value) {
		var status int
		switch code, isStatus := strings.CutPrefix(word, "http_"); {
		case word == "off":
			retries = false
		case word == "timeout":
			retry.OnTimeout = true
		case word == "non_idempotent":
			remark = differsf("a request that is not idempotent is sent again only if no pod can have acted on it")
		case isStatus && number(&status, code, 400, 599) == nil:
			retry.Statuses = append(retry.Statuses, status)
		case word != "error" && word != "invalid_header":
			return choice(new(string), word, "error", "timeout", "invalid_header", "http_NNN", "non_idempotent", "off")
		}
	}
	r.retry, r.retries = retry, retries
	return remark
}

func (r *reader) readTries(value string) error {
	const most = 10
	var tries int
	if err := number(&tries, value, 0, 1_000_000); err != nil {
		return err
	}
	if r.retry.Attempts = tries; tries == 0 || tries > most {
		r.retry.Attempts = most
		return differsf("a request is tried at most %d times", most)
	}
	return nil
}

func (r *reader) readOrigins(value string) error {
	var remark error
	r.cors.Origins = nil
	for _, written := range list(value) {
		var origin route.WebOrigin
		if err := origin.UnmarshalText([]byte(written)); err != nil {
			remark = unsupportedf("%v; it is not allowed", err)
		} else {
			r.cors.Origins = append(r.cors.Origins, origin)
		}
	}
	if slices.Contains(r.cors.Origins, route.CORSAny) {
		r.cors.Origins = corsOrigins
	}
	return remark
}

func (r *reader) readRedirectTo(value string) (err error) {
	if r.redirectFrom == "off" || r.redirectFrom == "default" || value == "off" {
		return needlessf("there is nothing to replace")
	}
	r.location, err = r.replacement([]string{strings.Trim(r.redirectFrom, `"'`), strings.Trim(value, `"'`)})
	return err
}

func (r *reader) readReplacement(target **route.Replacement, value string) error {
	args, err := parseArguments(value)
	if err == nil {
		*target, err = r.replacement(args)
	}
	return err
}

// readSticky applies a change only if the cookie stays valid.
func (r *reader) readSticky(change func(*route.Sticky)) error {
	sticky := r.sticky
	change(&sticky)
	err := sticky.Validate()
	if err == nil {
		r.sticky = sticky
	}
	return err
}

func (r *reader) readErrorStatuses(value string) error {
	if err := statuses(&r.rules.ErrorStatuses, value, http.StatusMultipleChoices); err != nil {
		return err
	}
	if own, _ := r.value("default-backend"); own == "" && !r.settings.hasDefaultBackend {
		r.rules.ErrorStatuses = nil
		return unsupportedf("no Service gives the pages: add default-backend, or set nginx_default_backend in Sluice's kubernetes block")
	}
	return nil
}

func (r *reader) readFallback(value string) error {
	if !isObjectName(value) {
		return unsupportedf("%.80q is not the bare name of a Service in the Ingress's own namespace", value)
	}
	return keep(&r.rules.Fallback, value)
}

func (r *reader) readLocationSnippet(value string) (err error) {
	r.snippet, err = readSnippet(value, inLocation, r.scope, &r.options)
	return err
}

func (r *reader) readServerSnippet(value string) (err error) {
	r.rules.ForHost = true
	r.rules.Server, err = readSnippet(value, inServer, scope{place: &Place{Host: r.place.Host}}, nil)
	return err
}
