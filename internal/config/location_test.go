package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/route"
)

func TestSteeringValuesAndCredentialsForErrorPagesAreRedacted(t *testing.T) {
	const text = `location "/" {
  group "a" {
    weight = 1
    steer { headers = { X-Canary = %q } }
    upstream "a:1" {}
  }
  error_pages {
    statuses = [404]
    headers  = { X-Token = %[1]q, X-Service = "shop" }
    upstream "b:1" {}
  }
}`
	assert.Equal(t, fmt.Sprintf(text, redacted), Redact(fmt.Sprintf(text, "hidden")))
}

func TestAllowHTTPIsRefusedWhereItCouldOpenAGuardedHost(t *testing.T) {
	chain, _ := newPair(t, tomorrow(), "ca.test")
	_, err := ParseHost("a.test", fmt.Sprintf("self_signed = true\nclient_auth { ca = %q }\nlocation \"/\" {\nallow_http = true\nrespond {}\n}", chain), Untrusted{Source: route.Store})
	assert.ErrorContains(t, err, "past the host's client_auth")
	_, _, err = ParseLocation("a.test", route.Path{Text: "/"}, "allow_http = true", Untrusted{Source: route.Kubernetes})
	assert.ErrorContains(t, err, "allow_http cannot be written here")
}
