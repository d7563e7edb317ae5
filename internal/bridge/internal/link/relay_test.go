package link

import (
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func socketPair(t *testing.T) (dialled, accepted Socket) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	dialled.TCPConn, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	accepted.TCPConn, err = listener.AcceptTCP()
	require.NoError(t, err)
	require.NoError(t, dialled.SetDeadline(time.Now().Add(15*time.Second)))
	t.Cleanup(dialled.Abort)
	return dialled, accepted
}

func relay(t *testing.T, near, far Conn) {
	t.Helper()
	var tasks sync.WaitGroup
	tasks.Go(func() { _ = Relay(t.Context(), near, far, func(int) {}, func(int) {}) })
	t.Cleanup(tasks.Wait)
}

func TestAHalfClosePassesThrough(t *testing.T) {
	client, near := socketPair(t)
	server, far := socketPair(t)
	relay(t, near, far)
	for _, ends := range [][2]Socket{{client, server}, {server, client}} {
		_, err := io.WriteString(ends[0], "whole")
		require.NoError(t, err)
		require.NoError(t, ends[0].CloseWrite())
		text, err := io.ReadAll(ends[1])
		require.NoError(t, err)
		assert.Equal(t, "whole", string(text))
	}
}

// lateReader lets a write be the first to learn what has become of a socket.
type lateReader struct {
	Socket

	failed chan struct{}
}

func (c lateReader) Write(p []byte) (int, error) {
	n, err := c.Socket.Write(p)
	if err != nil {
		close(c.failed)
	}
	return n, err
}

func (c lateReader) Read(p []byte) (int, error) {
	<-c.failed
	return c.Socket.Read(p)
}

func TestAnEndBeforeAResetStaysClean(t *testing.T) {
	client, near := socketPair(t)
	server, far := socketPair(t)
	_, err := io.WriteString(server, "whole")
	require.NoError(t, err)
	require.NoError(t, server.CloseWrite())
	server.Abort()
	relay(t, near, lateReader{far, make(chan struct{})})
	_, err = io.WriteString(client, "an upload")
	require.NoError(t, err)
	text, err := io.ReadAll(client)
	require.NoError(t, err)
	assert.Equal(t, "whole", string(text))
}

func TestAResetThatAWriteMeetsIsNoCleanEnd(t *testing.T) {
	client, near := socketPair(t)
	server, far := socketPair(t)
	_, err := io.WriteString(server, "half a rep")
	require.NoError(t, err)
	server.Abort()
	relay(t, near, lateReader{far, make(chan struct{})})
	_, err = io.WriteString(client, "an upload")
	require.NoError(t, err)
	_, err = io.ReadAll(client)
	assert.ErrorContains(t, err, "reset")
}
