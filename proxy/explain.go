package proxy

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

// Explain says what would serve a request from a client that is no trusted proxy.
// It runs no block and counts nothing. A URL without a port means the server's own
// addresses, and one without a scheme HTTPS if its host has a certificate.
func (p *Proxy) Explain(method, url string, header http.Header) (report.Explanation, error) {
	q, err := parseQuestion(method, url, header)
	if err != nil {
		return report.Explanation{}, err
	}
	s, entrance := p.entranceFor(&q)
	r := rehearsal{view: s, entrance: entrance, hostname: q.name}
	r.Losers = []report.Loser{}
	if entrance == nil {
		r.Outcome = "refused: no listener has that scheme and port"
	} else {
		q.scheme = cmp.Or(q.scheme, entrance.transport)
		r.connect(&q)
		r.Outcome += fmt.Sprintf(" (listener %s %s)", entrance.transport, entrance.bound)
	}
	r.URL = string(cmp.Or(q.scheme, route.HTTP)) + "://" + q.authority + q.target
	r.addLostHosts()
	return r.Explanation, nil
}

// rehearsal passes a request through a listener's own routing, with stand-ins
// for the locations, and writes down where it went.
type rehearsal struct {
	report.Explanation

	view     *view
	entrance *entrance
	hostname string
	// visited holds the hosts that had the request. The last is site's.
	visited []*host
	site    site
	// location is the one that took it.
	location *route.Location
}

func (r *rehearsal) connect(q *question) {
	t, peer := r.entrance.table, &exchange.Peer{}
	secure := r.entrance.transport == route.HTTPS
	if secure {
		peer.TLS, peer.ServerName = &tls.ConnectionState{Version: tls.VersionTLS13}, q.name
	}
	switch named := t.serverNames.Find([]byte(q.name)); {
	case t.tcp != nil:
		r.hostname = t.tcp.spec.Name
		r.forwardTCP(t.tcp)
	case secure && q.scheme == route.HTTP:
		r.Status, r.Outcome = http.StatusBadRequest, "400: this port speaks HTTPS"
	case !secure && q.scheme != route.HTTP:
		r.Outcome = "refused: this port speaks plain HTTP"
	case named.forwardsTCP():
		r.forwardTCP(named)
	default:
		ex := exchange.New(exchange.NoClient{}, peer)
		defer ex.Recycle()
		q.fill(&ex.Request)
		ex.Run(exchange.HandlerFunc(r.handle))
		r.conclude(ex)
	}
}

func (r *rehearsal) forwardTCP(h *host) {
	r.visit(h)
	if h.fault != nil {
		r.Outcome = "the connection is reset: " + r.Host.Fault
		return
	}
	r.arrive(&h.spec.Locations[0])
	if r.Outcome = r.destination(&exchange.Request{}); r.Status != 0 {
		r.Status, r.Outcome = 0, "the connection is reset: "+cmp.Or(r.location.Fault, noUpstream)
	} else {
		r.Outcome = "the connection is " + r.Outcome
	}
}

// handle runs a copy of the table that has stand-ins for the hosts which the request can reach.
func (r *rehearsal) handle(ex *exchange.Exchange) error {
	r.hostname, r.Path = string(ex.Request.Hostname), string(ex.Request.Path)
	t := *r.entrance.table
	first, fallback := t.hosts.Find(ex.Request.Hostname), t.hosts.Any()
	standIns := map[string]*host{}
	if fallback != nil {
		standIns[route.AnyHost] = r.standIn(fallback, ex)
	}
	if first != fallback {
		standIns[r.hostname] = r.standIn(first, ex)
	}
	t.hosts = new(router.Hosts[host]).With(standIns)
	return t.Handle(ex)
}

// standIn returns a host that routes as h does, but whose locations only take note.
func (r *rehearsal) standIn(h *host, ex *exchange.Exchange) *host {
	standIn := *h
	standIn.locations = router.Locations[location]{}
	if ex.Peer.TLS != nil {
		standIn.security.clients = nil // the client is taken to have its certificate
	}
	for i := range h.spec.Locations {
		spec := &h.spec.Locations[i]
		l := &location{observer: h.observer, plain: spec.Plain, handler: exchange.HandlerFunc(func(*exchange.Exchange) error {
			r.location = spec
			return nil
		})}
		// A location that does not compile has put its host at fault, and so is not reached.
		if pattern, err := spec.Path.Parse(); err == nil {
			_ = standIn.locations.Add(pattern, spec.Match, l)
		}
	}
	return &standIn
}

