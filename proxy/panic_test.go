package proxy_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
)

func TestPanicInAHandlerEndsOnlyItsConnection(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer origin.Close()
	state := withHost(t, withHost(t, fileState(), "faulty.test", origin.URL), "sound.test", origin.URL)
	sticky := &route.Sticky{}
	sticky.SetDefaults()
	state.Hosts[0].Locations[0].Sticky = sticky
	state.Server.MaxConnections = 1 // so that room which is not given back shows

	p := proxy.New(proxy.Options{
		Log: slog.New(slog.DiscardHandler), Sources: []route.Source{route.File}, AccessLog: io.Discard,
		CookieKey: func() []byte { panic("a fault") },
	})
	defer p.Shutdown(context.Background())
	require.NoError(t, p.Publish(route.File, state))
	get := func(host string) error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.Status().Listeners[0].Address, nil)
		require.NoError(t, err)
		request.Host, request.Close = host, true
		response, err := origin.Client().Do(request)
		if err != nil {
			return err
		}
		assert.Equal(t, http.StatusOK, response.StatusCode)
		return response.Body.Close()
	}
	for range 3 {
		require.Error(t, get("faulty.test"))
		require.NoError(t, get("sound.test"))
	}
}
