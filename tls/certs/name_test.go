package certs

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDistinguishedNameKeepsOrderAndEscapes(t *testing.T) {
	cn, ou := asn1.ObjectIdentifier{2, 5, 4, 3}, asn1.ObjectIdentifier{2, 5, 4, 11}
	raw, err := asn1.Marshal(pkix.RDNSequence{
		{{Type: cn, Value: `#a,OU=b+"c" `}},
		{{Type: ou, Value: "Zoë\n"}},
		{{Type: cn, Value: "x"}, {Type: ou, Value: "y"}},
		{{Type: asn1.ObjectIdentifier{1, 2, 3}, Value: "z"}},
		{{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: "kim@example.com"}},
	})
	require.NoError(t, err)
	name, err := DistinguishedName(raw)
	require.NoError(t, err)
	assert.Equal(t, `emailAddress=kim@example.com,1.2.3=#13017A,OU=y+CN=x,OU=Zo\C3\AB\0A,CN=\#a\,OU=b\+\"c\"\ `, name)

	_, err = DistinguishedName(raw[:len(raw)-1])
	assert.Error(t, err)
}
