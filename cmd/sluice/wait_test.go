package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
)

// replicaLists answers with each list in turn, and then stays at the last.
type replicaLists []client.List[client.Replica]

func (l *replicaLists) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	err := json.NewEncoder(w).Encode((*l)[0])
	if len(*l) > 1 {
		*l = (*l)[1:]
	}
	return w.Result(), err
}

func TestWaitEndsOnlyWhenEveryReplicaIsKnownToServe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lagging := client.List[client.Replica]{Items: []client.Replica{{ID: "a", Revision: 6}, {ID: "b", Revision: 4}, {ID: "c", Error: "refused"}}}
		partial := client.List[client.Replica]{Items: lagging.Items[:1], Warnings: []string{"the store is down"}}
		c, err := client.New("sluice.test", "")
		require.NoError(t, err)

		var progress strings.Builder
		await := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return waiter{c, time.Minute, &progress}.awaitReplicas(ctx, 5)
		}
		c.HTTP.Transport = &replicaLists{lagging, lagging, partial, {Items: partial.Items}}
		require.NoError(t, await())
		const behind = "1 of 3 replicas serve revision 5; b is at revision 4; c cannot be asked: refused"
		assert.Equal(t, behind+"\n1 of 1 replicas serve revision 5; the store is down\n1 of 1 replicas serve revision 5\n", progress.String())

		c.HTTP.Transport = &replicaLists{lagging}
		assert.EqualError(t, await(), "TIMEOUT: the change is stored, but after 1m0s "+behind)
	})
}
