package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Only Linux says what is unacknowledged.
func TestAwaitDeliveryEndsOnceThePeerHasTakenAll(t *testing.T) {
	near, far := pair(t)
	socket, block, sent := near.socket.Conn, make([]byte, 1<<20), 0
	for full := false; !full; {
		require.NoError(t, socket.SetWriteDeadline(time.Now().Add(20*time.Millisecond)))
		n, err := socket.Write(block)
		sent, full = sent+n, err != nil && near.Backlogged()
	}

	go func() {
		near.AwaitDelivery(patience)
		near.Abort()
	}()
	piece := make([]byte, 16<<10)
	for received := 0; received < sent; {
		n, err := far.Read(piece)
		require.NoError(t, err)
		received += n
		_, _ = far.Write([]byte("window update"))
	}
}
