package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

func (r *reader) readAuthType(value string) error {
	if value == "digest" {
		return unsupportedf("digest authentication is not supported: use basic, over HTTPS")
	}
	if secret, _ := r.value("auth-secret"); secret == "" {
		return errors.New("it needs auth-secret")
	}
	r.basic.on = true
	return choice(new(string), value, "basic")
}

func (r *reader) readAccounts(value string) error {
	data, err := r.secret(value)
	if err != nil {
		return err
	}
	text := string(data["auth"])
	if r.basic.perUser {
		var lines strings.Builder
		for _, user := range slices.Sorted(maps.Keys(data)) {
			hash, _, _ := strings.Cut(strings.TrimSpace(string(data[user])), "\n")
			lines.WriteString(user + ":" + hash + "\n")
		}
		text = lines.String()
	}
	if text == "" {
		return fmt.Errorf("the Secret %s has no accounts: put htpasswd's lines in its key auth", value)
	}
	r.basic.htpasswd = route.Htpasswd(text)
	return nil
}

// splitURL returns the origin of a service, with the host's name for its variables, and a template for the rest.
func (r *reader) splitURL(text string) (origin, rest string, err error) {
	template, err := r.template(text)
	if err != nil {
		return "", "", err
	}
	scheme, template, ok := strings.Cut(template, "://")
	if !ok {
		return "", "", unsupportedf(`it is not a URL that starts with "http://" or "https://"`)
	}
	if scheme == "{scheme}" {
		scheme = map[bool]string{true: "https", false: "http"}[r.place.Certified]
	}
	for _, variable := range []string{"{host}", "{authority}"} {
		if after, ok := strings.CutPrefix(template, variable); ok {
			if strings.Contains(r.place.Host, "*") {
				return "", "", unsupportedf("with a wildcard host, a client would choose the server that is asked: write that server's name")
			}
			template = r.place.Host + after
		}
	}
	end := strings.IndexAny(template+"/", "/?{")
	host, rest := template[:end], template[end:]
	if strings.HasPrefix(rest, "{") && !strings.HasPrefix(rest, "{uri}") && !strings.HasPrefix(rest, "{path}") {
		return "", "", unsupportedf("a variable in its host would let a client choose the server: write that server's name")
	}
	return scheme + "://" + host, rest, nil
}

func (r *reader) readAuthURL(value string) error {
	origin, rest, err := r.splitURL(value)
	if err != nil {
		return err
	}
	if r.external.URL = origin + rest; strings.HasPrefix(origin, "https:") {
		r.external.TLS = &route.UpstreamTLS{InsecureSkipVerify: true} // nginx does not verify it, so it may well be self-signed
	}
	r.external.Headers = map[string]string{"X-Auth-Request-Redirect": "{uri}", "X-Sent-From": "nginx-ingress-controller"}
	return nil
}

func (r *reader) readTemplate(target *string, value string) error {
	template, err := r.template(value)
	if err != nil {
		return err
	}
	return keep(target, template)
}

// tellService sets headers of the request to the authentication service.
func (r *reader) tellService(templates map[string]string) {
	if r.external.Headers == nil {
		return // auth-url has failed
	}
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		if strings.EqualFold(name, "Host") {
			r.external.Host = strings.NewReplacer("{host}", r.place.Host, "{authority}", r.place.Host).Replace(templates[name])
			continue
		}
		maps.DeleteFunc(r.external.Headers, func(other, _ string) bool { return strings.EqualFold(other, name) })
		r.external.Headers[name] = templates[name]
	}
}

func (r *reader) readAuthRedirect(value string) error {
	template, err := r.template(value)
	r.tellService(map[string]string{"X-Auth-Request-Redirect": template})
	return err
}

func (r *reader) readAuthHeaders(value string) error {
	templates, err := r.headersIn(value)
	r.tellService(templates)
	return err
}

func (r *reader) readAuthSnippet(value string) error {
	snippet, err := readSnippet(value, inAuth, r.scope, nil)
	for _, edit := range snippet.proxied {
		r.tellService(edit.Set)
	}
	if snippet.host != "" {
		r.tellService(map[string]string{"Host": snippet.host})
	}
	return err
}

func (r *reader) readAuthCookies(value string) error {
	var always bool
	err := boolean(&always, value)
	if always {
		r.external.Cookies = route.CookiesAlways
	}
	return err
}

// readAuthCacheKey leaves the cache off if it fails, which only costs time.
func (r *reader) readAuthCacheKey(value string) error {
	variables := r.scope
	variables.own = map[string]string{"remote_user": "{header:Authorization}"}
	key, err := variables.template(value)
	if err != nil {
		return err
	}
	r.external.Cache = &route.AuthCache{Key: key}
	return r.readAuthCacheDuration("200 202 401 5m")
}

func (r *reader) readAuthCacheDuration(value string) error {
	lifetimes := map[string]time.Duration{}
	for entry := range strings.SplitSeq(value, ",") {
		words := strings.Fields(entry)
		if len(words) == 0 {
			continue
		}
		var lifetime time.Duration
		if err := duration(&lifetime, words[len(words)-1]); err != nil {
			return err
		}
		if words = words[:len(words)-1]; len(words) == 0 {
			words = []string{"200"}
		}
		for _, status := range words {
			if err := number(new(int), status, 200, 599); err != nil && status != "any" {
				return err
			}
			// Any other answer is a failure, which is never remembered.
			if code, _ := strconv.Atoi(status); lifetime > 0 && (code < 300 || code == 401 || code == 403) {
				lifetimes[status] = lifetime
			}
		}
	}
	if r.external.Cache != nil {
		r.external.Cache.For = lifetimes
	}
	return nil
}

