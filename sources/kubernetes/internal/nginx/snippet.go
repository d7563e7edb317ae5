package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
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
	*progress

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

// progress is what a level shares with its ifs.
type progress struct {
	// late holds the directives that wait for the end of the level.
	late  []lateDirective
	flags map[string]*flagVariable
	// sent has each directive that has set a header for the pods, followed by the header's name.
	sent map[string]bool
	// sources are the expressions of the rewrites that answer, and detours the targets that nginx would have served itself.
	sources []*route.Regexp
	detours []string
}

type lateDirective struct {
	directive

	reader *snippetReader
}

// lateDirectives act once set, if, rewrite and return are done, wherever they stand, and so see each variable's last value.
var lateDirectives = strings.Fields(`
	add_header expires more_set_headers more_clear_headers more_set_input_headers more_clear_input_headers
	proxy_set_header grpc_set_header proxy_cookie_path proxy_cookie_domain location`)

// readSnippet returns a snippet even with an error, which is then the gravest of its remarks.
func readSnippet(text string, at level, variables scope, options *options) (*Snippet, error) {
	directives, err := parseDirectives(text)
	if err != nil {
		return &Snippet{restricts: true}, unsupportedf("%v", err)
	}
	variables.own = map[string]string{}
	r := snippetReader{Snippet: &Snippet{}, scope: variables, level: at, options: options, authFields: map[string]string{}, remarks: new([]remarkError)}
	r.readLevel(directives)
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

func (r *snippetReader) readLevel(directives []directive) {
	r.progress = &progress{flags: map[string]*flagVariable{}, sent: map[string]bool{}}
	r.readAll(directives)
	for _, conditional := range []bool{false, true} { // an if has the last word on a header
		for _, d := range r.late {
			if conditional == (d.reader.when != nil) {
				d.reader.readOne(d.directive)
			}
		}
	}
}

func (r *snippetReader) readAll(directives []directive) {
	for _, d := range directives {
		if d.name == "default_type" && len(d.args) == 1 {
			r.contentType = d.args[0]
		}
	}
	for _, d := range directives {
		if slices.Contains(lateDirectives, d.name) {
			r.late = append(r.late, lateDirective{d, r})
		} else {
			r.readOne(d)
		}
	}
}

func (r *snippetReader) readOne(d directive) {
	if err := r.read(d); err != nil {
		*r.remarks = append(*r.remarks, asRemark(fmt.Errorf("line %d, %.40s: %w", d.line, d.name, err)))
	}
}

var errArguments = errors.New("it has the wrong number of arguments")

func (r *snippetReader) read(d directive) error {
	switch {
	case r.level == inHTTP && slices.Contains(definitions, d.name):
		return needlessf("nothing that Sluice reads can use it")
	case d.opens != (d.name == "if" || d.name == "location" || d.name == "limit_except"):
		return errUnknownDirective
	case len(d.args) == 0 && d.name != "internal" && d.name != "break":
		return errArguments
	case r.level == inAuth && strings.Contains(d.name, "_cache"):
		return unsupportedf("it decides which answers of the service are remembered: use auth-cache-key and auth-cache-duration")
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
	case "set":
		return r.set(d)
	}
	if r.when != nil {
		return unsupportedf("within if, only return, rewrite, set and response headers are supported")
	}
	return r.readUnconditional(d)
}

var errUnknownDirective = unsupportedf("it is not supported here: remove it, or use the building block that does the same")

func (r *snippetReader) readUnconditional(d directive) error {
	switch d.name {
	case "proxy_hide_header", "grpc_hide_header":
		return r.hidden.remove(nil, nil, d.args[0])
	case "proxy_set_header", "grpc_set_header":
		return r.proxyHeader(d)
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
	case "limit_except":
		return r.limitMethods(d)
	case "auth_request_set":
		return r.set(d)
	case "if":
		return r.conditional(d)
	case "location":
		return r.location(d)
	}
	return r.option(d)
}

func (r *snippetReader) set(d directive) error {
	name, ok := strings.CutPrefix(strings.ToLower(d.args[0]), "$")
	if !ok || len(d.args) != 2 {
		return errArguments
	}
	if _, err := (scope{place: r.place, captures: r.captures}).variable(name); err == nil || placeVariables[name] != nil {
		return unsupportedf("$%.60s is one of nginx's own variables, and cannot be changed", name)
	}
	if d.name == "set" {
		if slices.Contains(steeringVariables, name) {
			return unsupportedf("$%s steers ingress-nginx itself, and cannot be set", name)
		}
		value, err := r.template(d.args[1])
		if err != nil {
			return err
		}
		return r.assign(name, value)
	}
	field, ok := strings.CutPrefix(strings.ToLower(d.args[1]), "$upstream_http_")
	if !ok || r.level != inLocation || strings.ContainsAny(field, "$ ") {
		return unsupportedf("only $upstream_http_NAME can be taken from the authentication service")
	}
	r.authFields[name] = fieldName(field)
	return nil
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
		if inner.captures, err = capturesOf(path.Text); err != nil {
			return err
		}
	}
	if known, ok := mediaTypes[filepath.Ext(path.Text)]; ok {
		d.block = append(slices.Clip(d.block), directive{name: "default_type", args: []string{known}})
	}
	inner.readLevel(d.block)
	r.locations, r.restricts = append(r.locations, snippetLocation{path, inner.Snippet}), true
	return nil
}

