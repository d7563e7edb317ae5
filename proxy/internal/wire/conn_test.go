package wire

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 15 * time.Second

func pair(t *testing.T) (near *Conn, far *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	far, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	t.Cleanup(func() { far.Close() })
	require.NoError(t, far.SetDeadline(time.Now().Add(patience)))
	socket, err := listener.Accept()
	require.NoError(t, err)
	near, err = New(socket)
	require.NoError(t, err)
	t.Cleanup(near.Abort)
	near.LimitReads(Limit{Wait: patience})
	return near, far
}

// corked keeps what is written while held is set.
type corked struct {
	net.Conn
	held *bytes.Buffer
}

func (c *corked) Write(p []byte) (int, error) {
	if c.held != nil {
		return c.held.Write(p)
	}
	return c.Conn.Write(p)
}

func securePair(t *testing.T) (near *Conn, far *tls.Conn, cork *corked) {
	t.Helper()
	lender := httptest.NewTLSServer(nil) // of a certificate
	lender.Close()
	near, socket := pair(t)
	cork = &corked{Conn: socket}
	far = tls.Client(cork, &tls.Config{InsecureSkipVerify: true})
	shaken := make(chan error)
	go func() { shaken <- far.HandshakeContext(t.Context()) }()
	require.NoError(t, near.StartTLS(tls.Server, lender.TLS, patience))
	require.NoError(t, <-shaken)
	return near, far, cork
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestSendLeavesNoRecordBehind(t *testing.T) {
	near, far, _ := securePair(t)
	// The first records are small, and the later ones full.
	for _, size := range []int{1, 1200, 40_000, 300_000, 16 << 10, 16<<10 + 1, LargeBuffer - framingRoom, LargeBuffer, LargeBuffer + 1, 1} {
		want, got, sent := noise(size), make([]byte, size), make(chan error, 1)
		go func() { sent <- near.Send(want) }()
		_, err := io.ReadFull(far, got)
		require.NoError(t, err, size)
		require.NoError(t, <-sent)
		require.True(t, bytes.Equal(want, got), size)
		require.Nil(t, near.socket.gathered)
	}
	require.NoError(t, near.CloseWrite())
	_, err := far.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

func TestRecordsOfOneSendShareAWrite(t *testing.T) {
	near, _, _ := securePair(t)
	out, writes := &near.socket.out, 0
	out.try = func(fd uintptr) bool {
		writes++
		return out.tryWrite(fd)
	}
	require.NoError(t, near.Send(noise(8000)))
	assert.Equal(t, 1, writes)
}

func TestRecordsThatArriveTogetherAreAllReadBeforeTheEnd(t *testing.T) {
	near, far, cork := securePair(t)
	cork.held = new(bytes.Buffer)
	want, random := noise(1<<20), rand.New(rand.NewPCG(1, 2))
	for rest := want; len(rest) > 0; {
		n, err := far.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(16)))])
		require.NoError(t, err)
		rest = rest[n:]
	}
	require.NoError(t, far.CloseWrite())
	require.NoError(t, cork.SetDeadline(time.Now().Add(patience))) // CloseWrite has moved it
	go func() { _, _ = cork.Conn.Write(cork.held.Bytes()) }()

	var got []byte
	err := near.Fill()
	for ; err == nil; err = near.Fill() {
		got = append(got, near.Take(1+random.IntN(len(near.Buffered())))...)
	}
	require.ErrorIs(t, err, io.EOF)
	assert.True(t, bytes.Equal(want, append(got, near.Buffered()...)))
}

func TestAConnectionThatWaitsHoldsNoBuffer(t *testing.T) {
	plain, plainPeer := pair(t)
	secure, securePeer, _ := securePair(t)
	for near, far := range map[*Conn]io.Writer{plain: plainPeer, secure: securePeer} {
		_, err := far.Write([]byte("x"))
		require.NoError(t, err)
		piece, err := near.Receive()
		require.NoError(t, err)
		require.Equal(t, "x", string(piece))
		near.LimitReads(Limit{Wait: time.Millisecond})
		require.True(t, IsTimeout(near.Fill()))
		assert.Nil(t, near.in)
	}
}

func TestDozeEndsForAHalfCloseThatCameBeforeIt(t *testing.T) {
	near, far := pair(t)
	near.LimitReads(Limit{})
	require.NoError(t, far.CloseWrite())
	require.ErrorIs(t, near.Fill(), io.EOF) // and the poller will not report it again
	defer time.AfterFunc(patience, near.Abort).Stop()
	near.Doze(func() bool { return near.Send([]byte("request")) == nil })
	assert.ErrorIs(t, near.Fill(), io.EOF)
}

func TestAbortEndsADozeWhoseWriteIsStuck(t *testing.T) {
	near, far := pair(t)
	go func() {
		_, _ = far.Read(make([]byte, 1))
		near.Abort()
	}()
	near.LimitWrites(Limit{Wait: patience})
	var err error
	near.Doze(func() bool {
		for piece := noise(LargeBuffer); err == nil; {
			err = near.Send(piece)
		}
		return false
	})
	require.ErrorIs(t, err, net.ErrClosed)
	assert.ErrorIs(t, near.Fill(), net.ErrClosed)
}

func TestDozeAsksOnceWhateverStateTheSocketIsIn(t *testing.T) {
	for name, prepare := range map[string]func(*Conn){
		"closed":             (*Conn).Abort,
		"its alarm has rung": func(c *Conn) { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) },
	} {
		near, _ := pair(t)
		prepare(near)
		asked := 0
		near.Doze(func() bool {
			asked++
			return false
		})
		assert.Equal(t, 1, asked, name)
	}
}
