package proxy

import (
	"context"
	"crypto/tls"

	"github.com/sluice/sluice/internal/report"
)

// Issuer gets certificates for the hosts whose own is automatic.
type Issuer interface {
	// Want names all that should have a certificate now. It must not wait.
	Want(names []string)
	// Certificate returns the one for a name, or nil. It must not wait.
	Certificate(name string) *tls.Certificate
	// HTTPChallenge returns the answer to an HTTP-01 challenge that is Sluice's own.
	HTTPChallenge(ctx context.Context, name, token string) (answer []byte, ok bool)
	// TLSChallenge returns the certificate for a TLS-ALPN-01 challenge that is Sluice's own, or nil.
	TLSChallenge(ctx context.Context, name string) *tls.Certificate
	// Report describes the wanted names.
	Report() []report.Certificate
}
