package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/route"
)

// Settings are what the controller's ConfigMap asks of every Ingress. They do not change once read.
type Settings struct {
	// Findings has one for each key, sorted.
	Findings []Finding
	Peers    route.Peers
	// TLS is for every host, but its HSTS only for those with a certificate of their own.
	TLS route.TLSOptions
	// Balancers are the peers that may open a TCP service with a PROXY header.
	Balancers route.Networks
	// StreamTimeout is how long the connection to a TCP service may rest.
	StreamTimeout     time.Duration
	hasDefaultBackend bool

	// faults close every route.
	faults []string
	// defaults and globalAuth hold values for the annotations that an Ingress lacks.
	defaults, globalAuth map[string]string

	crossNamespace, underscores                  bool
	redirectStatus, rateStatus, connectionStatus int
	noAuthPaths, noRedirectPaths                 []string

	// These are as written, as their variables may differ from one location to the next.
	added, sent     map[string]string
	locationSnippet string
	hidden          []string

	// Every location shares these.
	first, requests, compression []route.Block
	httpsRedirects               map[bool]route.BlockSettings // by whether it keeps a final slash
	server, http                 *Snippet
}

const challengePath = "/.well-known/acme-challenge"

func (s *Settings) toHTTPS(keepSlash bool) route.Block {
	return route.Block{Name: "https_redirect", Priority: securing, Settings: s.httpsRedirects[keepSlash]}
}

// outsideLocations returns the settings for a location that a snippet opens, which gets nothing of the generated ones.
func (s *Settings) outsideLocations() *Settings {
	return &Settings{first: s.first, added: s.added, hidden: s.hidden, server: s.server, http: s.http}
}

// settingsReader holds the keys that only mean something together.
type settingsReader struct {
	*Settings

	objects Objects

	hsts                             route.HSTS
	useHSTS, gzip, brotli, requestID bool
	compress                         route.Compress
	forwarded, realIP, proxyProtocol bool
	wholeChain                       bool
	blocked                          []route.Block
}

// ReadSettings reads the controller's ConfigMap, which may be empty. With an error, which says why it is missing, every route is closed.
func ReadSettings(data map[string]string, missing error, hasDefaultBackend bool, objects Objects) *Settings {
	r := &settingsReader{
		Settings: &Settings{
			Balancers: everybody(), StreamTimeout: 10 * time.Minute, hasDefaultBackend: hasDefaultBackend,
			defaults: map[string]string{}, globalAuth: map[string]string{},
			noAuthPaths: []string{challengePath}, noRedirectPaths: []string{challengePath},
		},
		objects: objects,
		useHSTS: true, hsts: route.HSTS{MaxAge: 365 * day, IncludeSubdomains: true}, requestID: true,
		compress: route.Compress{MinSize: 256, Types: compressedTypes},
	}
	if missing != nil && !errors.Is(missing, ErrUnseen) {
		r.faults = append(r.faults, fmt.Sprintf("the controller's ConfigMap, which may restrict access, cannot be read: %v", missing))
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		r.Findings = append(r.Findings, r.read(key, strings.TrimSpace(data[key])))
	}
	r.build()
	r.judgeDefaults()
	return r.Settings
}

func (r *settingsReader) read(key, value string) Finding {
	if name, target := r.standsFor(key); target != nil {
		target[name] = value
		return Finding{Key: key}
	}
	i := slices.IndexFunc(keys, func(k setting) bool { return slices.Contains(strings.Fields(k.names), key) })
	if i < 0 {
		return judge(key, tuning, unsupportedf("Sluice does not read it"))
	}
	var err error
	switch k := keys[i]; {
	case value == "" && !k.mayBeEmpty:
		err = needlessf("it is empty")
	case k.read != nil:
		err = k.read(r, value)
	case k.verdict == Unsupported && isFalse(value):
		err = needlessf("it is off")
	case k.verdict == Unsupported:
		err = unsupportedf("%s", k.note)
	}
	if err == nil || errors.Is(err, ErrUnseen) {
		return Finding{Key: key, Verdict: keys[i].verdict, Note: keys[i].note}
	}
	found := judge(key, keys[i].stake, err)
	if found.Closes {
		r.faults = append(r.faults, fmt.Sprintf("%s of the controller's ConfigMap cannot be followed: %s", key, found.Note))
	}
	return found
}

