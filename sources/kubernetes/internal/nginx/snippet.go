package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// Snippet is what a piece of nginx's configuration asks for.
type Snippet struct {
	// actions answer a request, or pass it on, in the order of their text.
	actions  []route.BlockSettings
	rewrites []*route.Rewrite
	access   accessList

	// The changes to headers are kept apart by who makes them, as nginx applies and inherits them differently.
	incoming, proxied      headerEdits
	hidden, changed, added headerEdits
	// host replaces the Host that pods get.
	host string
	// fromAuth gives the request headers that are copied from the authentication service's reply.
	fromAuth map[string]string

	locations []snippetLocation
	// restricts is set if it may keep somebody from something.
	restricts bool
}

type snippetLocation struct {
	path Path
	*Snippet
}

// level is where a snippet stands.
type level uint8

const (
	inLocation level = iota
	inServer
	inHTTP
	inOwnLocation // one that a snippet opens
	inAuth
)

// snippetReader reads one level of a snippet.
type snippetReader struct {
	*Snippet
	scope

	level level
	// options takes the directives that have an annotation of the same meaning. It is nil where there is no location to apply them to.
	options *options
	// when is the condition of the enclosing if.
	when *route.When
	// authFields gives the header of the service's reply that each variable of auth_request_set holds.
	authFields  map[string]string
	contentType string
	remarks     *[]remarkError
}

// readSnippet returns a snippet even with an error, which is then the gravest of its remarks.
func readSnippet(text string, at level, variables scope, options *options) (*Snippet, error) {
	directives, err := parseDirectives(text)
	if err != nil {
		return &Snippet{restricts: true}, unsupportedf("%v", err)
	}
	variables.own = map[string]string{}
	r := snippetReader{Snippet: &Snippet{}, scope: variables, level: at, options: options, authFields: map[string]string{}, remarks: new([]remarkError)}
	r.readAll(directives)
	if len(*r.remarks) == 0 {
		return r.Snippet, nil
	}
	worst := slices.MaxFunc(*r.remarks, func(a, b remarkError) int { return cmp.Compare(a.weight, b.weight) })
	r.restricts = r.restricts || worst.weight == grave
	var notes []string
	for _, remark := range *r.remarks {
		if remark.weight == worst.weight && len(notes) < 3 {
			notes = append(notes, remark.note)
		}
	}
	if worst.verdict == NoEffect {
		worst.verdict = Differs // of the snippet as a whole
	}
	worst.note = strings.Join(notes, "; ")
	return r.Snippet, &worst
}

func (r *snippetReader) readAll(directives []directive) {
	for _, d := range directives {
		if d.name == "default_type" && len(d.args) == 1 {
			r.contentType = d.args[0]
		}
	}
	for _, d := range directives {
		if err := r.read(d); err != nil {
			*r.remarks = append(*r.remarks, asRemark(fmt.Errorf("line %d, %.40s: %w", d.line, d.name, err)))
		}
	}
}

var errArguments = errors.New("it has the wrong number of arguments")

func (r *snippetReader) read(d directive) error {
	switch {
	case r.level == inHTTP && slices.Contains(definitions, d.name):
		return needlessf("nothing that Sluice reads can use it")
	case d.opens != (d.name == "if" || d.name == "location"):
		return errUnknownDirective
	case len(d.args) == 0 && d.name != "internal" && d.name != "break":
		return errArguments
	case slices.Contains(tunings, d.name):
		return needlessf("Sluice tunes this itself")
	case slices.Contains(omissions, d.name):
		return droppedf("it is not supported, and is left out")
	case r.level == inAuth && d.name != "proxy_set_header" && d.name != "set":
		return errUnknownDirective
	}
	switch d.name {
	case "add_header", "expires", "more_set_headers", "more_clear_headers":
		return r.responseHeader(d)
	case "return":
		return r.answer(d.args)
	case "rewrite":
		return r.rewrite(d.args)
	}
	if r.when != nil {
		return unsupportedf("within if, only return, rewrite and response headers are supported")
	}
	return r.readUnconditional(d)
}

var errUnknownDirective = unsupportedf("it is not supported here: remove it, or use the building block that does the same")

func (r *snippetReader) readUnconditional(d directive) error {
	switch d.name {
	case "proxy_hide_header", "grpc_hide_header":
		return r.hidden.remove(nil, nil, d.args[0])
	case "proxy_set_header", "grpc_set_header":
		return r.proxyHeader(d.args)
	case "more_set_input_headers", "more_clear_input_headers":
		return r.inputHeaders(d)
	case "allow", "deny":
		if r.restricts = true; len(d.args) != 1 {
			return errArguments
		}
		return r.access.add(d.name == "allow", d.args[0])
	case "internal":
		if r.level != inOwnLocation {
			return errUnknownDirective
		}
		r.actions, r.restricts = slices.Insert(r.actions, 0, route.BlockSettings(notFound())), true
		return nil
	case "default_type":
		return nil
	case "set", "auth_request_set":
		return r.set(d)
	case "if":
		return r.conditional(d)
	case "location":
		return r.location(d)
	}
	return r.option(d)
}

