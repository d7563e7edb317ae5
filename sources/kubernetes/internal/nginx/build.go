package nginx

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/route"
)

// The priorities of blocks follow nginx's phases. Within one, they run as they were added.
const (
	identifying = 0
	replying    = 1 // changes to a reply, which so apply to Sluice's own too
	answering   = 2
	securing    = 3
	limiting    = 15
	guarding    = 20
	// A body is read only once its client is known, so that no stranger spends the buffers.
	authenticating = 30
	reading        = 37
	shaping        = 40
	forwarding     = 45
	rewriting      = 55
	copying        = 60
	last           = 65
)

// maxBuffered is the largest limit under which a body is read whole before a pod is asked.
// A larger upload could spend the disk that all tenants share.
const maxBuffered = 256 * route.MiB

func (r *reader) build() {
	r.rules.Reach = r.reach()
	r.rules.Location.Sticky = r.stickiness()
	if r.canary.on {
		r.rules.Canary = new(r.canary)
		return
	}
	r.begin()
	r.answers()
	r.rateLimits()
	r.guards()
	r.bodies()
	r.requests()
	r.rewrites()
	r.mirror()
	r.connections()
	r.hostRules()
}

// add appends a block, unless it cannot work, which is then noted on its owner.
func (r *reader) add(owner, name string, priority int, settings route.BlockSettings) {
	block := route.Block{Name: name, Priority: priority, Settings: settings}
	err := settings.Validate()
	if user, ok := settings.(route.CaptureUser); ok && err == nil {
		err = user.CheckCaptures(r.captures)
	}
	if err == nil {
		err = route.CheckTenant(&route.Location{Blocks: []route.Block{block}}, nil)
	}
	switch {
	case err == nil:
		r.share(block)
	case rowOf(owner) == nil:
		r.rules.Faults = append(r.rules.Faults, fmt.Sprintf("%s of the controller's ConfigMap cannot be followed: %v", owner, err))
	default:
		r.note(owner, unsupportedf("%v", err))
	}
}

// share appends blocks that are known to work. Many locations may have the same.
func (r *reader) share(blocks ...route.Block) {
	r.rules.Location.Blocks = append(r.rules.Location.Blocks, blocks...)
}

// layer is a snippet that holds for a location.
type layer struct {
	*Snippet

	// owner is the annotation or the key of the ConfigMap that has it.
	owner     string
	inherited bool
}

// layers returns the snippets of a location, from its own to that of all servers.
func (r *reader) layers() []layer {
	all := []layer{
		{r.snippet, "configuration-snippet", false},
		{r.everyLocation, "location-snippet", false},
		{r.place.Server, "server-snippet", true},
		{r.settings.server, "server-snippet", true},
		{r.settings.http, "http-snippet", true},
	}
	return slices.DeleteFunc(all, func(l layer) bool { return l.Snippet == nil })
}

// begin adds what every request of a location passes, whoever answers it.
func (r *reader) begin() {
	r.share(r.settings.first...)
	layers := r.layers()
	// The outermost block is the last to change a reply.
	r.nearestEdits(layers, func(s *Snippet) headerEdits { return s.added })
	for _, l := range layers {
		r.responseEdits(l.owner, l.changed)
	}
	if len(r.customHeaders) > 0 {
		r.add("custom-headers", "headers", replying, &route.Headers{Response: route.HeaderChanges{Set: r.customHeaders, SkipEmpty: true}})
	}
	if added, _ := r.headerTemplates(r.settings.added); len(added)+len(r.settings.hidden) > 0 {
		r.share(headersBlock(replying, route.Headers{Response: route.HeaderChanges{Remove: r.settings.hidden, Set: added, SkipEmpty: true}}))
	}
	r.nearestEdits(layers, func(s *Snippet) headerEdits { return s.hidden })
}

// nearestEdits follows nginx's rule for add_header and its kin: a level that has any inherits none.
func (r *reader) nearestEdits(layers []layer, of func(*Snippet) headerEdits) {
	found := false
	for _, l := range layers {
		if l.inherited && found {
			return
		}
		r.responseEdits(l.owner, of(l.Snippet))
		found = found || slices.ContainsFunc(of(l.Snippet), func(e headerEdit) bool { return e.when == nil })
	}
}

func (r *reader) responseEdits(owner string, edits headerEdits) {
	for _, edit := range slices.Backward(edits) {
		r.add(owner, "headers", replying, &route.Headers{Response: edit.HeaderChanges, When: edit.when})
	}
}

