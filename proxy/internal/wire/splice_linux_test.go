package wire

import (
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// takePipes takes all that are to be had, until the test ends.
func takePipes(t *testing.T) (taken int) {
	for p := getPipe(); p != nil; p = getPipe() {
		t.Cleanup(func() { p.release(true) })
		taken++
	}
	return taken
}

func TestSpliceStopsAtItsLimitAndKnowsWhatLiesBeyond(t *testing.T) {
	for _, beyond := range []string{"", "x", "surplus"} {
		src, sender := pair(t)
		dst, receiver := pair(t)
		_, err := io.WriteString(sender, "body"+beyond)
		require.NoError(t, err)
		require.NoError(t, sender.Close())
		n, readErr, writeErr := src.Splice(dst, 4)
		require.NoError(t, readErr)
		require.NoError(t, writeErr)
		assert.Equal(t, 4, n)
		assert.Equal(t, beyond == "", src.Drained())

		dst.Close()
		got, err := io.ReadAll(receiver)
		require.NoError(t, err)
		assert.Equal(t, "body", string(got))
		assert.Equal(t, beyond, unread(t, src))
	}
}

func TestWithoutAPipeTheBytesAreLeftToBeCopied(t *testing.T) {
	src, sender := pair(t)
	dst, _ := pair(t)
	require.Equal(t, cap(openPipes), takePipes(t))
	_, err := io.WriteString(sender, "body")
	require.NoError(t, err)
	n, readErr, writeErr := src.Splice(dst, 4)
	require.NoError(t, readErr)
	require.NoError(t, writeErr)
	assert.Zero(t, n)
	piece, err := src.Receive()
	require.NoError(t, err)
	assert.Equal(t, "body", string(piece))
}

func TestLosingThePipeDoesNotRestartTheWait(t *testing.T) {
	src, _ := pair(t)
	dst, _ := pair(t)
	in := &src.socket.in
	in.try = func(fd uintptr) bool {
		defer takePipes(t)
		return in.tryRead(fd)
	}
	src.LimitReads(Limit{Wait: 10 * time.Millisecond})
	_, readErr, _ := src.Splice(dst, 4)
	require.NoError(t, readErr)
	began := in.since
	require.True(t, IsTimeout(src.Fill()))
	assert.Equal(t, began, in.since)
}

func TestSpliceThatFailsKeepsNoPipeAndLeavesNoBytesInOne(t *testing.T) {
	for range 2 * cap(openPipes) {
		src, sender := pair(t)
		dst, _ := pair(t)
		_, err := io.WriteString(sender, "secret")
		require.NoError(t, err)
		require.NoError(t, sender.Close())
		dst.Abort()
		_, _, writeErr := src.Splice(dst, 100)
		require.Error(t, writeErr)
		_, readErr, _ := src.Splice(dst, 100)
		require.ErrorIs(t, readErr, io.EOF)
	}
	for range len(pipes) {
		p := <-pipes
		_, err := syscall.Read(p.fds[0], make([]byte, 1))
		require.ErrorIs(t, err, syscall.EAGAIN)
		p.release(true)
	}
	assert.Equal(t, cap(openPipes), takePipes(t))
}
