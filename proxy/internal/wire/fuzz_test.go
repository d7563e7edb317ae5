package wire

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
)

// receiving returns a connection whose peer sends data in pieces and then ends its half.
// Finish closes it, and returns what the peer has received.
func receiving(t *testing.T, data []byte, piece int) (_ *Conn, finish func() []byte) {
	t.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	var ends [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "socket")
		ends[i], err = net.FileConn(file)
		require.NoError(t, errors.Join(err, file.Close()))
	}
	conn, err := New(ends[0])
	require.NoError(t, err)
	var peer sync.WaitGroup
	var received []byte
	peer.Go(func() {
		defer ends[1].Close()
		for p := range slices.Chunk(data, piece) {
			_, _ = ends[1].Write(p) // the other end may have seen enough
		}
		_ = ends[1].(*net.UnixConn).CloseWrite()
		received, _ = io.ReadAll(ends[1])
	})
	finish = sync.OnceValue(func() []byte {
		conn.Close()
		peer.Wait()
		return received
	})
	t.Cleanup(func() { finish() })
	return conn, finish
}

// unread returns what a tunnel would pass on.
func unread(t *testing.T, conn *Conn) string {
	t.Helper()
	var all []byte
	for {
		piece, err := conn.Receive()
		if all = append(all, piece...); err != nil {
			require.ErrorIs(t, err, io.EOF)
			return string(all)
		}
	}
}

// playback is a connection that reads from Reader, and keeps what is written.
type playback struct {
	net.Conn
	io.Reader
	written []byte
}

func (p *playback) Read(b []byte) (int, error) { return p.Reader.Read(b) }

func (p *playback) Write(b []byte) (int, error) {
	p.written = append(p.written, b...)
	return len(b), nil
}

func clientHello(config *tls.Config) []byte {
	conn := &playback{Reader: bytes.NewReader(nil)}
	_ = tls.Client(conn, config).Handshake() // nobody answers
	return conn.written
}

// FuzzPassthrough holds that a diverted handshake sends nothing, finds the name that
// crypto/tls finds on a plain connection, and leaves exactly the client's bytes for the upstream.
func FuzzPassthrough(f *testing.F) {
	hello := clientHello(&tls.Config{ServerName: "a.test", MaxVersion: tls.VersionTLS12})
	var records []byte
	for part := range slices.Chunk(hello[5:], 40) {
		records = append(append(records, 22, 3, 1, 0, byte(len(part))), part...)
	}
	f.Add(hello, uint8(0), false)
	f.Add(append(records, "early data"...), uint8(6), true)
	f.Add(append(clientHello(&tls.Config{ServerName: "b.test", NextProtos: []string{"h2"}}), make([]byte, 5000)...), uint8(255), true)
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), uint8(3), false)
	f.Fuzz(func(t *testing.T, data []byte, piece uint8, afterProxyHeader bool) {
		var want *DivertedError
		_ = tls.Server(&playback{Reader: bytes.NewReader(data)}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			want = &DivertedError{ServerName: hello.ServerName}
			return nil, want
		}}).Handshake()

		header := ""
		if afterProxyHeader {
			header = "PROXY UNKNOWN\r\n"
		}
		conn, finish := receiving(t, append([]byte(header), data...), 1+int(piece)*int(piece))
		if afterProxyHeader {
			require.NoError(t, conn.ReadProxyHeader(&exchange.Peer{}))
		}
		conn.KeepHello()
		err := conn.StartTLS(tls.Server, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return nil, Divert(hello) }}, time.Minute)
		got, diverted := errors.AsType[*DivertedError](err)
		require.Equal(t, want, got)
		if diverted {
			require.Equal(t, string(data), unread(t, conn))
			require.Empty(t, finish(), "the client was answered")
		}
	})
}

// FuzzProxyHeader holds that exactly the header is taken, and that it means what it means to the library alone.
func FuzzProxyHeader(f *testing.F) {
	f.Add([]byte("PROXY TCP4 192.0.2.1 192.0.2.2 1 443\r\nGET /\r\n"), uint8(0))
	f.Add([]byte("PROXY TCP6 2001:db8::1 ::ffff:192.0.2.2 65535 1\r\nPROXY UNKNOWN\r\n"), uint8(3))
	f.Add([]byte(proxyV2Start+"\x21\x11\x00\x10\xc0\x00\x02\x01\xc0\x00\x02\x02\x00\x01\x01\xbb\x04\x00\x01\x00rest"), uint8(2))
	f.Add([]byte(proxyV2Start+"\x20\x00\x00\x00rest"), uint8(9))
	f.Add([]byte("PROPFIND / HTTP/1.1\r\n"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		conn, _ := receiving(t, data, 1+int(piece))
		var peer exchange.Peer
		err := conn.ReadProxyHeader(&peer)
		if !bytes.HasPrefix(data, []byte(proxyV1Start)) && !bytes.HasPrefix(data, []byte(proxyV2Start)) {
			undecided := bytes.HasPrefix([]byte(proxyV1Start), data) || bytes.HasPrefix([]byte(proxyV2Start), data)
			require.Equal(t, undecided, err != nil)
			require.Equal(t, &exchange.Peer{}, &peer)
			require.Equal(t, string(data), unread(t, conn))
			return
		}
		rest := bufio.NewReaderSize(bytes.NewReader(data), len(data))
		header, invalid := proxyproto.Read(rest)
		require.Equal(t, invalid == nil, err == nil, "the library: %v; the connection: %v", invalid, err)
		if err != nil {
			require.Equal(t, &exchange.Peer{}, &peer)
			return
		}
		require.Equal(t, string(data[len(data)-rest.Buffered():]), unread(t, conn))
		var want exchange.Peer
		if source, destination, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
			want.SetAddr(source.AddrPort())
			want.Local = destination.AddrPort()
			require.True(t, peer.Addr.IsValid() && peer.Local.IsValid())
			require.Equal(t, peer.Addr.Addr(), netip.MustParseAddr(peer.IP).Unmap())
		}
		require.Equal(t, &want, &peer)
	})
}
