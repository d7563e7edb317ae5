package nginx

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

// hostRules finishes the rules that reach beyond one location.
func (r *reader) hostRules() {
	if r.asksCertificate && r.clientAuth.CA != "" {
		r.rules.ClientAuth = new(r.clientAuth)
		_, err := certs.NewVerifier(&r.clientAuth)
		if err = cmp.Or(r.clientAuth.Validate(), err); err != nil {
			r.note("auth-tls-secret", unsupportedf("%v", err))
		}
	}
	if r.appRoot != "" {
		r.rules.ForHost = true
		to := "{scheme}://{authority}" + r.appRoot
		if r.relativeRedirects {
			to = r.appRoot
		}
		r.answer(Exact("/"), "app-root", &Snippet{actions: []route.BlockSettings{&route.Redirect{To: to, Status: http.StatusFound}}})
	}
	if r.rules.Server != nil {
		for _, l := range r.rules.Server.locations {
			r.answer(l.path, "server-snippet", l.Snippet)
		}
	}
	if r.rules.Passthrough {
		r.passthrough()
	}
}

// answer adds a location that has no upstream. What its own rules let through finds no file there, as in nginx.
func (r *reader) answer(path Path, owner string, own *Snippet) {
	inner := &reader{
		options: options{snippet: own}, scope: scope{place: &Place{Server: cmp.Or(r.place.Server, r.rules.Server)}},
		settings: r.settings.outsideLocations(), findings: map[string]Finding{}, annotations: map[string]string{Prefix + "configuration-snippet": owner},
	}
	placed, err := Layout{}.Place(path, true)
	if err != nil {
		r.note(owner, unsupportedf("location %.80s: %v", path.Text, err))
		return
	}
	inner.captures = placed.Pattern.Captures()
	inner.begin()
	inner.answers()
	inner.guards()
	inner.share(NotFound())
	for _, f := range inner.findings {
		r.note(owner, unsupportedf("%s", f.Note))
	}
	r.rules.Faults = append(r.rules.Faults, inner.rules.Faults...)
	r.rules.Answers = append(r.rules.Answers, Answer{path, inOrder(inner.rules.Location.Blocks)})
}

// NotFound returns the last block of a location that has no upstream.
func NotFound() route.Block {
	return route.Block{Name: "respond", Priority: last, Settings: notFoundPage}
}

var notFoundPage = notFound()

// passthrough keeps the rules that need no look into a connection. The others would not be enforced.
func (r *reader) passthrough() {
	for _, name := range []string{"auth-type", "auth-url", "auth-tls-secret", "configuration-snippet", "server-snippet"} {
		if value, own := r.value(name); own && r.restricts(name, value) {
			r.note(name, unsupportedf("it cannot be enforced on TLS that is passed through: remove it, or ssl-passthrough"))
		}
	}
	// Without its flag for passing TLS through, ingress-nginx did enforce this.
	if url, own := r.value("auth-url"); url != "" && !own {
		r.note("auth-url", unsupportedf(`it cannot be enforced on TLS that is passed through: remove ssl-passthrough, or set enable-global-auth: "false"`))
	}
	for _, block := range r.rules.Location.Blocks {
		if block.Name == "ip_filter" {
			r.rules.TCPBlocks = append(r.rules.TCPBlocks, block)
		}
	}
	for name, f := range r.findings {
		if row := rowOf(name); row != nil && !row.onPassthrough && f.gravity() < (Finding{Warns: true}).gravity() {
			r.findings[name] = judge(f.Key, tuning, needlessf("TLS is passed through"))
		}
	}
}

// Twin returns the name that from-to-www-redirect sends to a host.
func Twin(host string) string {
	if bare, ok := strings.CutPrefix(host, "www."); ok {
		return bare
	}
	return "www." + host
}

// RedirectTo returns the blocks of a host that only sends its requests to another.
func (s *Settings) RedirectTo(host string) []route.Block {
	redirect := &route.Redirect{To: "{scheme}://" + host + "{uri}", Status: cmp.Or(s.redirectStatus, http.StatusPermanentRedirect)}
	return []route.Block{{Name: "redirect", Priority: answering, Settings: redirect}}
}

// ErrorPages returns the pages for a location's statuses, without their backend.
func ErrorPages(statuses []int, at Place) *route.ErrorPages {
	return &route.ErrorPages{Statuses: statuses, Headers: map[string]string{
		"X-Namespace": at.Namespace, "X-Ingress-Name": at.Ingress, "X-Service-Name": at.Service, "X-Service-Port": at.Port,
	}}
}
