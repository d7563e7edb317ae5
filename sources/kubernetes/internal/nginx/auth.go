package nginx

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/route"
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
