package certs_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

type identity struct {
	certificate *x509.Certificate
	signer      crypto.Signer
	pem, key    string
}

func encode(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

// issue makes a certificate that can also sign. Without an issuer it is a root; without a key it gets an ECDSA one.
func issue(t *testing.T, name string, issuer *identity, key crypto.Signer) *identity {
	t.Helper()
	if key == nil {
		var err error
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &identity{certificate: template, signer: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.signer)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return &identity{certificate, key, encode("CERTIFICATE", der), encode("PRIVATE KEY", pkcs8)}
}

func TestLoadsPEMAsToolsWriteIt(t *testing.T) {
	root := issue(t, "root", nil, nil)
	middle := issue(t, "middle", root, nil)
	leaf := issue(t, "example.com", middle, nil)
	chain := leaf.pem + middle.pem + root.pem
	sec1, err := x509.MarshalECPrivateKey(leaf.signer.(*ecdsa.PrivateKey))
	require.NoError(t, err)
	replace := strings.ReplaceAll

	for name, c := range map[string]route.Certificate{
		"clean":                   {PEM: chain, Key: leaf.key},
		"CRLF":                    {PEM: replace(chain, "\n", "\r\n"), Key: replace(leaf.key, "\n", "\r\n")},
		"a BOM on each part":      {PEM: replace(chain, "-----BEGIN", "\ufeff-----BEGIN"), Key: "\ufeff" + leaf.key},
		"text between blocks":     {PEM: replace(chain, "-----BEGIN", "Bag Attributes\n  id: 1\n-----BEGIN") + "done\n", Key: leaf.key},
		"indented":                {PEM: replace(chain, "\n", "\n    "), Key: replace(leaf.key, "\n", " \n\t")},
		"joined without newlines": {PEM: replace(chain, "END CERTIFICATE-----\n", "END CERTIFICATE-----"), Key: leaf.key},
		"SEC 1 with parameters":   {PEM: chain, Key: encode("EC PARAMETERS", []byte{6, 1, 1}) + encode("EC PRIVATE KEY", sec1)},
		"one file named twice":    {PEM: leaf.key + chain, Key: leaf.key + chain},
		"one file named once":     {PEM: chain + leaf.key},
		"reversed":                {PEM: root.pem + middle.pem + leaf.pem, Key: leaf.key},
		"shuffled and repeated":   {PEM: leaf.pem + root.pem + leaf.pem + middle.pem, Key: leaf.key},
	} {
		t.Run(name, func(t *testing.T) {
			pair, err := certs.Load(c)
			require.NoError(t, err)
			assert.Equal(t, [][]byte{leaf.certificate.Raw, middle.certificate.Raw, root.certificate.Raw}, pair.Certificate)
			assert.True(t, leaf.certificate.Equal(pair.Leaf))
			assert.True(t, leaf.signer.(*ecdsa.PrivateKey).Equal(pair.PrivateKey))
		})
	}
}

func TestLoadsRSAAndEd25519Keys(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	withRSA, withEd := issue(t, "rsa", nil, rsaKey), issue(t, "ed", nil, edKey)
	for _, c := range []route.Certificate{
		{PEM: withRSA.pem, Key: withRSA.key},
		{PEM: withRSA.pem, Key: encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey))},
		{PEM: withEd.pem, Key: withEd.key},
	} {
		_, err := certs.Load(c)
		assert.NoError(t, err)
	}
}

func TestNamesWhatIsWrong(t *testing.T) {
	root := issue(t, "root", nil, nil)
	leaf := issue(t, "example.com", root, nil)
	legacy := strings.Replace(encode("RSA PRIVATE KEY", []byte("x")), "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1)
	for want, c := range map[string]route.Certificate{
		"key is encrypted":                {PEM: leaf.pem, Key: encode("ENCRYPTED PRIVATE KEY", []byte("x"))},
		"key is encrypted: remove":        {PEM: leaf.pem, Key: legacy},
		"pem is binary (DER":              {PEM: string(leaf.certificate.Raw), Key: leaf.key},
		"pem is UTF-16":                   {PEM: "\xff\xfe-\x00", Key: leaf.key},
		"pem is not PEM":                  {},
		"key does not match":              {PEM: leaf.pem, Key: root.key},
		`pem holds a "PRIVATE KEY"`:       {PEM: leaf.key, Key: leaf.pem},
		`key holds a "CERTIFICATE"`:       {PEM: leaf.pem, Key: leaf.pem},
		`"OPENSSH PRIVATE KEY" block`:     {PEM: leaf.pem, Key: encode("OPENSSH PRIVATE KEY", []byte("x"))},
		"(number 2) that cannot be read":  {PEM: leaf.pem + encode("CERTIFICATE", []byte("x")), Key: leaf.key},
		"cut short or damaged":            {PEM: leaf.pem + root.pem[100:], Key: leaf.key},
		"pem holds more than 1000 PEM bl": {PEM: strings.Repeat(leaf.pem, 1001), Key: leaf.key},
	} {
		_, err := certs.Load(c)
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(*route.SettingError))
	}
}