// answers adds the redirects and returns, which nginx runs before it asks who the client is.
func (r *reader) answers() {
	layers := r.layers()
	for _, l := range slices.Backward(layers) {
		if l.inherited {
			r.actions(l)
		}
	}
	if stem := strings.TrimRight(r.place.Path, "/"); stem != "" && stem != r.place.Path && !r.place.Regexps && !r.place.Default {
		// nginx adds the slash that a location ends with, and the relative links of its pages need that.
		when := &route.When{Value: "{path}", Matches: exactly(stem)}
		r.share(route.Block{Name: "redirect", Priority: answering, Settings: &route.Redirect{To: "{path}/", Status: http.StatusMovedPermanently, KeepQuery: true, When: when}})
	}
	if r.enableCORS && len(r.cors.Origins) > 0 {
		r.add("enable-cors", "cors", answering, new(r.cors))
	}
	for _, l := range layers {
		if !l.inherited {
			r.actions(l)
		}
	}
	switch {
	case r.place.catchesAll():
	case r.temporal != "":
		r.add("temporal-redirect", "redirect", answering, &route.Redirect{To: r.temporal, Status: r.temporalCode})
		if r.permanent != "" {
			r.note("permanent-redirect", ignoredf("temporal-redirect comes first"))
		}
	case r.permanent != "":
		r.add("permanent-redirect", "redirect", answering, &route.Redirect{To: r.permanent, Status: r.permanentCode})
	}
	if (r.forceSSL || r.sslRedirect && r.place.Certified) && !underAny(r.place.Path, r.settings.noRedirectPaths) {
		r.share(r.settings.toHTTPS(r.keepSlash))
	}
}

func (r *reader) actions(l layer) {
	for _, action := range l.actions {
		name := "respond"
		if _, ok := action.(*route.Redirect); ok {
			name = "redirect"
		}
		r.add(l.owner, name, answering, action)
	}
}

// rateLimits counts all the paths of an Ingress together.
func (r *reader) rateLimits() {
	limits := r.limits
	for _, limit := range []struct {
		name     string
		requests int
		per      time.Duration
	}{{"limit-rps", limits.perSecond, time.Second}, {"limit-rpm", limits.perMinute, time.Minute}} {
		if limit.requests > 0 {
			r.add(limit.name, "rate_limit", limiting, &route.RateLimit{
				// nginx admits its burst beyond the request that is due.
				Requests: limit.requests, Per: limit.per, Burst: route.RateLimitBurst(limit.requests*limits.burst + 1), Scope: route.PerReplica,
				Status: cmp.Or(r.settings.rateStatus, http.StatusServiceUnavailable), Exempt: limits.exempt, Zone: r.place.Ingress + "." + limit.name,
			})
		}
	}
	if limits.connections > 0 {
		r.add("limit-connections", "connection_limit", limiting, &route.ConnectionLimit{
			Max: limits.connections, Status: cmp.Or(r.settings.connectionStatus, http.StatusServiceUnavailable), Exempt: limits.exempt, Zone: r.place.Ingress,
		})
	}
}

// usualBodyLimit is that of most locations.
var usualBodyLimit = &route.BodyLimit{Max: route.MiB, Buffer: true}

func (r *reader) bodies() {
	if limit := (&route.BodyLimit{Max: r.bodySize, Buffer: r.bufferRequests && r.bodySize <= maxBuffered}); limit.Max > 0 {
		if *limit == *usualBodyLimit {
			limit = usualBodyLimit
		}
		r.share(route.Block{Name: "body_limit", Priority: reading, Settings: limit})
	}
	if r.bufferRequests && (r.bodySize == 0 || r.bodySize > maxBuffered) {
		const note = "with a limit above 256m, or none, bodies are streamed to the pod and not buffered"
		r.note("proxy-body-size", differsf(note))
		r.note("proxy-request-buffering", differsf(note))
	}
	switch {
	case r.limits.rate == 0:
	case r.bufferReplies:
		r.add("limit-rate", "throttle", shaping, &route.Throttle{Rate: route.Size(r.limits.rate) * route.KiB, After: route.Size(r.limits.after) * route.KiB})
	default:
		r.note("limit-rate", ignoredf(`it needs proxy-buffering: "on"`))
	}
	r.share(r.settings.compression...)
}

