package route

import (
	"cmp"
	"slices"
	"time"
)

// TLSOptions tighten a host that has a certificate.
type TLSOptions struct {
	// MinVersion is empty for TLS 1.2.
	MinVersion TLSVersion  `setting:"min_tls_version"`
	HSTS       *HSTS       `setting:"hsts"`
	ClientAuth *ClientAuth `setting:"client_auth"`
}

// TLSVersion is a version as users write it.
type TLSVersion string

// The versions that Sluice speaks.
const (
	TLS12 TLSVersion = "1.2"
	TLS13 TLSVersion = "1.3"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (v *TLSVersion) UnmarshalText(text []byte) error { return oneOf(v, text, TLS12, TLS13) }

// HSTS tells browsers to use HTTPS only (RFC 6797).
type HSTS struct {
	// MaxAge of zero makes browsers forget the policy.
	MaxAge            time.Duration `setting:"max_age"`
	IncludeSubdomains bool          `setting:"include_subdomains"`
	Preload           bool          `setting:"preload"`
}

const year = 365 * 24 * time.Hour

// SetDefaults fills in what a user may leave out.
func (h *HSTS) SetDefaults() { *h = HSTS{MaxAge: year} }

// Validate reports the first setting that cannot work.
func (h *HSTS) Validate() error {
	if h.MaxAge != 0 && h.MaxAge < time.Second {
		return invalid("max_age", `must be at least "1s", or "0s" to make browsers forget the policy`)
	}
	if h.Preload && (!h.IncludeSubdomains || h.MaxAge < year) {
		return invalid("preload", `is accepted by browsers only with include_subdomains = true and a max_age of at least "8760h"`)
	}
	return nil
}

// ClientAuth asks clients for a certificate that CA has issued.
type ClientAuth struct {
	CA string `setting:"ca,required,file"`
	// Optional also admits clients without one. One that is presented must still be valid.
	Optional bool `setting:"optional"`
	// Deferred lets every handshake complete, and refuses a request with 400 instead.
	Deferred bool `setting:"deferred"`
	// Unverified, with Optional, also admits a certificate that CA has not issued, but not as an identity.
	Unverified bool `setting:"unverified"`
	// Depth is the most intermediates between a client and CA, or 0 for any number.
	Depth int `setting:"depth"`
	// CRL holds revocation lists in PEM.
	CRL string `setting:"crl,file"`
	// Subject is a regular expression to be found in the subject of a verified certificate.
	Subject string `setting:"subject"`
	// ErrorPage is where a client is redirected in place of the 400 of Deferred.
	ErrorPage string            `setting:"error_page"`
	Headers   ClientAuthHeaders `setting:"headers"`
}

// ClientAuthHeaders names the request fields that describe a client's certificate. An empty one is not sent.
type ClientAuthHeaders struct {
	// Verify gets "SUCCESS", "NONE" or "FAILED:" with a reason.
	Verify  string `setting:"verify"`
	Subject string `setting:"subject"`
	Issuer  string `setting:"issuer"`
	// Certificate gets the PEM, percent-encoded.
	Certificate string `setting:"certificate"`
}

// maxSubjectSteps leaves room for a list of some hundred names.
const maxSubjectSteps = 10_000

// The fields in which an upstream always learns of a verified certificate (RFC 9440). The chain is only ever removed.
const (
	ClientCertField    = "Client-Cert"
	ClientChainField   = "Client-Cert-Chain"
	ClientSubjectField = "X-Forwarded-Client-Subject"
)

// Validate reports the first setting that cannot work. CA and CRL are left to whoever parses them.
func (c *ClientAuth) Validate() error {
	switch {
	case c.Unverified && !c.Optional:
		return invalid("unverified", "admits anybody, as anybody can make a certificate: set optional = true too, or remove it")
	case c.Unverified && c.Headers.Verify == "" && c.Headers != ClientAuthHeaders{}:
		return invalid("unverified", "needs verify in headers, or the upstream could not tell a made-up certificate from a verified one")
	case c.Depth < 0:
		return invalid("depth", "cannot be negative: give a number of intermediates, or 0 for any")
	case c.ErrorPage != "" && !c.Deferred:
		return invalid("error_page", "needs deferred = true, as a failed handshake cannot redirect")
	}
	if c.Subject != "" {
		if subject, err := CompileRegexp(c.Subject); err != nil {
			return invalid("subject", "is not a usable regular expression: %v", err)
		} else if subject.steps() > maxSubjectSteps {
			return invalid("subject", "can have at most %d steps, with each repetition written out: simplify it", maxSubjectSteps)
		}
	}
	return cmp.Or(checkBrowserURL("error_page", c.ErrorPage), c.Headers.Validate())
}

// Validate reports the first setting that cannot work.
func (h *ClientAuthHeaders) Validate() error {
	var seen identityFields
	return cmp.Or(
		seen.add("headers", ClientCertField, ClientChainField, ClientSubjectField),
		seen.addOptional("verify", h.Verify),
		seen.addOptional("subject", h.Subject),
		seen.addOptional("issuer", h.Issuer),
		seen.addOptional("certificate", h.Certificate),
	)
}

// Names lists the fields that are sent.
func (h *ClientAuthHeaders) Names() []string {
	return slices.DeleteFunc([]string{h.Verify, h.Subject, h.Issuer, h.Certificate}, func(name string) bool { return name == "" })
}
