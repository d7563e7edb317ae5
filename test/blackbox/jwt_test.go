package blackbox

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const jwtSecret = "0123456789abcdef0123456789abcdef"

func newJWTKey(t *testing.T, id string) jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return jose.JSONWebKey{Key: key, KeyID: id, Algorithm: "ES256"}
}

func jwtSharedKey(secret string) jose.JSONWebKey {
	return jose.JSONWebKey{Key: []byte(secret), Algorithm: "HS256"}
}

// jwtBearer returns the field for a token with those members in its claims.
func jwtBearer(t *testing.T, key jose.JSONWebKey, members ...string) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	require.NoError(t, err)
	signed, err := signer.Sign([]byte("{" + strings.Join(members, ",") + "}"))
	require.NoError(t, err)
	token, err := signed.CompactSerialize()
	require.NoError(t, err)
	return "Authorization: Bearer " + token
}

func jwtTime(claim string, fromNow time.Duration) string {
	return fmt.Sprintf("%q:%d", claim, time.Now().Add(fromNow).Unix())
}

func jwtKeySet(t *testing.T, keys ...jose.JSONWebKey) string {
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, key := range keys {
		set.Keys = append(set.Keys, key.Public())
	}
	text, err := json.Marshal(set)
	require.NoError(t, err)
	return string(text)
}

func TestJWTChecksTheClaims(t *testing.T) {
	t.Parallel()
	block := harness.Block("jwt", harness.Set("secret", jwtSecret), `algorithms = ["HS256"]`, `issuer = "id"`, `audience = "api"`,
		`claim_headers = { "X-User" = "sub", "X-Roles" = "realm.roles", "X-Number" = "https://id.test/n", "X-Absent" = "absent" }`)
	authPairs(block).Run(t, func(t *testing.T, p *harness.Pair) {
		key, iss, aud, exp := jwtSharedKey(jwtSecret), `"iss":"id"`, `"aud":["other","api"]`, jwtTime("exp", time.Hour)
		valid := jwtBearer(t, key, iss, aud, exp, `"sub":"ü\r\nX-Admin: 1 "`, `"realm":{"roles":["a","b,admin"]}`, `"https://id.test/n":9007199254740993`)
		got, _ := p.Exchange(wire.Message{Fields: wire.Fields{valid}}, ok(""))
		assert.Equal(t, "ü%0D%0AX-Admin: 1%20", got.Fields.Get("X-User"))
		assert.Equal(t, "a,b%2Cadmin", got.Fields.Get("X-Roles"))
		assert.Equal(t, "9007199254740993", got.Fields.Get("X-Number"))
		assert.False(t, got.Fields.Has("X-Absent"))
		assert.Equal(t, valid, "Authorization: "+got.Fields.Get("Authorization"))

		withinLeeway := jwtBearer(t, key, iss, aud, jwtTime("exp", -time.Second), jwtTime("nbf", 10*time.Second))
		assertIdentityIsNotForged(t, p, withinLeeway, "X-User", "X-Absent")

		encode := base64.RawURLEncoding.EncodeToString
		unsigned := "Authorization: Bearer " + encode([]byte(`{"alg":"none"}`)) + "." + strings.Split(valid, ".")[1] + "."
		for field, reason := range map[string]string{
			"Authorization: Bearer a.b": "malformed",
			unsigned:                    "algorithm",
			jwtBearer(t, newJWTKey(t, ""), iss, aud, exp):               "algorithm",
			jwtBearer(t, jwtSharedKey(jwtSecret+"x"), iss, aud, exp):    "known key",
			jwtBearer(t, key, iss, aud):                                 "no expiry",
			jwtBearer(t, key, iss, aud, `"exp":null`):                   "no expiry",
			jwtBearer(t, key, iss, aud, jwtTime("EXP", time.Hour)):      "no expiry",
			jwtBearer(t, key, iss, aud, jwtTime("exp", -time.Minute)):   "expired",
			jwtBearer(t, key, iss, aud, exp, jwtTime("nbf", time.Hour)): "not valid yet",
			jwtBearer(t, key, aud, exp):                                 "issuer",
			jwtBearer(t, key, `"iss":"id2"`, aud, exp):                  "issuer",
			jwtBearer(t, key, iss, exp):                                 "audience",
			jwtBearer(t, key, iss, `"aud":"api2"`, exp):                 "audience",
			jwtBearer(t, key, iss, aud, exp, `"sub":"a"`, `"sub":"b"`):  "malformed",
		} {
			reply := p.Client.Get("/", field)
			assertOwnReply(t, http.StatusUnauthorized, reply)
			assert.Regexp(t, `^Bearer realm="Restricted", error="invalid_token", error_description=".*`+reason+`.*"$`, reply.Fields.Get("WWW-Authenticate"))
		}
		reply := p.Client.Get("/")
		assertOwnReply(t, http.StatusUnauthorized, reply)
		assert.Equal(t, `Bearer realm="Restricted"`, reply.Fields.Get("WWW-Authenticate"))
		reply = p.Client.Get("/", valid, unsigned)
		assertOwnReply(t, http.StatusBadRequest, reply)
		assert.Contains(t, reply.Fields.Get("WWW-Authenticate"), `error="invalid_request"`)
	})
}

