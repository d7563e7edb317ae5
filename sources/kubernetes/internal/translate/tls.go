package translate

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

// tlsWish is how an Ingress wants a host secured.
type tlsWish struct {
	mode   tlsMode
	secret string
}

type tlsMode uint8

const (
	noWish tlsMode = iota
	fromSecret
	automatic
	plainHTTP
)

// wishTLS gives each host the entry of spec.tls that names it, else one that names its wildcard,
// else one that names no host, else the annotation.
func (b *bidder) wishTLS() {
	listed := b.listedTLS()
	unused := map[string]bool{}
	for name := range listed {
		unused[name] = true
	}
	for host, bid := range b.bids {
		if !bid.claimsHost() {
			continue
		}
		bid.tls.mode = map[string]tlsMode{"true": automatic, "false": plainHTTP}[b.notes.tls]
		for _, name := range slices.Backward(router.NamesFor(host)) {
			if wish, ok := listed[name]; ok {
				bid.tls = wish
				delete(unused, name)
			}
		}
	}
	// Another Ingress may have the rules for these.
	for name := range unused {
		if name == route.AnyHost {
			b.reportf(b.origin, "an entry of spec.tls has no effect, because neither it nor a rule names a host: list the hosts")
		} else if _, err := b.parseHost(name); err != nil {
			b.reportf(b.origin, "spec.tls is not used for a host, because %v", err)
		} else {
			bid := b.bidFor(name)
			bid.tls, bid.borrowers = listed[name], len(unused)
		}
	}
}

// listedTLS files an entry without hosts under "*".
func (b *bidder) listedTLS() map[string]tlsWish {
	listed := map[string]tlsWish{}
	for _, entry := range b.ingress.Spec.TLS {
		wish, hosts := tlsWish{fromSecret, entry.SecretName}, entry.Hosts
		if entry.SecretName == "" {
			wish.mode = automatic
		}
		if len(hosts) == 0 {
			hosts = []string{route.AnyHost}
		}
		for _, written := range hosts {
			name, err := route.ParseHostName(written)
			if first, taken := listed[name]; err != nil {
				b.reportf(b.origin, "spec.tls is not used for a host, because %v", err)
			} else if !taken {
				listed[name] = wish
			} else if first != wish {
				b.reportf(b.origin, "spec.tls has two entries for the host %s, and only the first is used: remove one of them", name)
			}
		}
	}
	return listed
}

// secure follows the oldest wish. Without one, the host gets an automatic certificate if it can.
func (s *step) secure(host *route.Host, bids []*bid) {
	var first *bid
	for _, b := range bids {
		switch {
		case b.tls.mode == noWish:
		case first == nil:
			first, host.Certificate = b, s.certificate(host.Name, b)
		case !s.agree(first, b):
			s.reportf(originOf(b.ingress), "its TLS setting for host %s is not used, because %s chose another first: make them the same, or remove one", host.Name, originOf(first.ingress))
		}
	}
	// A host that has nothing but a challenge is being certified by somebody else.
	if first != nil || s.options.LetsEncrypt == nil || !slices.ContainsFunc(host.Locations, func(l route.Location) bool { return !l.Plain }) {
		return
	}
	if err := s.options.LetsEncrypt.CanIssue(host.Name); err == nil {
		host.Certificate = &route.Certificate{Automatic: true}
	} else if host.Name != route.AnyHost {
		s.reportf(host.Origin, `host %s stays on plain HTTP, because %v: give it a secretName in spec.tls, or say that this is meant with the annotation %s/tls: "false"`, host.Name, err, ownPrefix)
	}
}

// agree also accepts copies of one certificate, as each namespace needs its own.
func (s *step) agree(a, b *bid) bool {
	if a.tls.mode != fromSecret || b.tls.mode != fromSecret {
		return a.tls == b.tls
	}
	one, other := s.secret(a.ingress.Namespace, a.tls.secret), s.secret(b.ingress.Namespace, b.tls.secret)
	if one.isTLS() && other.isTLS() {
		return bytes.Equal(one.Data[corev1.TLSCertKey], other.Data[corev1.TLSCertKey])
	}
	return a.tls == b.tls && a.ingress.Namespace == b.ingress.Namespace
}

func (s *step) certificate(host string, b *bid) *route.Certificate {
	origin, name := originOf(b.ingress), b.ingress.Namespace+"/"+b.tls.secret
	if b.tls.mode == plainHTTP {
		return nil
	}
	if b.tls.mode == automatic {
		err := s.options.LetsEncrypt.CanIssue(host)
		if err != nil {
			s.reportf(origin, "host %s has a self-signed certificate, because %v: give it a secretName in spec.tls, or a name that Sluice's lets_encrypt block can certify", host, err)
		}
		return &route.Certificate{Automatic: err == nil}
	}

	secret := s.secret(b.ingress.Namespace, b.tls.secret)
	if !secret.isTLS() {
		if secret != nil || !s.absent("Secret", name) {
			s.reportf(origin, "host %s has a self-signed certificate, because there is no Secret %s of type %s: create it, or correct secretName", host, name, corev1.SecretTypeTLS)
		}
		return &route.Certificate{}
	}
	switch secret.load(); {
	case secret.err != nil:
		s.reportf(origin, "host %s keeps its last good certificate, or has a self-signed one, because the Secret %s cannot be used (%v): correct tls.crt and tls.key", host, name, secret.err)
	case host != route.AnyHost && !secret.certifies(host):
		s.reportf(origin, "clients will refuse the certificate in the Secret %s, because it is not for the host %s: have one issued for that name", name, host)
	}
	return secret.certificate
}
