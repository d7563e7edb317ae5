//go:build !race

package proxy_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/tls/certs"
)

// The origin and the client here allocate nothing, so what is counted is the proxy's.

var fixedReply = []byte("HTTP/1.1 200 OK\r\nServer: origin\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Length: 1024\r\n\r\n" + strings.Repeat("x", 1024))

// serveFixed answers each request whose last bytes are end, and returns its address.
func serveFixed(t testing.TB, listener net.Listener, end []byte) string {
	t.Helper()
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				defer conn.Close()
				buf := make([]byte, 8192)
				for n, err := conn.Read(buf); err == nil; n, err = conn.Read(buf) {
					if bytes.HasSuffix(buf[:n], end) {
						_, _ = conn.Write(fixedReply)
					}
				}
			})
		}
	})
	return listener.Addr().String()
}

type costCase struct {
	name, request string
	tls           bool
}

func costCases() []costCase {
	const get = "GET /users/%37?a=b HTTP/1.1\r\nHost: App.example.com:80\r\nConnection: keep-alive\r\nAccept: */*\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n"
	return []costCase{
		{"plain", get, false},
		{"TLS", get, true},
		{"POST", "POST / HTTP/1.1\r\nHost: app.example.com\r\nContent-Length: 5\r\n\r\nhello", false},
	}
}

// warm returns a function that makes one request through a proxy that has served some already.
func (c costCase) warm(t testing.TB) func() {
	t.Helper()
	request := []byte(c.request)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	origin := serveFixed(t, listener, request[len(request)-4:])
	_, address, secure := start(t, withHost(t, fileState(), "app.example.com", origin))
	if c.tls {
		address = secure
	}
	return warmClient(t, address, c.tls, request)
}

func warmClient(t testing.TB, address string, secure bool, request []byte) func() {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	if secure {
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	}
	t.Cleanup(func() { conn.Close() })

	reply := make([]byte, len(fixedReply))
	once := func() {
		_, err := conn.Write(request)
		if err == nil {
			_, err = io.ReadFull(conn, reply)
		}
		if err != nil || !bytes.Equal(reply, fixedReply) {
			t.Fatalf("got %q, %v", reply, err)
		}
	}
	for range 200 {
		once()
	}
	return once
}

func TestAWarmRequestAllocatesNothing(t *testing.T) {
	for _, c := range costCases() {
		t.Run(c.name, func(t *testing.T) {
			unavoidable := 0.0
			if c.tls {
				unavoidable = allocsOfBareTLS(t)
			}
			assert.Equal(t, unavoidable, testing.AllocsPerRun(500, c.warm(t))) //nolint:testifylint // whole numbers
		})
	}
}

// allocsOfBareTLS counts one round trip with no proxy: before Go 1.27, crypto/tls allocates for each read.
func allocsOfBareTLS(t *testing.T) float64 {
	t.Helper()
	certificate, err := certs.NewLazy().Get()
	require.NoError(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{*certificate}})
	require.NoError(t, err)
	request := []byte("ping")
	return testing.AllocsPerRun(500, warmClient(t, serveFixed(t, listener, request), true, request))
}

func BenchmarkProxy(b *testing.B) {
	for _, c := range costCases() {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for once := c.warm(b); b.Loop(); {
				once()
			}
		})
	}
}
