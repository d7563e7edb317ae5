package translate

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

// The labels that offer a Secret to annotations, whatever their value.
const (
	AuthLabel      = ownPrefix + "/auth"
	OtherAuthLabel = otherPrefix + "/auth"
)

const caKey = "ca.crt"

func isAuthLabel(key string) bool { return key == AuthLabel || key == OtherAuthLabel }

// secret loads its certificates once, however many hosts use it.
type secret struct {
	*corev1.Secret

	certificate *route.Certificate
	// names has those of the leaf, in a set because there may be thousands, each asked for by a host.
	names map[string]bool
	err   error
	// roots is nil until ca.crt has been read, and empty if that is of no use.
	roots *string
}

func (s *secret) isTLS() bool { return s != nil && s.Type == corev1.SecretTypeTLS }

func (s *secret) isLabelled() bool { return s != nil && len(only(s.Labels, isAuthLabel)) > 0 }

func (s *secret) load() {
	if s.certificate != nil {
		return
	}
	origin := "Secret " + nameOf(s)
	s.certificate = &route.Certificate{PEM: string(s.Data[corev1.TLSCertKey]), Key: string(s.Data[corev1.TLSPrivateKeyKey]), Origin: origin}
	pair, err := certs.Load(*s.certificate)
	if s.err = err; err != nil {
		s.certificate = &route.Certificate{Origin: origin, Unusable: true}
		return
	}
	s.names = map[string]bool{}
	for _, name := range pair.Leaf.DNSNames {
		s.names[strings.ToLower(name)] = true
	}
	for _, ip := range pair.Leaf.IPAddresses {
		s.names[ip.String()] = true
	}
}

// certifies lets a wildcard stand for one label (RFC 9525 §6.3).
func (s *secret) certifies(host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return s.names[host] || s.names["*."+parent]
}

// secret returns nil if the namespace has none of that name. No caller can name another namespace than its Ingress's.
func (s *step) secret(namespace, name string) *secret {
	s.read(secretNode, namespace+"/"+name)
	return s.secrets[namespace+"/"+name]
}

func (b *bidder) authSecret() (_ *config.AuthSecret, ok bool) {
	name := b.notes.authSecret
	if name == "" {
		return &config.AuthSecret{}, true
	}
	switch secret := b.secret(b.ingress.Namespace, name); {
	case secret.isLabelled():
		return &config.AuthSecret{Name: name, Data: secret.Data}, true
	case secret == nil && b.absent("Secret", b.ingress.Namespace+"/"+name):
		return &config.AuthSecret{Name: name, Unseen: true}, true
	}
	b.skipf("there is no Secret %s/%s with the label %s: create it, or add that label", b.ingress.Namespace, name, AuthLabel)
	return nil, false
}

// roots returns the certificates in a Secret's ca.crt.
func (s *step) roots(namespace, name string) (string, error) {
	secret := s.secret(namespace, name)
	switch {
	case secret == nil && s.absent("Secret", namespace+"/"+name):
		return "", errAbsent
	case !secret.isTLS() && !secret.isLabelled():
		return "", fmt.Errorf("there is no Secret %s/%s of type %s or with the label %s: create it, or add that label", namespace, name, corev1.SecretTypeTLS, AuthLabel)
	}
	if secret.roots == nil {
		secret.roots = new(string(secret.Data[caKey]))
		if _, err := certs.Pool(*secret.roots); err != nil {
			*secret.roots = ""
		}
	}
	if *secret.roots == "" {
		return "", fmt.Errorf("the Secret %s has no certificate in ca.crt: put the pods' CA there", nameOf(secret))
	}
	return *secret.roots, nil
}
