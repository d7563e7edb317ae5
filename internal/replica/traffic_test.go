package replica

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
)

func TestOnlyAReplicaThatHasEndedIsLeftOutOfTheTraffic(t *testing.T) {
	shared := memory.New()
	roster := NewRoster(newMirror(shared, ""), func() report.Replica { return report.Replica{} }, true)
	here := machineOf(roster.mirror.ID) + "-"
	answering := func(status int, id string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"replica": %q, "services": {%q: {"byPod": true}}}`, id, r.URL.Query().Get("services"))
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	live, broken, other := answering(http.StatusOK, here+"live"), answering(http.StatusInternalServerError, ""), answering(http.StatusOK, "other")
	dead := httptest.NewServer(nil)
	dead.Close()
	for id, address := range map[string]string{
		here + "live": live, here + "broken": broken, here + "replaced": other, here + "dead": dead.Listener.Addr().String(),
		here + "closed": "", "elsewhere-local": live,
	} {
		heartbeat, err := json.Marshal(report.Replica{Address: address})
		require.NoError(t, err)
		require.NoError(t, shared.SetExpiring(t.Context(), store.Key{Kind: heartbeatKind, Name: id}, heartbeat, heartbeatTTL))
	}

	answers, err := roster.Traffic(t.Context(), []string{"uid"})
	require.NoError(t, err)
	const hidden = "it has no admin listener that other machines can reach"
	assert.ElementsMatch(t, []report.Traffic{
		{Replica: here + "live", Services: map[string]report.ServiceTraffic{"uid": {ByPod: true}}},
		{Replica: here + "broken", Error: broken + " answered 500"},
		{Replica: here + "closed", Error: hidden, Unreachable: true},
		{Replica: "elsewhere-local", Error: hidden, Unreachable: true},
	}, answers)
}
