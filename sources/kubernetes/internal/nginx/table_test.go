package nginx

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestTheTableIsSound(t *testing.T) {
	assert.Len(t, rowsByName(), len(table), "each name has one row")
	unsupported := 0
	for i, r := range table {
		if r.needs != "" {
			assert.True(t, slices.ContainsFunc(table[:i], func(other row) bool { return other.name == r.needs }), "%s comes after what it needs", r.name)
		}
		assert.True(t, r.verdict == Same || r.note != "", "%s says why it is not the same", r.name)
		assert.True(t, r.verdict != Same || r.read != nil, "%s is read", r.name)
		if r.verdict == Unsupported {
			unsupported++
		}
	}
	assert.GreaterOrEqual(t, len(table), 130)
	assert.LessOrEqual(t, unsupported, 130-105)
	for _, name := range slices.Concat(defaultKeys, globalAuthKeys) {
		assert.NotNil(t, rowOf(name), name)
	}
}

func TestEachSupportedAnnotationHasAFixture(t *testing.T) {
	files, err := filepath.Glob("../translate/testdata/nginx-*.yaml")
	require.NoError(t, err)
	var fixtures strings.Builder
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		fixtures.Write(text)
	}
	for _, r := range table {
		assert.True(t, r.verdict == Unsupported || strings.Contains(fixtures.String(), Prefix+r.name+":"), r.name)
	}
}

func prefixed(pairs ...string) map[string]string {
	annotations := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		annotations[Prefix+pair[0]] = pair[1]
	}
	return annotations
}

func readAtRoot(settings map[string]string, pairs ...string) *Rules {
	at := Place{Namespace: "shop", Ingress: "web", Host: "example.com", Path: "/", Service: "web", Port: "80"}
	return Read(prefixed(pairs...), at, ReadSettings(settings, nil, false, unseen{}), unseen{})
}

func TestEachValueGetsItsVerdict(t *testing.T) {
	const quiet, warns, closes = "", "warns", "closes"
	for _, c := range []struct {
		pairs   []string // the first is judged
		verdict Verdict
		follows string
	}{
		{[]string{"proxy-body-size", "8M"}, Same, quiet},
		{[]string{"proxy-body-size", "0"}, Differs, quiet},
		{[]string{"proxy-body-size", "1.5g"}, NoEffect, warns},
		{[]string{"proxy-body-size", " "}, NoEffect, quiet},
		{[]string{"proxy-read-timeout", "50s"}, NoEffect, warns},
		{[]string{"proxy-buffer-size", "16k"}, NoEffect, quiet},
		{[]string{"load-balance", "ewma"}, Differs, quiet},
		{[]string{"ssl-ciphers", "ALL"}, Unsupported, warns},
		{[]string{"no-such-thing", "x"}, NoEffect, warns},
		{[]string{"cors-max-age", "5"}, NoEffect, warns},
		{[]string{"cors-max-age", "5", "enable-cors", "false"}, NoEffect, quiet},
		{[]string{"enable-modsecurity", "false"}, NoEffect, quiet},
		{[]string{"enable-modsecurity", "true"}, Unsupported, closes},
		{[]string{"enable-modsecurity", "yes"}, Unsupported, closes},
		{[]string{"modsecurity-snippet", "SecRuleEngine On"}, Unsupported, closes},
		{[]string{"modsecurity-snippet", "SecRuleEngine Off\n"}, NoEffect, quiet},
		{[]string{"whitelist-source-range", "10.0.0.0/8,office"}, Unsupported, closes},
		{[]string{"whitelist-source-range", ","}, Unsupported, closes},
		{[]string{"whitelist-source-range", "10.0.0.0/8", "canary", "true"}, NoEffect, warns},
		{[]string{"canary", "yes"}, Unsupported, closes},
		{[]string{"satisfy", "Any"}, NoEffect, warns},
		{[]string{"auth-type", "basic"}, Unsupported, closes},
		{[]string{"auth-secret", "bank/users", "auth-type", "basic"}, Unsupported, closes},
		{[]string{"auth-url", "auth.example.com"}, Unsupported, closes},
		{[]string{"auth-url", "http://$http_x_server/auth"}, Unsupported, closes},
		{[]string{"auth-url", "http://169.254.169.254/"}, Unsupported, closes},
		{[]string{"rewrite-target", "/a b"}, Unsupported, closes},
		{[]string{"backend-protocol", "fcgi"}, Unsupported, closes},
		{[]string{"backend-protocol", "HTTP2"}, NoEffect, warns},
		{[]string{"mirror-target", "http://127.0.0.1/"}, Unsupported, warns},
	} {
		t.Run(strings.Join(c.pairs, " "), func(t *testing.T) {
			rules := readAtRoot(nil, c.pairs...)
			require.Len(t, rules.Findings, len(c.pairs)/2)
			f := rules.Findings[slices.IndexFunc(rules.Findings, func(f Finding) bool { return f.Key == Prefix+c.pairs[0] })]
			assert.Equal(t, Finding{f.Key, c.verdict, f.Note, c.follows == closes, c.follows == warns}, f)
			assert.Equal(t, c.follows == closes, len(rules.Faults) > 0)
		})
	}
}

