package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/netip"
	"net/url"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/net/publicsuffix"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

const (
	productionDirectory = "https://acme-v02.api.letsencrypt.org/directory"
	stagingDirectory    = "https://acme-staging-v02.api.letsencrypt.org/directory"
)

// LetsEncrypt holds the settings of automatic certificates.
type LetsEncrypt struct {
	Email   string `setting:"email"`
	Staging bool   `setting:"staging"`
	// Directory is the URL of the CA. Once loaded, it is never empty.
	Directory string `setting:"directory"`
	// CA holds the roots of the directory's own HTTPS.
	CA string `setting:"ca_file,file"`
	// EABKeyID and EABKey, which is base64url, bind the account to one at the CA (RFC 8555 §7.3.4).
	// Once loaded, the key has no padding.
	EABKeyID string `setting:"eab_key_id"`
	EABKey   string `setting:"eab_key,secret"`
}

// NewLetsEncrypt returns the defaults.
func NewLetsEncrypt() *LetsEncrypt { return &LetsEncrypt{Directory: productionDirectory} }

// Validate reports the first setting that cannot work.
func (le *LetsEncrypt) Validate() error {
	if address, err := mail.ParseAddress(le.Email); le.Email != "" && (err != nil || address.Address != le.Email) {
		return invalid("email", `must be one plain address, such as "ops@example.com"`)
	}
	u, err := url.Parse(le.Directory)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(net.JoinHostPort(u.Hostname(), "0"))) {
		return invalid("directory", `must be the HTTPS URL of an ACME directory, such as "https://ca.internal/acme/directory"`)
	}
	if le.CA != "" {
		if _, err := certs.Pool(le.CA); err != nil {
			return invalid("ca_file", strings.TrimPrefix(err.Error(), "ca "))
		}
	}
	switch key, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(le.EABKey, "=")); {
	case le.EABKeyID == "" && le.EABKey == "":
	case le.EABKey == "":
		return invalid("eab_key_id", "needs its key: set eab_key too")
	case le.EABKeyID == "":
		return invalid("eab_key", "needs its id: set eab_key_id too")
	case err != nil || len(key) == 0:
		return invalid("eab_key", "must be in base64url, as the CA hands it out")
	case le.isPublic():
		return invalid("eab_key_id", "has no effect at Let's Encrypt: set directory to that of the CA which gave you the key")
	}
	return nil
}

func (d decoder) letsEncryptBlock(block *hcl.Block) (*LetsEncrypt, section) {
	le, state := NewLetsEncrypt(), switchSetting{Enabled: true}
	s := d.decode(block, nil, le, &state)
	if le.Staging && s.has("directory") {
		d.errorf(s.where("staging"), "staging chooses a directory of Let's Encrypt, and so contradicts directory: remove one of them")
	} else if le.Staging {
		le.Directory = stagingDirectory
	}
	if !state.Enabled {
		return nil, s
	}
	le.EABKey = strings.TrimRight(le.EABKey, "=")
	return le, s
}

// isPublic reports whether the CA is Let's Encrypt itself, whose rules are known.
func (le *LetsEncrypt) isPublic() bool {
	u, err := url.Parse(le.Directory)
	return le.Directory == "" || err == nil && strings.HasSuffix(strings.ToLower(u.Hostname()), ".api.letsencrypt.org")
}

// CanIssue says why the CA must not be asked for a name, which is in the form that [route.ParseHostName] returns.
func (le *LetsEncrypt) CanIssue(name string) error {
	switch {
	case le == nil:
		return errors.New("automatic certificates are off")
	case name == route.AnyHost:
		return errors.New("no certificate can cover every name")
	case strings.HasPrefix(name, "*."):
		return errors.New("a wildcard needs the DNS-01 challenge, which Sluice does not answer")
	case !le.isPublic():
		return nil
	}
	_, notIP := netip.ParseAddr(name)
	topLevelDomain := name[strings.LastIndexByte(name, '.')+1:]
	suffix, icann := publicsuffix.PublicSuffix(name)
	switch {
	case notIP == nil:
		return errors.New("an IP address is not ordered from Let's Encrypt")
	case name == topLevelDomain:
		return errors.New("a name without a domain is not public, as Let's Encrypt requires")
	case !icann && suffix == topLevelDomain, topLevelDomain == "arpa", topLevelDomain == "onion":
		return fmt.Errorf("names under .%s are not public, as Let's Encrypt requires", topLevelDomain)
	case icann && suffix == name:
		return errors.New("a public suffix belongs to nobody whom Let's Encrypt could verify")
	case strings.Contains(name, "_"):
		return errors.New("a name in a public certificate cannot hold an underscore")
	}
	return nil
}

// Certify gives a host that has no certificate an automatic one, if the CA can
// issue for one of its names. It returns a warning for each name that is left out.
func (le *LetsEncrypt) Certify(host *route.Host) []route.Problem {
	if le == nil || host.Certificate != nil || host.TCP != nil && host.TCP.Mode != route.Terminate {
		return nil
	}
	names := host.Names()
	for _, name := range names {
		if le.CanIssue(name) == nil {
			host.Certificate = &route.Certificate{Automatic: true}
			break
		}
	}
	var problems []route.Problem
	for _, name := range names {
		var message string
		switch err := le.CanIssue(name); {
		case err == nil, name == route.AnyHost && host.Certificate == nil:
			continue
		case host.Certificate == nil:
			message = fmt.Sprintf("%q stays on plain HTTP, because %v: give the host a certificate of its own, or say that this is meant with tls = false", name, err)
		default:
			message = fmt.Sprintf("%q is served with a self-signed certificate, because %v: move the name to a host of its own", name, err)
		}
		problems = append(problems, route.Problem{Origin: host.Origin, Message: message})
	}
	return problems
}
