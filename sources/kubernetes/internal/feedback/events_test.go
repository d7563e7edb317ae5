package feedback

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

func TestAnEventStartsWithWhatClosesARoute(t *testing.T) {
	verdict := translate.Verdict{Ingress: &networkingv1.Ingress{}, Problems: []string{"warning: " + strings.Repeat("a", maxMessage), "closed"}}
	assert.Regexp(t, `^closed\. And 1 more`, newEvent(verdict).Message)
}
