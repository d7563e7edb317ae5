package config

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

type hostSettings struct {
	Aliases     []string           `setting:"aliases"`
	Listen      []string           `setting:"listen"`
	Locked      bool               `setting:"locked"`
	Certificate *route.Certificate `setting:"certificate"`
	SelfSigned  bool               `setting:"self_signed"`
	TLS         bool               `setting:"tls"`
}

// writtenHost is a host with the places of its settings.
type writtenHost struct {
	*route.Host
	section
	// sound is set if its names, addresses and protocol are known to be what the user meant.
	sound bool
}

// host decodes a host block, and adds its backends to backends.
func (d decoder) host(block *hcl.Block, backends map[route.BackendID]*route.Backend) writtenHost {
	clean := d.checkpoint()
	var settings hostSettings
	var options route.TLSOptions
	nested := append(withBuildingBlocks("location", "path"), hcl.BlockHeaderSchema{Type: "tcp"})
	s := d.decode(block, nested, &settings, &options)
	host := &route.Host{Origin: origin(s.at), Listen: settings.Listen, Locked: settings.Locked, TLS: options}
	confinement := d.checkpoint()
	if d.checkConfined(s); !confinement() {
		return writtenHost{host, s, false}
	}
	if clean() {
		d.nameHost(host, block.Labels[0], settings.Aliases, s)
		d.checkListen(host.Listen, s)
		host.Certificate = d.chooseCertificate(settings, s)
		if clean() && (settings.TLS || !s.has("tls")) && !d.passesThrough(s.blocks) {
			d.warnings = append(d.warnings, d.letsEncrypt.Certify(host)...)
		}
		if settings.TLS && host.Certificate == nil {
			d.errorf(s.where("tls"), "tls = true needs a certificate: %s", d.certificateRemedy(host))
		}
		d.checkTLSOptions(host, s)
	}
	sound := clean()
	if sound && settings.Certificate != nil {
		d.checkCertificate(host, s.nested["certificate"])
	}
	if tcp := d.takeOne(&s.blocks, "tcp"); tcp != nil {
		host.TCP = &route.TCP{Mode: route.Terminate}
		if sound {
			d.tcpByName(host, tcp, s, backends)
		}
		return writtenHost{host, s, sound}
	}
	host.Blocks = d.buildingBlocks(&s.blocks)
	d.locations(host, s.blocks, s.at, clean(), backends)
	if clean() && len(host.Locations) == 0 {
		d.errorf(s.at, `host %q has nothing to serve: add a location, such as location "/" with an upstream, or a respond block`, host.Name)
	}
	if clean() {
		d.checkHidden(host.Locations, s.blocks)
	}
	return writtenHost{host, s, sound}
}

// checkHidden refuses a location whose requests all go to an earlier one of its path.
func (d decoder) checkHidden(locations []route.Location, blocks hcl.Blocks) {
	earlier := map[string][]*route.Location{}
	for i, block := range blocks {
		location := &locations[i]
		if location.Match == nil {
			continue
		}
		pattern, _ := location.Path.Parse() // checked already
		rivals := earlier[pattern.Key()]
		if j := slices.IndexFunc(rivals, func(l *route.Location) bool { return l.Match.Hides(location.Match) }); j >= 0 {
			d.errorf(block.DefRange, "location %q gets no request, because the one at %s is tried first and takes them all: write this one before it", location.Path.Text, rivals[j].Origin)
		}
		earlier[pattern.Key()] = append(rivals, location)
	}
}

func (d decoder) nameHost(host *route.Host, label string, aliases []string, s section) {
	var err error
	if host.Name, err = route.ParseHostName(label); err != nil {
		d.errorf(s.at, "%v", err)
	}
	seen := map[string]bool{host.Name: true}
	for _, text := range aliases {
		alias, err := route.ParseHostName(text)
		if err != nil {
			d.errorf(s.where("aliases"), "aliases: %v", err)
		} else if seen[alias] {
			d.errorf(s.where("aliases"), "aliases: %q is a name of this host already: remove it", text)
		}
		seen[alias] = true
		host.Aliases = append(host.Aliases, alias)
	}
}

func (d decoder) checkListen(addresses []string, s section) {
	if s.has("listen") && len(addresses) == 0 {
		d.errorf(s.where("listen"), "listen is empty: name an address, or leave it out to use the server's")
	}
	seen := map[string]bool{}
	for _, address := range addresses {
		d.blame(s, route.CheckListenAddress("listen", address))
		if seen[address] {
			d.errorf(s.where("listen"), "listen names %q twice: remove one", address)
		}
		seen[address] = true
	}
}

func (d decoder) chooseCertificate(settings hostSettings, s section) *route.Certificate {
	certificate := settings.Certificate
	if settings.SelfSigned {
		if certificate != nil {
			d.errorf(s.where("self_signed"), "self_signed has no effect beside a certificate block: remove one of them")
		}
		certificate = &route.Certificate{}
	}
	if s.has("tls") && !settings.TLS && certificate != nil {
		d.errorf(s.where("tls"), "tls = false leaves the host's certificate unused: remove one of them")
	}
	return certificate
}

// certificateRemedy says how a host that has no certificate can get one.
func (d decoder) certificateRemedy(host *route.Host) string {
	const own = "add a certificate block, or self_signed = true"
	if d.letsEncrypt == nil {
		return own + ", or switch lets_encrypt on"
	}
	if err := d.letsEncrypt.CanIssue(host.Name); err != nil {
		return own + "; it gets no automatic one, because " + err.Error()
	}
	return "remove it, or what turns the host's TLS off"
}

type loadedCertificate struct {
	leaf *x509.Certificate
	err  error
}

func loadCertificate(c route.Certificate) loadedCertificate {
	pair, err := certs.Load(c)
	if err != nil {
		return loadedCertificate{err: err}
	}
	return loadedCertificate{leaf: pair.Leaf}
}

// checkCertificate only warns of one that clients will refuse: its date must
// not keep Sluice from starting, and a CDN in front may not verify it.
func (d decoder) checkCertificate(host *route.Host, s section) {
	loaded := memoized(d.certificates, *host.Certificate, loadCertificate)
	if loaded.err != nil {
		d.blame(s, loaded.err)
		return
	}
	leaf, at := loaded.leaf, s.where("pem")
	if now := time.Now(); now.After(leaf.NotAfter) {
		d.warnf(at, "the certificate of host %q expired at %s: renew it", host.Name, leaf.NotAfter.Format(time.RFC3339))
	} else if now.Before(leaf.NotBefore) {
		d.warnf(at, "the certificate of host %q is not valid until %s: check the clock", host.Name, leaf.NotBefore.Format(time.RFC3339))
	}
	for _, name := range host.Names() {
		if name != route.AnyHost && leaf.VerifyHostname(name) != nil {
			d.warnf(at, "the certificate does not cover %q, so clients will refuse it: get one that lists this name", name)
		}
	}
}

// checkTLSOptions refuses options that no handshake would use.
func (d decoder) checkTLSOptions(host *route.Host, s section) {
	for _, name := range []string{"min_tls_version", "hsts", "client_auth"} {
		if s.has(name) && host.Certificate == nil {
			d.errorf(s.where(name), "%s has no effect, because Sluice makes no handshake for this host: %s", name, d.certificateRemedy(host))
		}
	}
	if auth := host.TLS.ClientAuth; auth != nil {
		_, err := certs.NewVerifier(auth)
		d.blame(s.nested["client_auth"], err)
	}
}