// standsFor returns the annotation that a key gives a default for, and where that is kept.
func (r *settingsReader) standsFor(key string) (name string, target map[string]string) {
	if name, ok := strings.CutPrefix(key, "global-"); ok && slices.Contains(globalAuthKeys, name) {
		return name, r.globalAuth
	}
	if slices.Contains(defaultKeys, key) {
		return key, r.defaults
	}
	return "", nil
}

// anyPlace stands for all locations, where a setting is judged.
func anyPlace() Place {
	return Place{Namespace: "default", Ingress: "web", Host: "example.com", Path: "/", Service: "web", Port: "80"}
}

// judgeDefaults gives those keys the verdict that they would get as annotations. One that closes does so only where it is inherited.
func (r *settingsReader) judgeDefaults() {
	annotations := map[string]string{}
	for _, values := range []map[string]string{r.defaults, r.globalAuth} {
		for name, value := range values {
			annotations[Prefix+name] = value
		}
	}
	found := Read(annotations, anyPlace(), &Settings{hasDefaultBackend: r.hasDefaultBackend}, r.objects).Findings
	for i, f := range r.Findings {
		if name, target := r.standsFor(f.Key); target != nil {
			r.Findings[i] = found[slices.IndexFunc(found, func(other Finding) bool { return other.Key == Prefix+name })]
			r.Findings[i].Key = f.Key
		}
	}
}

func (r *settingsReader) build() {
	if r.useHSTS {
		r.TLS.HSTS = new(r.hsts)
	}
	r.buildPeers()
	r.httpsRedirects = map[bool]route.BlockSettings{}
	for _, keepSlash := range []bool{false, true} {
		r.httpsRedirects[keepSlash] = &route.HTTPSRedirect{Status: cmp.Or(r.redirectStatus, http.StatusPermanentRedirect), DropFinalSlash: !keepSlash}
	}

	if r.requestID {
		r.first = []route.Block{{Name: "request_id", Priority: identifying, Settings: &route.RequestID{Header: "X-Request-ID", Quiet: true}}}
	}
	r.buildForwarding()
	r.first = append(r.first, r.blocked...)
	if r.brotli {
		r.compress.Encodings = []route.Encoding{route.Brotli}
	}
	if r.gzip {
		r.compress.Encodings = append(r.compress.Encodings, route.Gzip)
	}
	if r.gzip || r.brotli {
		r.compression = []route.Block{{Name: "compress", Priority: shaping, Settings: new(r.compress)}}
	}
}

func headersBlock(priority int, settings route.Headers) route.Block {
	return route.Block{Name: "headers", Priority: priority, Settings: &settings}
}

func (r *settingsReader) buildPeers() {
	// With the PROXY protocol, nginx takes the client's address from there and from no header.
	switch {
	case r.proxyProtocol:
		r.Peers = route.Peers{ProxyProtocol: r.Balancers}
	case r.forwarded || r.realIP:
		r.Peers.TrustedProxies = r.Balancers
	default:
		r.Peers = route.Peers{}
	}
}

// buildForwarding adds the headers that tell a pod about its client.
func (r *settingsReader) buildForwarding() {
	const port = "X-Forwarded-Port"
	always := route.HeaderChanges{
		DropUnderscores: !r.underscores,
		// The first is CVE-2016-5385. Pods may believe the second, as ingress-nginx never lets a client's through.
		Remove: []string{"Proxy", "X-Original-Forwarded-For"},
		Set:    map[string]string{port: "{port}", "X-Forwarded-Scheme": "{scheme}", "X-Scheme": "{scheme}"},
	}
	r.first = append(r.first, headersBlock(identifying, route.Headers{Request: always}))
	if len(r.Peers.TrustedProxies) == 0 {
		return
	}
	if r.forwarded {
		delete(always.Set, port)
		r.first = append(r.first, headersBlock(identifying, route.Headers{
			Request: route.HeaderChanges{Set: map[string]string{port: "{port}"}},
			When:    &route.When{Value: "{header:" + port + "}", Matches: "^[0-9]+$", Unless: true},
		}))
	}
	// A client can write the start of the chain, and pods behind ingress-nginx take that for its address.
	if !r.forwarded || !r.wholeChain {
		r.requests = append(r.requests, headersBlock(forwarding, route.Headers{Request: route.HeaderChanges{Set: map[string]string{"X-Forwarded-For": "{client_ip}"}}}))
	}
}