// requests adds the changes to the headers that pods get.
func (r *reader) requests() {
	layers := r.layers()
	for _, l := range slices.Backward(layers) {
		for _, edit := range l.incoming {
			r.add(l.owner, "headers", answering, &route.Headers{Request: edit.HeaderChanges})
		}
	}
	r.share(r.settings.requests...)
	if sent, _ := r.headerTemplates(r.settings.sent); len(sent) > 0 { // they have been judged with the ConfigMap
		r.share(headersBlock(forwarding, route.Headers{Request: route.HeaderChanges{Set: sent, SkipEmpty: true}}))
	}
	// Beside a verdict of SUCCESS, a pod would take the client's own field for the verified certificate.
	if asked := r.place.ClientAuth; asked != nil && asked.Headers.Certificate == "" {
		r.share(headersBlock(forwarding, route.Headers{Request: route.HeaderChanges{Remove: []string{certificateField}}}))
	}
	for _, l := range slices.Backward(layers) {
		for _, edit := range l.proxied {
			r.add(l.owner, "headers", forwarding, &route.Headers{Request: edit.HeaderChanges})
		}
	}
	switch {
	case r.place.Default && r.place.Service == "":
	case r.snippet.host != "":
		r.add("configuration-snippet", "rewrite", rewriting, &route.Rewrite{Host: r.snippet.host})
	case r.vhost != "":
		r.add("upstream-vhost", "rewrite", rewriting, &route.Rewrite{Host: r.vhost})
	}
}

// rewrites adds those that come first in nginx last, so that their paths win.
func (r *reader) rewrites() {
	if target := r.rules.rewriteTarget; target != "" && target != r.place.Path && (!r.place.Default || isAbsolute(target) && !r.place.catchesAll()) {
		r.rewriteTarget(target)
	}
	for _, l := range slices.Backward(r.layers()) {
		for _, rewrite := range slices.Backward(l.rewrites) {
			r.add(l.owner, "rewrite", rewriting, rewrite)
		}
	}
	for _, edit := range []struct {
		owner    string
		settings route.RewriteResponse
	}{
		{"proxy-redirect-to", route.RewriteResponse{Location: r.location}},
		{"proxy-cookie-domain", route.RewriteResponse{CookieDomain: r.cookieDomain}},
		{"proxy-cookie-path", route.RewriteResponse{CookiePath: r.cookiePath}},
	} {
		if edit.settings != (route.RewriteResponse{}) {
			r.add(edit.owner, "rewrite_response", rewriting, new(edit.settings))
		}
	}
}

func (r *reader) rewriteTarget(target string) {
	if isAbsolute(target) {
		redirect, err := r.redirect(target, http.StatusFound)
		r.note("rewrite-target", err)
		r.add("rewrite-target", "redirect", answering, redirect)
		return
	}
	rewrite, err := r.rewrite(target)
	if r.note("rewrite-target", err); err == nil {
		r.add("rewrite-target", "rewrite", rewriting, rewrite)
	}
	if r.forwardedPrefix != "" {
		r.add("x-forwarded-prefix", "headers", forwarding, &route.Headers{Request: route.HeaderChanges{Set: map[string]string{"X-Forwarded-Prefix": r.forwardedPrefix}}})
	}
}

func (r *reader) mirror() {
	if r.mirrorTarget == "" {
		return
	}
	origin, path, err := r.splitURL(r.mirrorTarget)
	if r.note("mirror-target", err); err != nil {
		return
	}
	mirror := route.NewBlock("mirror").Settings.(*route.Mirror)
	_, host, _ := strings.Cut(origin, "://")
	mirror.Upstream, mirror.Path, mirror.Host, mirror.SkipBody = origin, path, cmp.Or(r.mirrorHost, host), !r.mirrorBody
	r.add("mirror-target", "mirror", copying, mirror)
}

func (r *reader) connections() {
	location, quiet := &r.rules.Location, max(r.readTimeout, r.sendTimeout)
	location.Timeouts = route.Timeouts{Connect: r.connectTimeout, Response: r.readTimeout, Idle: quiet, Tunnel: quiet}
	if location.Retry = r.retry; !r.retries || r.retry.Attempts == 1 {
		location.Retry = route.Retry{Attempts: 1}
	}
	location.Unlogged = !r.accessLog
	location.Blocks = inOrder(location.Blocks)
}

func inOrder(blocks []route.Block) []route.Block {
	return slices.Clip(slices.Clone(route.EffectiveBlocks(nil, blocks)))
}
