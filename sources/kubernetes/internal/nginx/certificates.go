package nginx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

func (r *reader) authority(value string) (data map[string][]byte, err error) {
	if data, err = r.secret(value); err != nil {
		return nil, err
	}
	if _, err := certs.Pool(string(data["ca.crt"])); err != nil {
		return nil, unsupportedf("the Secret %s has no certificate in ca.crt: put the CA there", value)
	}
	return data, nil
}

func (r *reader) readClientCA(value string) error {
	if mode, _ := r.value("auth-tls-verify-client"); mode == "off" {
		return nil
	}
	r.rules.ForHost, r.asksCertificate = true, true
	data, err := r.authority(value)
	r.clientAuth.CA, r.clientAuth.CRL = string(data["ca.crt"]), string(data["ca.crl"])
	return err
}

func (r *reader) readVerifyClient(value string) error {
	r.clientAuth.Optional, r.clientAuth.Unverified = value == "optional" || value == "optional_no_ca", value == "optional_no_ca"
	if err := choice(new(string), value, "on", "off", "optional", "optional_no_ca"); err != nil {
		return ignoredf("%v; a certificate is required", err)
	}
	return nil
}

const certificateField = "ssl-client-cert"

func (r *reader) readPassCertificate(value string) error {
	var pass bool
	err := boolean(&pass, value)
	if pass {
		r.clientAuth.Headers.Certificate = certificateField
	}
	return err
}

func (r *reader) readUpstreamSecret(value string) error {
	data, err := r.authority(value)
	if err != nil {
		return err
	}
	tls := &r.upstreamTLS
	if tls.CA, tls.PEM, tls.Key = string(data["ca.crt"]), string(data["tls.crt"]), string(data["tls.key"]); tls.PEM+tls.Key == "" {
		return nil
	}
	if _, err := certs.Load(route.Certificate{PEM: tls.PEM, Key: tls.Key}); err != nil {
		return fmt.Errorf("the Secret %s has no usable pair in tls.crt and tls.key: %w", value, err)
	}
	return nil
}

func (r *reader) readUpstreamName(value string) error {
	template, err := r.template(value)
	name := strings.NewReplacer("{host}", r.place.Host, "{authority}", r.place.Host).Replace(template)
	if err = cmp.Or(err, (&route.UpstreamTLS{ServerName: name}).Validate()); err != nil {
		return err
	}
	return keep(&r.upstreamTLS.ServerName, name)
}

func (r *reader) readUpstreamProtocols(value string) error {
	switch versions := list(value); {
	case slices.Contains(versions, "TLSv1.2"):
		return nil
	case slices.Contains(versions, "TLSv1.3"):
		return differsf("TLS 1.2 is offered too")
	}
	return unsupportedf("Sluice speaks TLS 1.2 and 1.3 only")
}
