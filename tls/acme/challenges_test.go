package acme

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/acme"

	"github.com/sluice/sluice/internal/config"
)

const token = "0123456789abcdefghij-_"

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func TestAnyReplicaAnswersAChallengeUntilItIsWithdrawn(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		holder, _ := r.start()
		other, _ := r.start() // it has yet to learn of the host
		client := &acme.Client{Key: newKey(t)}
		withdrawHTTP, err := holder.challenges.offer(t.Context(), client, &acme.Challenge{Type: http01, Token: token}, "a.test")
		require.NoError(t, err)
		withdrawTLS, err := holder.challenges.offer(t.Context(), client, &acme.Challenge{Type: tlsALPN01, Token: token}, "a.test")
		require.NoError(t, err)

		want, err := client.HTTP01ChallengeResponse(token)
		require.NoError(t, err)
		answer, ok := other.HTTPChallenge(t.Context(), token)
		assert.True(t, ok)
		assert.Equal(t, want, string(answer))
		assert.Equal(t, []string{"a.test"}, other.TLSChallenge(t.Context(), "a.test").Leaf.DNSNames)

		reads := r.store.lists.Load()
		for _, malformed := range []string{"", "short", "x/" + token, strings.Repeat("a", maxToken+1)} {
			_, ok := other.HTTPChallenge(t.Context(), malformed)
			assert.False(t, ok, malformed)
		}
		assert.Equal(t, reads, r.store.lists.Load(), "a malformed token costs no read")
		assert.Nil(t, other.TLSChallenge(t.Context(), "b.test"))

		withdrawHTTP()
		withdrawTLS()
		_, ok = other.HTTPChallenge(t.Context(), token)
		assert.False(t, ok)
		assert.Nil(t, other.TLSChallenge(t.Context(), "a.test"))
	})
}

func TestManyLookupsShareFewReadsAndCrowdOutNoAnswer(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		m, _ := r.start("a.test")
		var strangers sync.WaitGroup
		for i := range 1000 {
			strangers.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				_, ok := m.HTTPChallenge(t.Context(), rand.Text())
				assert.False(t, ok)
			})
		}
		time.Sleep(500 * time.Millisecond)
		_, err := m.challenges.offer(t.Context(), &acme.Client{Key: newKey(t)}, &acme.Challenge{Type: http01, Token: token}, "a.test")
		require.NoError(t, err)
		_, ok := m.HTTPChallenge(t.Context(), token)
		assert.True(t, ok)
		strangers.Wait()
		assert.EqualValues(t, 1+time.Second/readEvery, r.store.lists.Load())
	})
}

// Pebble has no rate limits, so a server of the test's own stands for a CA that has.
func TestTheClientLeavesRetryAfterToTheQueue(t *testing.T) {
	var orders atomic.Int64
	ca := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Replay-Nonce", rand.Text())
		switch r.URL.Path {
		case "/dir":
			_, _ = io.WriteString(w, strings.ReplaceAll(`{"newNonce": "@/nonce", "newAccount": "@/account", "newOrder": "@/order"}`, "@", "http://"+r.Host))
		case "/account":
			w.Header().Set("Location", "http://"+r.Host+"/account/1")
			_, _ = io.WriteString(w, `{"status": "valid"}`)
		case "/order":
			orders.Add(1)
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = io.WriteString(w, `{"type": "urn:ietf:params:acme:error:rateLimited", "detail": "too many new orders"}`)
		}
	}))
	defer ca.Close()
	c, err := newClient(config.LetsEncrypt{Directory: ca.URL + "/dir"}, nil)
	require.NoError(t, err)
	defer c.hangUp()
	require.NoError(t, c.signIn(t.Context(), newKey(t)))
	_, err = c.order(t.Context(), "a.test")
	wait, forAll := retryAfter(&outcome{name: "a.test", err: err})
	assert.Equal(t, 2*time.Minute, wait)
	assert.True(t, forAll)
	assert.EqualValues(t, 1, orders.Load())
}
