package certs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

// OpenSSL made this authority, printed its name, and revoked it in a list of version 1.
const (
	opensslName = `CN=\#x\;,emailAddress=a@b.c,GN=k,UID=b+OU=a,O=Zo\C3\AB\, Inc=x,street=a b,C=DE,DC=org`
	opensslCA   = `-----BEGIN CERTIFICATE-----
MIICgDCCAiWgAwIBAgIUDFhuQ9BLPC8UzOEWu8Lkg44EgiYwCgYIKoZIzj0EAwIw
gZMxEzARBgoJkiaJk/IsZAEZFgNvcmcxCzAJBgNVBAYTAkRFMQwwCgYDVQQJDANh
IGIxFDASBgNVBAoMC1pvw6ssIEluYz14MRswCAYDVQQLDAFhMA8GCgmSJomT8ixk
AQEMAWIxCjAIBgNVBCoMAWsxFDASBgkqhkiG9w0BCQEWBWFAYi5jMQwwCgYDVQQD
DAMjeDswIBcNMjYxMjI1MTkzNTU4WhgPMjEyNjEyMDExOTM1NThaMIGTMRMwEQYK
CZImiZPyLGQBGRYDb3JnMQswCQYDVQQGEwJERTEMMAoGA1UECQwDYSBiMRQwEgYD
VQQKDAtab8OrLCBJbmM9eDEbMAgGA1UECwwBYTAPBgoJkiaJk/IsZAEBDAFiMQow
CAYDVQQqDAFrMRQwEgYJKoZIhvcNAQkBFgVhQGIuYzEMMAoGA1UEAwwDI3g7MFkw
EwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAED0bBBAzCt1cDomHXJ4Q4mB1pG7S4GeI3
o7M4Ss8088SPRoReG1QfKd+zdtAyQ95lgAe/T+qQ9WNoPICD9Nb1SqNTMFEwHQYD
VR0OBBYEFDMrCsZzgx96D0DILs9NVtsPQeiiMB8GA1UdIwQYMBaAFDMrCsZzgx96
D0DILs9NVtsPQeiiMA8GA1UdEwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDSQAwRgIh
APxwLNOD9WFx+Pecvvw+kESm5Lq5uphoy1rF1LpCh+CJAiEAxsLcFcnKQQ74bXHd
fxhh43RVw2GT6IAqXDaIgPPQxC8=
-----END CERTIFICATE-----`
	opensslCRL = `-----BEGIN X509 CRL-----
MIIBQjCB6TAKBggqhkjOPQQDAjCBkzETMBEGCgmSJomT8ixkARkWA29yZzELMAkG
A1UEBhMCREUxDDAKBgNVBAkMA2EgYjEUMBIGA1UECgwLWm/DqywgSW5jPXgxGzAI
BgNVBAsMAWEwDwYKCZImiZPyLGQBAQwBYjEKMAgGA1UEKgwBazEUMBIGCSqGSIb3
DQEJARYFYUBiLmMxDDAKBgNVBAMMAyN4OxcNMjYxMjI1MTkzNTU4WhcNMjYxMjI2
MTkzNTU4WjAnMCUCFAxYbkPQSzwvFMzhFrvC5IOOBIImFw0yNjEyMjUxOTM1NTha
MAoGCCqGSM49BAMCA0gAMEUCIQCr8XsGQzrPF91Mxtmt/J6ZpsFRnWAZPnpOcL3B
eSAWpgIgApAeXjNZ/zqaqhV9oOKKkKMwY/WWU5DtozA9wxJtEPQ=
-----END X509 CRL-----`
)

func TestNamesAndListsOfOpenSSLAreUnderstood(t *testing.T) {
	chain, err := parseCertificates(opensslCA)
	require.NoError(t, err)
	name, err := DistinguishedName(chain[0].RawSubject)
	require.NoError(t, err)
	assert.Equal(t, opensslName, name)

	verifier, err := NewVerifier(&route.ClientAuth{CA: opensslCA, CRL: opensslCRL})
	require.NoError(t, err)
	assert.ErrorIs(t, verifier.Verify(chain), errRevoked)
}
