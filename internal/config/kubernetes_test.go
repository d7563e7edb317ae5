package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCompatibilityChangesOnlyTheDefaultClass(t *testing.T) {
	enter(t, nil)
	assert.Equal(t, "nginx", mustLoad(t, `kubernetes { compatibility = "ingress-nginx" }`).Kubernetes.IngressClass)
	assert.Equal(t, "sluice", mustLoad(t, `kubernetes {;compatibility = "ingress-nginx";ingress_class = "sluice";}`).Kubernetes.IngressClass)
}