func TestRefusesAChainCutWithinAnyBlock(t *testing.T) {
	root := issue(t, "root", nil, nil)
	leaf := issue(t, "example.com", root, nil)
	for cut := 1; cut < len(root.pem)-1; cut++ {
		_, err := certs.Load(route.Certificate{PEM: leaf.pem + root.pem[:cut], Key: leaf.key})
		require.ErrorContains(t, err, "cut short", "after %d bytes", cut)
	}
}

func TestSelfSignedCoversItsNames(t *testing.T) {
	pair, err := certs.NewLazy("Example.com", "*.example.org", "bücher.example", "::1", "127.0.0.1", "*").Get()
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	for _, name := range []string{"example.com", "a.example.org", "xn--bcher-kva.example", "::1", "127.0.0.1"} {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots})
		assert.NoError(t, err)
	}
	assert.Error(t, pair.Leaf.VerifyHostname("localhost"))
	assert.Equal(t, elliptic.P256(), pair.PrivateKey.(*ecdsa.PrivateKey).Curve)

	for _, names := range [][]string{nil, {"*"}} {
		fallback, err := certs.NewLazy(names...).Get()
		require.NoError(t, err)
		assert.Equal(t, []string{"sluice.invalid"}, fallback.Leaf.DNSNames)
	}
	_, err = certs.NewLazy("no name").Get()
	assert.ErrorContains(t, err, "not a host name")
}

// handshake connects to a server that asks for a client certificate, and returns the one that it got.
func handshake(t *testing.T, server *identity, settings route.UpstreamTLS) ([]*x509.Certificate, error) {
	t.Helper()
	pair, err := certs.Load(route.Certificate{PEM: server.pem, Key: server.key})
	require.NoError(t, err)
	config, err := certs.ClientConfig(settings)
	require.NoError(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{*pair}, ClientAuth: tls.RequestClientCert})
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	accepted, err := listener.Accept()
	require.NoError(t, err)
	defer accepted.Close()

	result := make(chan error, 1)
	go func() { result <- tls.Client(client, config).Handshake() }()
	state := accepted.(*tls.Conn)
	if err := state.Handshake(); err != nil {
		return nil, <-result
	}
	return state.ConnectionState().PeerCertificates, <-result
}

func TestClientConfigVerifiesAndPresents(t *testing.T) {
	root, stranger := issue(t, "root", nil, nil), issue(t, "stranger", nil, nil)
	server, client := issue(t, "app.internal", root, nil), issue(t, "client", root, nil)

	presented, err := handshake(t, server, route.UpstreamTLS{CA: stranger.pem + root.pem, ServerName: "app.internal", PEM: client.pem, Key: client.key})
	require.NoError(t, err)
	require.Len(t, presented, 1)
	assert.Equal(t, "client", presented[0].Subject.CommonName)

	_, err = handshake(t, server, route.UpstreamTLS{CA: root.pem, ServerName: "other.internal"})
	assert.ErrorAs(t, err, new(x509.HostnameError))
	_, err = handshake(t, server, route.UpstreamTLS{CA: stranger.pem, ServerName: "app.internal"})
	assert.ErrorAs(t, err, new(x509.UnknownAuthorityError))
	_, err = handshake(t, server, route.UpstreamTLS{InsecureSkipVerify: true})
	assert.NoError(t, err)

	_, err = certs.ClientConfig(route.UpstreamTLS{CA: root.pem[:200]})
	assert.ErrorContains(t, err, "ca holds a PEM block that is cut short")
}

func TestPeekingAgreesWithTheCertificateThatIsMadeLater(t *testing.T) {
	lazy := certs.NewLazy("a.test")
	before := lazy.Peek()
	assert.Nil(t, before.SerialNumber)

	pair, err := lazy.Get()
	require.NoError(t, err)
	assert.Same(t, pair.Leaf, lazy.Peek())
	assert.Equal(t, pair.Leaf.Issuer.String(), before.Issuer.String())
	assert.Equal(t, []time.Time{pair.Leaf.NotBefore, pair.Leaf.NotAfter}, []time.Time{before.NotBefore, before.NotAfter})
}
