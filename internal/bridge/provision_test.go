package bridge

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/tcpservice"
)

// until returns how long a service takes to reach a state under one finding, up to an hour.
func until(s *catalog.Service, f finding, state tcpservice.State) (waited time.Duration) {
	start := time.Unix(0, 0)
	for e := (&effort{began: start}); waited < time.Hour; waited += 100 * time.Millisecond {
		if s.Provision = e.advance(s, f, false, start.Add(waited)); s.Provision.State == state {
			break
		}
	}
	return waited
}

func TestAServiceFailsAfterItsAttemptsAndHealsByItself(t *testing.T) {
	s, broken := &catalog.Service{Version: 1}, finding{fault: errors.New("the port is taken")}
	for range 2 {
		assert.Equal(t, 15500*time.Millisecond, until(s, broken, tcpservice.Failed))
		assert.Equal(t, "the port is taken", s.Provision.Reason)
		assert.Equal(t, time.Hour, until(s, broken, tcpservice.Pending))
		assert.Zero(t, until(s, finding{endpoint: "hub.test"}, tcpservice.Ready))
		assert.Equal(t, catalog.Provision{Version: 1, State: tcpservice.Ready, Endpoint: "hub.test"}, s.Provision)
	}
}

func TestAWaitEndsAsAFailure(t *testing.T) {
	s := &catalog.Service{Version: 1}
	assert.Equal(t, time.Minute, until(s, finding{waitingFor: "an address", patience: time.Minute}, tcpservice.Failed))
	assert.Equal(t, "it has waited 1m0s for an address", s.Provision.Reason)
}

func TestAMoveWaitsForTheOldNodeButNotForEver(t *testing.T) {
	s := &catalog.Service{Version: 5, ServiceRecord: catalog.ServiceRecord{Moves: 1, FormerSite: "old"}}
	holding := func(node presence) []census {
		return []census{{progress: progress{Revision: 5}, Nodes: map[string]presence{"old": node}}}
	}
	assert.False(t, vacated(s, holding(presence{progress: progress{Revision: 4}})))
	assert.False(t, vacated(s, []census{{progress: progress{Revision: 4}}}))
	assert.True(t, vacated(s, holding(presence{progress: progress{Revision: 5}})))
	assert.Equal(t, movePatience+100*time.Millisecond, until(s, finding{}, tcpservice.Ready))
}