func (r *snippetReader) set(d directive) (err error) {
	name, ok := strings.CutPrefix(strings.ToLower(d.args[0]), "$")
	if !ok || len(d.args) != 2 {
		return errArguments
	}
	if _, err := (scope{place: r.place}).variable(name); err == nil {
		return unsupportedf("$%.60s is one of nginx's own variables, and cannot be changed", name)
	}
	if d.name == "set" {
		if slices.Contains(steeringVariables, name) {
			return unsupportedf("$%s steers ingress-nginx itself, and cannot be set", name)
		}
		r.own[name], err = r.template(d.args[1])
		return err
	}
	field, ok := strings.CutPrefix(strings.ToLower(d.args[1]), "$upstream_http_")
	if !ok || r.level != inLocation || strings.ContainsAny(field, "$ ") {
		return unsupportedf("only $upstream_http_NAME can be taken from the authentication service")
	}
	r.authFields[name] = fieldName(field)
	return nil
}

var steeringVariables = []string{"limit_rate", "proxy_alternative_upstream_name", "proxy_host"}

// option reads the directives that an annotation could have written.
func (r *snippetReader) option(d directive) error {
	o := r.options
	if o == nil {
		o = new(options)
	}
	var err error
	switch name := strings.Replace(d.name, "grpc_", "proxy_", 1); name {
	case "client_max_body_size":
		err = size(&o.bodySize, d.args[0])
	case "proxy_connect_timeout":
		err = duration(&o.connectTimeout, d.args[0])
	case "proxy_read_timeout":
		err = duration(&o.readTimeout, d.args[0])
	case "proxy_send_timeout", "client_body_timeout", "send_timeout":
		err = duration(&o.sendTimeout, d.args[0])
	case "proxy_cookie_path":
		o.cookiePath, err = r.replacement(d.args)
	case "proxy_cookie_domain":
		o.cookieDomain, err = r.replacement(d.args)
	case "satisfy":
		err = choice(&o.satisfy, d.args[0], "all", "any")
	case "access_log":
		o.accessLog = d.args[0] != "off"
	default:
		return errUnknownDirective
	}
	switch {
	case err != nil || r.options != nil || r.level == inOwnLocation:
		return err
	case d.name == "access_log" || d.name == "satisfy" || strings.HasPrefix(d.name, "proxy_cookie"):
		return droppedf("it is supported only in configuration-snippet")
	}
	return needlessf("each location has its own value, which annotations set")
}

// location reads one that answers by itself. One that passes requests on would need an upstream of its own.
func (r *snippetReader) location(d directive) error {
	if r.level != inServer {
		return unsupportedf("it is supported only in server-snippet")
	}
	path, err := locationPath(d.args)
	if err != nil {
		return err
	}
	inner := snippetReader{Snippet: &Snippet{}, scope: scope{place: r.place, own: maps.Clone(r.own)}, level: inOwnLocation, contentType: r.contentType, remarks: r.remarks}
	if path.kind == expression {
		if inner.scope, err = inner.after(path.Text); err != nil {
			return err
		}
	}
	inner.readAll(d.block)
	r.locations, r.restricts = append(r.locations, snippetLocation{path, inner.Snippet}), true
	return nil
}

func locationPath(args []string) (Path, error) {
	if len(args) > 2 {
		return Path{}, errArguments
	}
	text := strings.Join(args, "")
	for _, modifier := range []string{"~*", "~"} {
		if rest, ok := strings.CutPrefix(text, modifier); ok {
			return Path{anywhere(rest, modifier == "~*"), expression, true}, nil
		}
	}
	path := Path{Text: strings.TrimPrefix(text, "^~"), verbatim: true}
	if rest, ok := strings.CutPrefix(text, "="); ok {
		path.Text, path.kind = rest, exact
	}
	if !strings.HasPrefix(path.Text, "/") {
		return Path{}, unsupportedf(`%.80q is not a path: start it with "/"`, path.Text)
	}
	return path, nil
}

// These directives decide nothing about who gets what.
var (
	// tunings concern nginx's own buffers, connections and logs.
	tunings = strings.Fields(`
		client_body_buffer_size client_header_buffer_size client_header_timeout chunked_transfer_encoding
		error_log grpc_buffer_size grpc_socket_keepalive http2_max_field_size http2_max_header_size http2_push_preload
		keepalive_requests keepalive_timeout large_client_header_buffers log_not_found proxy_buffer_size proxy_buffering
		proxy_buffers proxy_busy_buffers_size proxy_cache_bypass proxy_headers_hash_bucket_size proxy_headers_hash_max_size
		proxy_http_version proxy_max_temp_file_size proxy_no_cache proxy_pass_header proxy_socket_keepalive
		proxy_temp_file_write_size rewrite_log sendfile server_tokens tcp_nodelay tcp_nopush`)
	// omissions would have changed replies.
	omissions = strings.Fields(`
		brotli brotli_comp_level brotli_types charset gzip gzip_comp_level gzip_disable gzip_min_length gzip_proxied
		gzip_types gzip_vary proxy_cache proxy_cache_key proxy_cache_lock proxy_cache_use_stale proxy_cache_valid
		proxy_cookie_flags proxy_ignore_headers proxy_redirect proxy_request_buffering proxy_ssl_name proxy_ssl_server_name
		sub_filter sub_filter_once sub_filter_types underscores_in_headers`)
	// definitions only name something for later use, which would be refused where it is used.
	definitions = strings.Fields(`geo limit_conn_zone limit_req_zone log_format lua_shared_dict map proxy_cache_path split_clients upstream`)
)