// No spelling of an access rule may leave a route both open and without that rule.
func TestNoAccessRuleIsDropped(t *testing.T) {
	for _, r := range table {
		if r.stake != access || r.needs != "" {
			continue
		}
		for _, value := range []string{"nonsense ;{", "true", "\x00"} {
			assert.NotEmpty(t, readAtRoot(nil, r.name, value+" (").Faults, "%s: %q", r.name, value)
			restricting, _ := Unread(prefixed(r.name, value+" ("))
			assert.Equal(t, []string{Prefix + r.name}, restricting)
		}
	}
}

func TestTheConfigMapClosesWhatInheritsItsBrokenRule(t *testing.T) {
	broken := map[string]string{"whitelist-source-range": "10.0.0.0/99", "enable-modsecurity": "true"}
	assert.Len(t, readAtRoot(broken).Faults, 2)
	assert.Empty(t, readAtRoot(broken, "whitelist-source-range", "10.0.0.0/8", "enable-modsecurity", "false").Faults)

	for key, value := range map[string]string{"block-cidrs": "office", "http-snippet": "access_by_lua_file x;", "global-auth-url": "nowhere", "plugins": "waf"} {
		settings := ReadSettings(map[string]string{key: value}, nil, false, unseen{})
		assert.True(t, settings.Findings[0].Closes, key)
		assert.NotEmpty(t, readAtRoot(map[string]string{key: value}).Faults, key)
	}
}

func TestAnInvalidValueLeavesTheConfigMapsDefault(t *testing.T) {
	rules := readAtRoot(map[string]string{"proxy-read-timeout": "120"}, "proxy-read-timeout", "50s")
	assert.Equal(t, "2m0s", rules.Location.Timeouts.Response.String())
}

func TestAnIngressChangesNothingOfGlobalAuthentication(t *testing.T) {
	global := map[string]string{"global-auth-url": "http://auth.example.com/", "global-auth-response-headers": "X-User"}
	rules := readAtRoot(global, "auth-response-headers", "X-Email", "auth-cache-key", "all", "auth-cache-duration", "200 1h")
	assert.Equal(t, readAtRoot(global).Location, rules.Location)
	require.Len(t, rules.Findings, 3)
	for _, f := range rules.Findings {
		assert.True(t, f.Warns, f.Key)
	}
}

func TestPassthroughDoesNotEvadeGlobalAuthentication(t *testing.T) {
	global := map[string]string{"global-auth-url": "http://auth.example.com/"}
	assert.Len(t, readAtRoot(global, "ssl-passthrough", "true").Faults, 1)
	assert.Empty(t, readAtRoot(global, "ssl-passthrough", "true", "enable-global-auth", "false").Faults)
}

func TestAnUnreadCanaryIsNotServedWithoutItsMainIngressesRules(t *testing.T) {
	restricting, _ := Unread(prefixed("canary", "true"))
	assert.Equal(t, []string{Prefix + "canary"}, restricting)
	restricting, _ = Unread(prefixed("canary", "false"))
	assert.Empty(t, restricting)
}

// headerMap is a cluster in which every ConfigMap has one header.
type headerMap struct{ unseen }

func (headerMap) ConfigMap(_, _ string) (map[string]string, error) {
	return map[string]string{"X-Service": "$service_name.$namespace"}, nil
}

func TestTheConfigMapsVariablesAreThoseOfEachLocation(t *testing.T) {
	settings := ReadSettings(map[string]string{"proxy-set-headers": "ingress/sent", "location-snippet": "proxy_set_header X-Ingress $ingress_name;"}, nil, false, headerMap{})
	rules := Read(nil, Place{Namespace: "shop", Ingress: "front", Path: "/", Service: "cart"}, settings, unseen{})
	require.Empty(t, rules.Faults)
	sent := map[string]string{}
	for _, block := range rules.Location.Blocks {
		if headers, ok := block.Settings.(*route.Headers); ok {
			maps.Copy(sent, headers.Request.Set)
		}
	}
	assert.Subset(t, sent, map[string]string{"X-Service": "cart.shop", "X-Ingress": "front"})
}
