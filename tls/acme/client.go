package acme

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/tls/certs"
)

const (
	requestTimeout = 30 * time.Second
	// validationTimeout leaves time for the other challenge within [orderTimeout].
	validationTimeout = time.Minute
	maxCommonName     = 64 // RFC 5280 appendix A.1
)

// client is the [authority] that speaks ACME.
type client struct {
	directory  string
	http       *http.Client
	account    acme.Account
	challenges *challenges
	// types holds the challenge types, the one that last worked first.
	types []string
	acme  *acme.Client
}

func newClient(cfg config.LetsEncrypt, challenges *challenges) (*client, error) {
	if cfg.Directory == "" {
		return nil, errors.New("lets_encrypt: directory is empty")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
	if cfg.CA != "" {
		roots, err := certs.Pool(cfg.CA)
		if err != nil {
			return nil, fmt.Errorf("lets_encrypt: ca_file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	c := &client{
		directory:  cfg.Directory,
		http:       &http.Client{Transport: transport, Timeout: requestTimeout},
		challenges: challenges,
		types:      []string{http01, tlsALPN01},
	}
	if cfg.Email != "" {
		c.account.Contact = []string{"mailto:" + cfg.Email}
	}
	if cfg.EABKeyID != "" {
		key, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(cfg.EABKey, "="))
		if err != nil {
			return nil, errors.New("lets_encrypt: eab_key is not base64url: copy it as the CA shows it")
		}
		c.account.ExternalAccountBinding = &acme.ExternalAccountBinding{KID: cfg.EABKeyID, Key: key}
	}
	return c, nil
}

// retryBriefly repeats a request for a stale nonce or a passing fault. Any longer wait is the queue's to keep.
func retryBriefly(n int, _ *http.Request, response *http.Response) time.Duration {
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest && n <= 10: // the only such error that is repeated is badNonce
		return 10 * time.Millisecond
	case status >= http.StatusInternalServerError && n <= 2 && response.Header.Get("Retry-After") == "":
		return time.Second
	}
	return 0
}

func (c *client) signIn(ctx context.Context, key crypto.Signer) error {
	c.acme = &acme.Client{Key: key, DirectoryURL: c.directory, HTTPClient: c.http, UserAgent: "sluice", RetryBackoff: retryBriefly}
	// Looking comes first, because some CAs take an external binding only once.
	found, err := c.acme.GetReg(ctx, "")
	if errors.Is(err, acme.ErrNoAccount) {
		_, err = c.acme.Register(ctx, &c.account, autocert.AcceptTOS)
		return err
	} else if err != nil {
		return err
	}
	c.acme.KID = acme.KeyID(found.URI)
	if len(c.account.Contact) > 0 && !slices.Equal(found.Contact, c.account.Contact) {
		_, err = c.acme.UpdateReg(ctx, &c.account)
	}
	return err
}

func (c *client) hangUp() { c.http.CloseIdleConnections() }

// challengeError is a challenge that was not met, where another type may be.
type challengeError struct{ error }

func (c *client) order(ctx context.Context, name string) (string, error) {
	var reasons []string
	for i, kind := range c.types {
		if kind == tlsALPN01 && !answersTLS(name) {
			continue
		}
		// A failed challenge ends its order (RFC 8555 §7.1.6), so each type has its own.
		order, err := c.authorize(ctx, name, kind)
		if err == nil {
			c.types[0], c.types[i] = c.types[i], c.types[0]
			return c.finalize(ctx, order, name)
		}
		if _, ok := errors.AsType[challengeError](err); !ok || ctx.Err() != nil {
			return "", fmt.Errorf("%s%w", strings.Join(append(reasons, ""), "; "), err)
		}
		reasons = append(reasons, kind+": "+err.Error())
	}
	return "", errors.New(strings.Join(reasons, "; "))
}

// authorize returns an order that is ready to be finalized.
func (c *client) authorize(ctx context.Context, name, kind string) (*acme.Order, error) {
	ids := acme.DomainIDs(name)
	if net.ParseIP(name) != nil {
		ids = acme.IPIDs(name)
	}
	order, err := c.acme.AuthorizeOrder(ctx, ids)
	if err != nil || order.Status == acme.StatusReady {
		return order, err
	}
	for _, url := range order.AuthzURLs {
		if err := c.prove(ctx, url, name, kind); err != nil {
			return nil, err
		}
	}
	return c.acme.WaitOrder(ctx, order.URI)
}

// prove meets one authorization.
func (c *client) prove(ctx context.Context, url, name, kind string) error {
	authorization, err := c.acme.GetAuthorization(ctx, url)
	if err != nil || authorization.Status == acme.StatusValid {
		return err
	}
	i := slices.IndexFunc(authorization.Challenges, func(c *acme.Challenge) bool { return c.Type == kind })
	if i < 0 {
		return challengeError{errors.New("the CA does not offer it")}
	}
	challenge := authorization.Challenges[i]
	withdraw, err := c.challenges.offer(ctx, c.acme, challenge, name)
	if err != nil {
		return fmt.Errorf("storing the challenge: %w", err)
	}
	defer withdraw()
	// The CA may hand back the order of a replica that died after this step.
	if challenge.Status == acme.StatusPending {
		if _, err := c.acme.Accept(ctx, challenge); err != nil {
			return err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, validationTimeout)
	defer cancel()
	if _, err = c.acme.WaitAuthorization(waiting, url); err != nil && waiting.Err() != nil {
		return challengeError{fmt.Errorf("the CA has not validated it within %s", validationTimeout)}
	}
	return explain(err)
}

// explain reduces a failed authorization to the CA's reason.
func explain(err error) error {
	failed, ok := errors.AsType[*acme.AuthorizationError](err)
	if !ok {
		return err
	}
	problem, ok := errors.AsType[*acme.Error](errors.Join(failed.Errors...))
	switch {
	case !ok:
		return challengeError{err}
	case strings.HasSuffix(problem.ProblemType, ":dns"), strings.HasSuffix(problem.ProblemType, ":caa"):
		return errors.New(problem.Detail) // another type would fail alike, and count against the CA's limit
	}
	return challengeError{errors.New(problem.Detail)}
}

func (c *client) finalize(ctx context.Context, order *acme.Order, name string) (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	var request x509.CertificateRequest
	if ip := net.ParseIP(name); ip != nil {
		request.IPAddresses = []net.IP{ip}
	} else if request.DNSNames = []string{name}; len(name) <= maxCommonName {
		request.Subject.CommonName = name
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, &request, key)
	if err != nil {
		return "", err
	}
	chain, _, err := c.acme.CreateCertFromOrder(ctx, order, csr, true)
	if err != nil {
		return "", err
	}
	text, err := encodePEM(key, chain)
	return string(text), err
}

// encodePEM writes the key, then the chain, as autocert's cache has them.
func encodePEM(key crypto.PrivateKey, chain [][]byte) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	for _, certificate := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	}
	return text, nil
}