// mediaTypes come before default_type. They are those of the files that snippets stand in for.
var mediaTypes = map[string]string{
	".txt": "text/plain", ".html": "text/html", ".css": "text/css", ".xml": "text/xml", ".js": "application/javascript", ".json": "application/json",
}

func locationPath(args []string) (Path, error) {
	if len(args) > 2 {
		return Path{}, errArguments
	}
	text := strings.Join(args, "")
	for _, modifier := range []string{"~*", "~"} {
		if rest, ok := strings.CutPrefix(text, modifier); ok {
			return Path{Text: anywhere(endAsPCRE(rest), modifier == "~*"), kind: expression, verbatim: true}, nil
		}
	}
	path := Path{Text: strings.TrimPrefix(text, "^~"), verbatim: true, overRegexps: strings.HasPrefix(text, "^~")}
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
		keepalive_requests keepalive_time keepalive_timeout large_client_header_buffers lingering_close lingering_time
		lingering_timeout log_not_found proxy_buffer_size proxy_buffering
		proxy_buffers proxy_busy_buffers_size proxy_cache_bypass proxy_headers_hash_bucket_size proxy_headers_hash_max_size
		proxy_http_version proxy_max_temp_file_size proxy_no_cache proxy_pass_header proxy_socket_keepalive
		proxy_ssl_session_reuse proxy_temp_file_write_size reset_timedout_connection resolver resolver_timeout rewrite_log
		sendfile server_tokens ssl_buffer_size ssl_session_cache ssl_session_timeout tcp_nodelay tcp_nopush`)
	// omissions would have changed replies.
	omissions = strings.Fields(`
		absolute_redirect brotli brotli_comp_level brotli_types charset error_page etag gzip gzip_comp_level gzip_disable gzip_min_length gzip_proxied
		gzip_types gzip_vary ignore_invalid_headers port_in_redirect proxy_cache proxy_cache_key proxy_cache_lock proxy_cache_use_stale proxy_cache_valid
		proxy_cookie_flags proxy_ignore_headers proxy_next_upstream proxy_next_upstream_timeout proxy_next_upstream_tries
		proxy_redirect proxy_request_buffering proxy_ssl_server_name
		sub_filter sub_filter_once sub_filter_types underscores_in_headers`)
	// definitions only name something for later use, which would be refused where it is used.
	definitions = strings.Fields(`geo limit_conn_zone limit_req_zone log_format lua_shared_dict map proxy_cache_path split_clients upstream`)
)
