package route

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOAuth2StandsInOnlyWithEqualTLS(t *testing.T) {
	with := func(tls *UpstreamTLS) *OAuth2 { return &OAuth2{TLS: tls} }
	pinned := with(&UpstreamTLS{CA: "ca"})
	assert.True(t, pinned.CanStandIn(with(&UpstreamTLS{CA: "ca"})))
	assert.False(t, pinned.CanStandIn(with(&UpstreamTLS{InsecureSkipVerify: true})))
	assert.False(t, pinned.CanStandIn(with(nil)))
}
