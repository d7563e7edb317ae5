package idp

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/route"
)

func TestDiscoveryRefusesEndpointsThatAreBrokenOrLeaveHTTPS(t *testing.T) {
	discover := func(name, value string) error {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			self := "https://" + r.Host
			document := map[string]string{"issuer": self, "authorization_endpoint": self, "token_endpoint": self, "jwks_uri": self}
			document[name] = value
			assert.NoError(t, json.NewEncoder(w).Encode(document))
		}))
		defer server.Close()
		_, err := newOpenID(application{&route.OAuth2{Issuer: server.URL}, &Client{Client: server.Client()}}, nil).discovery.fetch(t.Context())
		return err
	}
	assert.NoError(t, discover("userinfo_endpoint", ""))
	assert.ErrorContains(t, discover("jwks_uri", ""), "valid jwks_uri")
	assert.ErrorContains(t, discover("authorization_endpoint", "https://id.test/\r\nX: y"), "valid authorization_endpoint")
	for _, name := range []string{"authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"} {
		assert.ErrorContains(t, discover(name, "http://id.test/"), name+" must use HTTPS")
	}
}