func (r *reader) authority(value string) (data map[string][]byte, err error) {
	if data, err = r.secret(value); err != nil {
		return nil, err
	}
	if _, err := certs.Pool(string(data["ca.crt"])); err != nil {
		return nil, unsupportedf("the Secret %s has no certificate in ca.crt: put the CA there", value)
	}
	return data, nil
}

func (r *reader) readClientCA(value string) error {
	if mode, _ := r.value("auth-tls-verify-client"); mode == "off" {
		return nil
	}
	r.rules.ForHost, r.asksCertificate = true, true
	data, err := r.authority(value)
	r.clientAuth.CA, r.clientAuth.CRL = string(data["ca.crt"]), string(data["ca.crl"])
	return err
}

func (r *reader) readVerifyClient(value string) error {
	r.clientAuth.Optional, r.clientAuth.Unverified = value == "optional" || value == "optional_no_ca", value == "optional_no_ca"
	if err := choice(new(string), value, "on", "off", "optional", "optional_no_ca"); err != nil {
		return ignoredf("%v; a certificate is required", err)
	}
	return nil
}

const certificateField = "ssl-client-cert"

func (r *reader) readPassCertificate(value string) error {
	var pass bool
	err := boolean(&pass, value)
	if pass {
		r.clientAuth.Headers.Certificate = certificateField
	}
	return err
}

func (r *reader) readUpstreamSecret(value string) error {
	data, err := r.authority(value)
	if err != nil {
		return err
	}
	tls := &r.upstreamTLS
	if tls.CA, tls.PEM, tls.Key = string(data["ca.crt"]), string(data["tls.crt"]), string(data["tls.key"]); tls.PEM+tls.Key == "" {
		return nil
	}
	if _, err := certs.Load(route.Certificate{PEM: tls.PEM, Key: tls.Key}); err != nil {
		return fmt.Errorf("the Secret %s has no usable pair in tls.crt and tls.key: %w", value, err)
	}
	return nil
}

func (r *reader) readUpstreamName(value string) error {
	template, err := r.template(value)
	name := strings.NewReplacer("{host}", r.place.Host, "{authority}", r.place.Host).Replace(template)
	if err = cmp.Or(err, (&route.UpstreamTLS{ServerName: name}).Validate()); err != nil {
		return err
	}
	return keep(&r.upstreamTLS.ServerName, name)
}

func (r *reader) readUpstreamProtocols(value string) error {
	switch versions := list(value); {
	case slices.Contains(versions, "TLSv1.2"):
		return nil
	case slices.Contains(versions, "TLSv1.3"):
		return differsf("TLS 1.2 is offered too")
	}
	return unsupportedf("Sluice speaks TLS 1.2 and 1.3 only")
}

// guards adds the blocks that decide who may pass.
func (r *reader) guards() {
	basic, external := r.basic.on, r.external.URL != ""
	if underAny(r.place.Path, r.settings.noAuthPaths) {
		basic, external = false, false
	}
	var exempt route.Networks
	for _, owned := range r.filters() {
		if filter := owned.filter; r.satisfy == "any" && (basic || external) && exempt == nil && len(filter.Allow) > 0 && (owned.listed || len(filter.Deny) == 0) {
			// A denied address stays out even with credentials, which is the safe side of nginx's rule.
			if exempt, filter.Allow = filter.Allow, nil; len(filter.Deny) == 0 {
				continue
			}
		}
		r.add(owned.owner, "ip_filter", guarding, owned.filter)
	}
	if basic && r.basic.htpasswd != "" {
		r.add("auth-secret", "basic_auth", authenticating, &route.BasicAuth{Htpasswd: r.basic.htpasswd, Realm: r.basic.realm, Exempt: exempt})
	}
	if external {
		r.external.Exempt, r.external.RenameHeaders = exempt, r.snippet.fromAuth
		if r.external.Signin == "" {
			r.external.SigninParameter = "rd"
		}
		if cache := r.external.Cache; cache != nil && len(cache.For) == 0 {
			r.external.Cache = nil
		}
		r.add("auth-url", "forward_auth", authenticating, new(r.external))
	} else if len(r.snippet.fromAuth) > 0 {
		r.add("configuration-snippet", "headers", forwarding, &route.Headers{Request: route.HeaderChanges{Remove: slices.Sorted(maps.Keys(r.snippet.fromAuth))}})
	}
	if basic && external && r.satisfy == "any" {
		r.note("satisfy", differsf("a client outside the allowed ranges must pass both basic and external authentication"))
	}
}

type ownedFilter struct {
	owner  string
	filter *route.IPFilter
	// listed is set if it is that of the annotations.
	listed bool
}

// filters lets the rules of a location replace those of its server, as nginx does.
func (r *reader) filters() (filters []ownedFilter) {
	if len(r.allowed)+len(r.denied) > 0 {
		filters = append(filters, ownedFilter{"whitelist-source-range", &route.IPFilter{Allow: r.allowed, Deny: r.denied}, true})
	}
	var rules accessList
	var owner string
	for _, layer := range r.layers() {
		if layer.inherited && (len(filters) > 0 || rules.used) {
			break
		}
		if rules = rules.then(layer.access); layer.access.used {
			owner = cmp.Or(owner, layer.owner)
		}
	}
	if filter := rules.filter(); filter != nil {
		filters = append(filters, ownedFilter{owner, filter, false})
	}
	return filters
}

func underAny(path string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