// conclude reads from the exchange how far it got. Routing leaves the observer of its last host there.
func (r *rehearsal) conclude(ex *exchange.Exchange) {
	hosts := &r.entrance.table.hosts
	if ex.Observer != nil {
		first := hosts.Find(ex.Request.Hostname)
		r.visit(first)
		if ex.Observer != exchange.Observer(first.observer) {
			r.addLostLocations(&ex.Request, nil)
			r.visit(hosts.Any())
		}
	}
	r.Status = ex.Response.Status
	switch failure := ex.Failure; {
	case r.location != nil:
		r.arrive(r.location)
		r.addCaptures(ex.Request.Captures)
		r.Outcome = r.destination(&ex.Request)
		r.addLostLocations(&ex.Request, r.location)
		if r.addErrorPage(); r.site.Host.TLS.ClientAuth != nil && !r.site.Host.TLS.ClientAuth.Optional {
			r.Outcome += ", for a client with an accepted certificate"
		}
	case r.Status == http.StatusPermanentRedirect:
		r.Outcome = fmt.Sprintf("308: redirected to %s", ex.Response.Header.Get("Location"))
	case failure == nil:
		r.Outcome = fmt.Sprintf("%d: Sluice answers the challenge of a CA", r.Status)
	case failure == errNoRoute && r.Host == nil:
		r.Outcome = "404: no host matches"
	case failure == errNoRoute:
		r.addLostLocations(&ex.Request, nil)
		r.Outcome = "404: no location matches"
	default:
		r.Outcome = fmt.Sprintf("%d: %v", r.Status, failure)
	}
}

// visit notes that h has the request, under the best of its names.
func (r *rehearsal) visit(h *host) {
	r.visited = append(r.visited, h)
	for _, site := range r.fittingSites() {
		if site.host == h {
			r.site, r.Host = site, new(site.describe())
			return
		}
	}
}

func (r *rehearsal) arrive(l *route.Location) {
	r.location, r.Location = l, new(r.view.describeLocation(r.site, l))
}

func (r *rehearsal) addCaptures(captures []exchange.Capture) {
	r.Captures = map[string]string{}
	for _, c := range captures {
		r.Captures[c.Name] = string(c.Value)
	}
}

const noUpstream = "no upstream is available"

// destination says what becomes of a request that the location's blocks let pass.
func (r *rehearsal) destination(request *exchange.Request) string {
	l := r.Location
	if l.Fault != "" {
		r.Status = http.StatusServiceUnavailable
		return "503: " + l.Fault
	}
	for _, block := range route.EffectiveBlocks(r.site.Host.Blocks, r.location.Blocks) {
		if answers(block.Settings, r.Path) {
			return "answered by the block " + block.Name
		}
	}
	var steered string
	var isSteered bool
	if rules, _ := compileSteering(r.location.Steer); rules != nil { // they compile, or the location would be at fault
		var err error
		if steered, isSteered, err = rules.Steer(request); err != nil {
			r.Status = router.ErrUndecided.Status
			return fmt.Sprintf("%d: %v", r.Status, err)
		}
	}
	if outcome := r.forwarding(func(b report.Backend) bool { return isSteered && b.Steered && b.Group == steered }); outcome != "" {
		if outcome += fmt.Sprintf(", steered to the group %q", steered); r.location.Sticky != nil {
			outcome += " unless a sticky cookie names another"
		}
		return outcome
	}
	if outcome := r.forwarding(func(b report.Backend) bool { return !b.Backup && b.Weight > 0 }); outcome != "" {
		return outcome
	}
	if outcome := r.forwarding(func(b report.Backend) bool { return b.Backup }); outcome != "" {
		return outcome + ", as a backup"
	}
	r.Status = http.StatusServiceUnavailable
	return "503: " + noUpstream
}

// addErrorPage notes that the status which is foreseen would get a page.
func (r *rehearsal) addErrorPage() {
	if pages := r.location.ErrorPages; pages != nil && slices.Contains(pages.Statuses, r.Status) {
		if balancer := r.site.host.balancerFor(pages.Backend); balancer != nil && balancer.Available() {
			r.Outcome += "; the reply is replaced with an error page"
		}
	}
}

// forwarding describes the upstreams of the chosen groups. It is empty if none is available.
func (r *rehearsal) forwarding(chosen func(report.Backend) bool) string {
	all, healthy, available := 0, 0, false
	for _, backend := range r.Location.Backends {
		balancer := r.site.host.balancerFor(route.BackendID(backend.ID))
		if balancer == nil || !chosen(backend) {
			continue
		}
		available = available || balancer.Available()
		for _, u := range backend.Upstreams {
			if all++; u.Healthy {
				healthy++
			}
		}
	}
	switch {
	case !available:
		return ""
	case all == 0:
		return "forwarded once the names of its upstreams resolve"
	case healthy < all:
		return fmt.Sprintf("forwarded, with %d of %d upstreams healthy", healthy, all)
	case all == 1:
		return "forwarded to 1 upstream"
	}
	return fmt.Sprintf("forwarded to %d upstreams", all)
}

// answers reports whether a block passes on no request for that path.
func answers(settings route.BlockSettings, path string) bool {
	switch settings := settings.(type) {
	case *route.Redirect, *route.Respond:
		return route.AlwaysAnswers(settings)
	case route.PathOwner:
		return slices.ContainsFunc(settings.OwnedPaths(), func(owned route.OwnedPath) bool { return owned.Path == path })
	}
	return false
}
