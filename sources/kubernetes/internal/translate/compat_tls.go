package translate

import (
	"cmp"

	"github.com/sluice/sluice/internal/route"
)

// secure serves every host over HTTPS too. Only one with spec.tls counts as certified, and so redirects.
func (h *nginxHost) secure() {
	var automatic bool
	for _, b := range h.mains {
		if len(b.ingress.Spec.TLS) == 0 && b.tls.mode == noWish {
			continue
		}
		h.certified = true
		if h.host.Certificate == nil {
			h.host.Certificate = h.certificateOf(b)
		}
		automatic = automatic || b.tls.mode != fromSecret && b.tls.mode != noWish
	}
	if h.host.TLS = h.nginx.TLS; !h.certified {
		h.host.TLS.HSTS = nil
	}
	if h.host.Certificate == nil {
		automatic = automatic && h.options.LetsEncrypt.CanIssue(h.host.Name) == nil
		h.host.Certificate = cmp.Or(h.defaultCertificate(), &route.Certificate{Automatic: automatic})
	}
}

// certificateOf returns the one that spec.tls lists for the host, else one of the first there that covers it, else nil.
func (h *nginxHost) certificateOf(b *bid) *route.Certificate {
	namespace, host, origin := b.ingress.Namespace, h.host.Name, originOf(b.ingress)
	var listed *secret
	if b.tls.mode == fromSecret {
		if listed = h.anySecret(namespace, b.tls.secret); listed != nil && (listed.certifies(host) || host == route.AnyHost && listed.err == nil) {
			return listed.certificate
		}
	}
	for _, entry := range b.ingress.Spec.TLS[:min(len(b.ingress.Spec.TLS), maxTriedSecrets)] {
		if entry.SecretName == "" {
			continue
		}
		if other := h.anySecret(namespace, entry.SecretName); other != nil && other.certifies(host) {
			return other.certificate
		}
	}
	name := namespace + "/" + b.tls.secret
	switch {
	case b.tls.mode != fromSecret || host != h.name && b.aliasOf+b.twinOf == "":
	case listed == nil && h.absent(SecretKind, name):
	case listed == nil:
		h.warnf(origin, "host %s has the default certificate, because there is no Secret %s: create it, or correct secretName", host, name)
	case listed.err != nil:
		h.reportf(origin, "host %s keeps its last good certificate, or has a self-signed one, because the Secret %s cannot be used (%v): correct tls.crt and tls.key", host, name, listed.err)
		return listed.certificate
	default:
		h.warnf(origin, "host %s has the default certificate, because that in the Secret %s is not for it: have one issued for that name", host, name)
	}
	return nil
}

// anySecret returns a loaded Secret of any type, or nil.
func (s *step) anySecret(namespace, name string) *secret {
	found := s.secret(namespace, name)
	if !found.isTLS() {
		object, _ := s.byName(Named{SecretKind, namespace, name})
		found = object.secret
	}
	if found != nil {
		found.load()
	}
	return found
}

func (s *step) defaultCertificate() *route.Certificate {
	if s.options.DefaultCertificate == "" {
		return nil
	}
	name := named(SecretKind, s.options.DefaultCertificate)
	switch secret := s.anySecret(name.Namespace, name.Name); {
	case secret == nil && s.absent(SecretKind, s.options.DefaultCertificate):
	case secret == nil:
		s.reportf(operatorOrigin, "hosts without a certificate have a self-signed one, because there is no %s: create it, or correct default_certificate", name)
	case secret.err != nil:
		s.reportf(operatorOrigin, "hosts without a certificate keep the last good default, because the %s cannot be used (%v): correct tls.crt and tls.key", name, secret.err)
		return secret.certificate
	default:
		return secret.certificate
	}
	return nil
}
