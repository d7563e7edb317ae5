package proxy_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/route"
)

func TestAPathThatChangesHandsKeepsNothingOfItsBlocks(t *testing.T) {
	p, address, _ := start(t, fileState())
	statusUnder := func(namespace string) int {
		state := fileState()
		state.Hosts = []*route.Host{{Name: "app.test", Locations: []route.Location{{
			Path: route.Path{Text: "/"}, Tenant: namespace != "", Namespace: namespace,
			Blocks: []route.Block{
				{Name: "rate_limit", Settings: &route.RateLimit{Requests: 1, Per: time.Hour}},
				{Name: "respond", Settings: &route.Respond{Status: http.StatusOK}},
			},
		}}}}
		assert.NoError(t, p.Publish(route.File, state))
		return fetch(t, address, "app.test", "/", nil).status
	}
	for _, namespace := range []string{"", "a", "b"} {
		assert.Equal(t, http.StatusOK, statusUnder(namespace), namespace)
		assert.Equal(t, http.StatusTooManyRequests, statusUnder(namespace), namespace)
	}
}
