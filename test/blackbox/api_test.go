package blackbox

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestAPIWriteIsServedAndCountedForTheReadToken(t *testing.T) {
	t.Parallel()
	const token, readToken = "the-token-that-writes", "the-token-that-reads"
	s := harness.Start(t, adminBlock(harness.Set("token", token), harness.Set("read_token", readToken)))
	writer, err := client.New(s.Admin, token)
	require.NoError(t, err)
	reader, err := client.New(s.Admin, readToken)
	require.NoError(t, err)

	inside := harness.Location("/", harness.Respond("stored"))
	_, err = reader.PutRoute(t.Context(), "app.test", inside, client.WriteOptions{})
	assert.ErrorContains(t, err, "FORBIDDEN")
	outcome, err := writer.PutRoute(t.Context(), "app.test", inside, client.WriteOptions{})
	require.NoError(t, err)
	s.AwaitLog("object created", "app.test")
	harness.Await(t, "the replica serves the revision", func() bool {
		status, err := reader.Status(t.Context())
		require.NoError(t, err)
		return status.Replicas[0].Revision >= outcome.Revision
	})

	ctx, stop := context.WithTimeout(t.Context(), wire.Patience)
	defer stop()
	err = reader.StreamStats(ctx, time.Minute, func(stats client.Stats) {
		assert.Equal(t, "stored", s.Get("app.test/").Body)
		if len(stats.Hosts) > 0 && stats.Hosts[0].Host == "app.test" {
			stop()
		}
	})
	assert.ErrorIs(t, err, context.Canceled, "the stream shows the host's traffic")
}