// readHeaders reads a ConfigMap of the operator's, in any namespace.
func (r *settingsReader) readHeaders(target *map[string]string, value string) error {
	sample := &reader{scope: scope{place: new(anyPlace())}, settings: r.Settings, objects: r.objects}
	data, err := sample.configMap(value, true)
	if err != nil {
		return err
	}
	templates, err := sample.headerTemplates(data)
	if err != nil {
		return err
	}
	if err := (&route.HeaderChanges{Set: templates}).Validate(); err != nil {
		return unsupportedf("%v", err)
	}
	*target = data
	return nil
}

func (r *settingsReader) readHidden(value string) error {
	changes := route.HeaderChanges{Remove: list(value)}
	err := changes.Validate()
	if err == nil {
		r.hidden = changes.Remove
	}
	return err
}

func (r *settingsReader) readTypes(value string) error {
	types := []string{"text/html"} // nginx always compresses it
	for _, mediaType := range list(strings.ToLower(value)) {
		if mediaType == "*" {
			r.compress.Types = route.NewBlock("compress").Settings.(*route.Compress).Types
			return differsf("Sluice's usual types are compressed")
		}
		if !route.NeverCompressed(mediaType) {
			types = append(types, mediaType)
		}
	}
	err := (&route.Compress{Encodings: []route.Encoding{route.Gzip}, Types: types}).Validate()
	if err == nil {
		r.compress.Types = types
	}
	return err
}

func (r *settingsReader) readBlockedRanges(value string) error {
	var denied route.Networks
	err := networks(&denied, value)
	if err == nil {
		r.blocked = append(r.blocked, route.Block{Name: "ip_filter", Priority: answering, Settings: &route.IPFilter{Deny: denied}})
	}
	return err
}

// readBlockedValues reads the values of a header that are refused: whole strings, or expressions after "~" or "~*".
func (r *settingsReader) readBlockedValues(header, value string) error {
	var alternatives []string
	for item := range strings.SplitSeq(value, ",") {
		item = strings.Trim(item, space+`"'`)
		if expression, ok := strings.CutPrefix(item, "~*"); ok {
			alternatives = append(alternatives, "(?i:"+expression+")")
		} else if expression, ok := strings.CutPrefix(item, "~"); ok {
			alternatives = append(alternatives, "(?:"+expression+")")
		} else if item != "" {
			alternatives = append(alternatives, "(?i:"+exactly(item)+")")
		}
	}
	refusal := &route.Respond{
		Status: http.StatusForbidden, ContentType: "text/plain",
		When: &route.When{Value: "{header:" + header + "}", Matches: strings.Join(alternatives, "|")},
	}
	if err := refusal.Validate(); err != nil {
		return err
	}
	r.blocked = append(r.blocked, route.Block{Name: "respond", Priority: answering, Settings: refusal})
	return nil
}

func (r *settingsReader) readLocationSnippet(value string) error {
	r.locationSnippet = value
	_, err := readSnippet(value, inLocation, scope{place: new(anyPlace())}, nil)
	return err
}

func (r *settingsReader) readSnippet(target **Snippet, value string, at level) (err error) {
	*target, err = readSnippet(value, at, scope{place: &Place{}}, nil)
	if len((*target).locations) > 0 {
		return unsupportedf("a location for every host is not supported: move it to the server-snippet annotation of each")
	}
	return err
}

func (r *settingsReader) readProtocols(value string) error {
	switch versions := list(value); {
	case slices.Contains(versions, "TLSv1") || slices.Contains(versions, "TLSv1.1"):
		return unsupportedf("Sluice speaks TLS 1.2 and 1.3 only")
	case !slices.Contains(versions, "TLSv1.2"):
		r.TLS.MinVersion = route.TLS13
	}
	return nil
}
