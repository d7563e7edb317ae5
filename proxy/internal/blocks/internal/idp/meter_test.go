package idp

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

// allowance holds the bytes that are left.
type allowance struct{ atomic.Int64 }

func (a *allowance) Take(n int64) bool { return a.Load() >= n && a.Add(-n) >= 0 }
func (a *allowance) Give(n int64)      { a.Add(n) }

func TestDocumentsHoldTheBudgetUntilTheirBlockEnds(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		self := "http://" + r.Host
		fmt.Fprintf(w, "%1000s", fmt.Sprintf(`{"keys":[],"issuer":%q,"authorization_endpoint":%[1]q,"token_endpoint":%[1]q,"jwks_uri":%[1]q}`, self))
	}))
	defer server.Close()
	var left allowance
	left.Give(2500)
	client, err := NewClient(nil, nil, &left)
	require.NoError(t, err)
	defer client.CloseIdleConnections()
	var complaint error
	complain := func(err error) { complaint = err }
	verifier, err := NewVerifier(&route.JWT{JWKSURL: server.URL, JWKSRefresh: discoveryInterval}, client, complain)
	require.NoError(t, err)
	keys, discovery := verifier.published, newOpenID(application{&route.OAuth2{Issuer: server.URL}, client}, complain).discovery

	_, err = getJSON(t.Context(), client, server.URL, "")
	require.NoError(t, err)
	assert.EqualValues(t, 2500, left.Load(), "a reply that is not kept")
	keys.update(t.Context())
	keys.update(t.Context())
	discovery.update(t.Context())
	require.NoError(t, complaint)
	assert.EqualValues(t, 500, left.Load())

	keys.update(t.Context())
	assert.ErrorIs(t, complaint, errBudgetSpent)
	assert.NotNil(t, keys.latest.Load())

	ended, end := context.WithCancel(t.Context())
	end()
	keys.follow(ended, discoveryInterval)
	discovery.follow(ended, discoveryInterval)
	keys.update(t.Context()) // for a request that comes late
	assert.EqualValues(t, 2500, left.Load())
}

func TestAGuardedClientUsesNoProxy(t *testing.T) {
	client, err := NewClient(nil, func(string, string, syscall.RawConn) error { return nil }, new(allowance))
	require.NoError(t, err)
	assert.Nil(t, client.Transport.(boundedTransport).Proxy)
}
