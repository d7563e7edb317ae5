package blackbox

import (
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// floodLimit is far more than the buffers of the sockets on the way can hold.
const floodLimit = 64 << 20

// flood writes until w fails or floodLimit is reached.
func flood(w io.Writer, written *atomic.Int64) error {
	piece := make([]byte, 32<<10)
	for written.Load() < floodLimit {
		n, err := w.Write(piece)
		if written.Add(int64(n)); err != nil {
			return err
		}
	}
	return nil
}

// The origin sends each piece only once the client has the one before, so any buffering hangs.
func TestEachPieceGoesOutAtOnce(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, fields := range []wire.Fields{{"Content-Type: text/event-stream"}, {"Content-Type: application/json"}, {"Content-Length: 19"}} {
			call := p.Client.Send(wire.Message{})
			up := p.Origin.Next()
			up.Begin(wire.Message{Status: 200, Fields: fields})
			require.Equal(t, 200, call.Head().Status)
			for _, piece := range []string{"data: 1\n\n", "d", "ata: 22\n\n"} {
				up.Put(piece)
				call.Expect(piece)
			}
			up.End()
			assert.Empty(t, call.Rest().Body)
		}
	})
}

func TestBodiesStreamInBothDirectionsAtOnce(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(wire.Message{Method: "POST"})
		up := p.Origin.Next()
		up.Begin(wire.Message{Status: 200})
		require.Equal(t, 200, call.Head().Status)
		for i := range 3 {
			call.Put(fmt.Sprint("ping ", i))
			up.Expect(fmt.Sprint("ping ", i))
			up.Put(fmt.Sprint("pong ", i))
			call.Expect(fmt.Sprint("pong ", i))
		}
		call.End()
		assert.Empty(t, up.Rest().Body)
		up.Put("bye")
		up.End()
		assert.Equal(t, "bye", call.Rest().Body)
	})
}

func TestLargeBodiesArriveIntact(t *testing.T) {
	t.Parallel()
	body := noise(400<<10 + 1)
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, fields := range []wire.Fields{nil, {"Content-Length: " + strconv.Itoa(len(body))}} {
			call := p.Redial().Begin(wire.Message{Method: "POST", Fields: fields})
			up := p.Origin.Next()
			up.Begin(wire.Message{Status: 200, Fields: fields})
			call.Head()
			for _, ends := range [][2]*wire.Stream{{call, up}, {up, call}} {
				from, to := ends[0], ends[1]
				sent := inBackground(t, from, func() error { return from.Finish(body) })
				assertSame(t, body, to.Rest().Body)
				require.NoError(t, sent())
			}
		}
	})
}

// Memory stays constant only if a reader that stops also stops the writer.
func TestSlowReaderHoldsTheWriterBack(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(wire.Message{Method: "POST"})
		up := p.Origin.Next()
		up.Begin(wire.Message{Status: 200})

		var uploaded, downloaded atomic.Int64
		inBackground(t, call, func() error { return flood(call, &uploaded) })
		inBackground(t, up, func() error { return flood(up, &downloaded) })
		awaitStandstill(t, func() int64 { return uploaded.Load() + downloaded.Load() })
		assert.Less(t, uploaded.Load(), int64(floodLimit))
		assert.Less(t, downloaded.Load(), int64(floodLimit))
	})
}

func TestTimeoutsMeasureProgressNotTotalTime(t *testing.T) {
	t.Parallel()
	// The pauses are far below the limit, so that a busy machine does not stretch one past it.
	const limit, pause = 1500 * time.Millisecond, 50 * time.Millisecond
	setting := func(name string) string { return harness.Set(name, limit.String()) }
	harness.Pairs{
		Server:   setting("head_timeout") + "\n" + setting("idle_timeout"),
		Location: harness.Block("timeouts", setting("response"), setting("idle")),
	}.Run(t, func(t *testing.T, p *harness.Pair) {
		upload := p.Client.Begin(wire.Message{Method: "POST"})
		uploadAtOrigin := p.Origin.Next()
		download := p.Redial().Send(wire.Message{})
		downloadAtOrigin := p.Origin.Next()
		downloadAtOrigin.Begin(wire.Message{Status: 200})
		download.Head()

		for start := time.Now(); time.Since(start) < limit*3/2; time.Sleep(pause) {
			upload.Put(".")
			downloadAtOrigin.Put(".")
			uploadAtOrigin.Expect(".")
			download.Expect(".")
		}

		downloadAtOrigin.End()
		assert.Empty(t, download.Rest().Body)
		upload.End()
		uploadAtOrigin.Rest()
		uploadAtOrigin.Send(ok("stored"))
		assert.Equal(t, "stored", upload.Reply().Body)
	})
}

func TestStalledUploadLeavesOtherStreamsAlone(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http2Only(), Upstreams: http1Upstreams()}.Run(t, func(t *testing.T, p *harness.Pair) {
		stalled := p.Client.Begin(wire.Message{Method: "POST"})
		p.Origin.Next()
		var uploaded atomic.Int64
		inBackground(t, stalled, func() error { return flood(stalled, &uploaded) })
		awaitStandstill(t, uploaded.Load)
		got, _ := p.Exchange(wire.Message{Method: "POST", Body: "other"}, ok(""))
		assert.Equal(t, "other", got.Body)
	})
}

func awaitStandstill(t *testing.T, written func() int64) {
	t.Helper()
	total, since := int64(0), time.Now()
	harness.Await(t, "the writers stand still", func() bool {
		if now := written(); now != total || now == 0 {
			total, since = now, time.Now()
		}
		return time.Since(since) > brief
	})
}