func TestJWTTakesKeysAsPEMAndAsJSON(t *testing.T) {
	t.Parallel()
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	edPublic, edKey, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	edDER, err := x509.MarshalPKIXPublicKey(edPublic)
	require.NoError(t, err)
	keys := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&rsaKey.PublicKey)})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: edDER}))
	ecKey := newJWTKey(t, "ec")

	s := harness.New(t)
	s.WriteFile("keys.pem", "\ufeff"+strings.ReplaceAll(keys, "\n", "\r\n  "))
	s.Start(
		harness.Site("pem.test", harness.Respond(""), harness.Block("jwt", `keys = "keys.pem"`, `algorithms = ["RS256", "EdDSA"]`)),
		harness.Site("json.test", harness.Respond(""), harness.Block("jwt", harness.Set("keys", jwtKeySet(t, ecKey)), `algorithms = ["ES256"]`)),
	)
	exp, rs256 := jwtTime("exp", time.Hour), jose.JSONWebKey{Key: rsaKey, Algorithm: "RS256", KeyID: "any"}
	assert.Equal(t, http.StatusOK, s.Get("pem.test/", jwtBearer(t, rs256, exp)).Status)
	assert.Equal(t, http.StatusOK, s.Get("pem.test/", jwtBearer(t, jose.JSONWebKey{Key: edKey, Algorithm: "EdDSA"}, exp)).Status)
	assert.Equal(t, http.StatusOK, s.Get("json.test/", jwtBearer(t, ecKey, exp)).Status)

	assert.Contains(t, s.Get("pem.test/", jwtBearer(t, jose.JSONWebKey{Key: rsaKey, Algorithm: "PS256"}, exp)).Body, "algorithm")
	assert.Contains(t, s.Get("pem.test/", jwtBearer(t, jwtSharedKey(keys), exp)).Body, "algorithm", "a public key is no secret")
	assert.Contains(t, s.Get("pem.test/", jwtBearer(t, rs256, exp, `"aud":"another"`)).Body, "audience")
}

// jwksServer publishes a text, or answers 500 while that is empty.
type jwksServer struct {
	text    atomic.Value
	fetches atomic.Int64
}

func (j *jwksServer) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	text := j.text.Load().(string)
	if j.fetches.Add(1); text == "" {
		w.WriteHeader(http.StatusInternalServerError)
	}
	fmt.Fprint(w, text)
}

func startWithJWKS(t *testing.T, text string, lines ...string) (_ *harness.Sluice, _ *jwksServer, status func(jose.JSONWebKey) int) {
	server := new(jwksServer)
	server.text.Store(text)
	endpoint := harness.Serve(t, wire.HTTP1TLS, server)
	s := harness.Start(t, harness.Site("api.test", harness.Respond(""), harness.Block("jwt", append(lines,
		harness.Set("jwks_url", "https://"+endpoint.Address+"/keys"), harness.Block("tls", harness.Set("ca", endpoint.CA.PEM)),
		`algorithms = ["ES256"]`, `issuer = "id"`, `audience = "api"`)...)))
	return s, server, func(key jose.JSONWebKey) int {
		return s.Get("api.test/", jwtBearer(t, key, `"iss":"id"`, `"aud":"api"`, jwtTime("exp", time.Hour))).Status
	}
}

func TestJWTFetchesANewKeyAtOnceButNotForEveryToken(t *testing.T) {
	t.Parallel()
	old, next := newJWTKey(t, "old"), newJWTKey(t, "next")
	_, server, status := startWithJWKS(t, strings.Replace(jwtKeySet(t, old), "[", `[{"kty":"unheard of"},`, 1))
	assert.Equal(t, http.StatusOK, status(old))

	server.text.Store(jwtKeySet(t, next))
	assert.Equal(t, http.StatusOK, status(next))
	for range 30 {
		assert.Equal(t, http.StatusUnauthorized, status(old))
	}
	assert.Less(t, server.fetches.Load(), int64(10))
}

func TestJWTKeepsItsKeysThroughAnOutageAndDropsRemovedOnes(t *testing.T) {
	t.Parallel()
	key := newJWTKey(t, "key")
	s, server, status := startWithJWKS(t, "", `jwks_refresh = "1s"`)
	assert.Equal(t, http.StatusServiceUnavailable, status(key))
	s.AwaitLog("keys not fetched", "answered 500")

	server.text.Store(jwtKeySet(t, key))
	assert.Equal(t, http.StatusOK, status(key))

	for text, complaint := range map[string]string{"{}": "not a JSON key set", jwtKeySet(t) + strings.Repeat(" ", 1<<20): "1 MiB"} {
		server.text.Store(text)
		s.AwaitLog("keys not fetched", complaint)
		assert.Equal(t, http.StatusOK, status(key))
	}
	server.text.Store(jwtKeySet(t))
	harness.Await(t, "the removed key stops working", func() bool { return status(key) == http.StatusUnauthorized })
}

func TestJWTCanKeepTheTokenFromTheUpstream(t *testing.T) {
	t.Parallel()
	block := harness.Block("jwt", harness.Set("secret", jwtSecret), `algorithms = ["HS256"]`, "keep_authorization = false", `leeway = "5m"`)
	harness.Pairs{Upstreams: []wire.Protocol{wire.HTTP1}, Location: block}.Run(t, func(t *testing.T, p *harness.Pair) {
		got, _ := p.Exchange(wire.Message{Fields: wire.Fields{jwtBearer(t, jwtSharedKey(jwtSecret), jwtTime("exp", -time.Minute))}}, ok(""))
		assert.False(t, got.Fields.Has("Authorization"))
	})
}
