//go:build e2e

package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/marked"
	"github.com/sluice/sluice/test/internal/wire"
)

// pause, between a client's steps, keeps all processes together to about one core.
const pause = 20 * time.Millisecond

// traffic is the clients. None of them retries, as that would hide a lost request.
type traffic struct {
	routes *routes
	book   *ledger
	lastID atomic.Int64
}

func (tr *traffic) start(ctx context.Context, clients *sync.WaitGroup) {
	seed := uint64(0)
	repeat := func(session func(*rand.Rand)) {
		seed++
		random := rand.New(rand.NewPCG(seed, 0))
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				session(random)
			}
		})
	}
	for _, protocol := range harness.ClientProtocols() {
		for range 2 {
			repeat(func(random *rand.Rand) { tr.httpSession(ctx, random, protocol) })
		}
		if protocol.HTTP2() {
			repeat(func(random *rand.Rand) { tr.grpcCall(random, protocol) })
		} else {
			repeat(func(random *rand.Rand) { tr.webSocket(random, protocol) })
		}
	}
	repeat(tr.tcpConnection)
}

// size is up to 1 MiB, with each order of magnitude as likely, and often right beside a power of two.
func size(random *rand.Rand) int {
	limit := 1 << random.IntN(21)
	if random.IntN(4) == 0 {
		return limit - 1 + random.IntN(3)
	}
	return random.IntN(limit)
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

// run times one exchange, and enters it in the ledger.
func (tr *traffic) run(kind string, p *pool, do func(context.Context, *exchange) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), wire.Patience)
	defer cancel()
	ex := exchange{id: fmt.Sprint("x", tr.lastID.Add(1)), kind: kind, pool: p.name, period: period{start: time.Now()}}
	ex.err = do(ctx, &ex)
	ex.end = time.Now()
	tr.book.enter(ex)
	return ex.err
}

func transport(protocol wire.Protocol) (_ *http.Transport, scheme string) {
	t := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: clientTLS(), DisableCompression: true}
	t.Protocols.SetHTTP1(!protocol.HTTP2())
	t.Protocols.SetHTTP2(protocol == wire.HTTP2TLS)
	t.Protocols.SetUnencryptedHTTP2(protocol == wire.H2C)
	if protocol.TLS() {
		return t, "https"
	}
	return t, "http"
}

func clientTLS() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

// httpSession uses one connection for a while, in HTTP/2 for several requests at a time.
func (tr *traffic) httpSession(ctx context.Context, random *rand.Rand, protocol wire.Protocol) {
	t, scheme := transport(protocol)
	address := tr.routes.sluice.Address(protocol)
	conn, err := t.NewClientConn(context.WithoutCancel(ctx), scheme, address)
	if err != nil {
		tr.book.fault("connecting over %v: %v", protocol, err)
		return
	}
	defer conn.Close()
	streams := 1
	if protocol.HTTP2() {
		streams = 3
	}
	var failed atomic.Bool
	for left := random.IntN(200); left > 0 && ctx.Err() == nil && !failed.Load(); left-- {
		var batch sync.WaitGroup
		for range streams {
			p := pick(random, tr.routes.pools...)
			r := drawRequest(random, scheme+"://"+address, p)
			batch.Go(func() {
				err := tr.run(protocol.String(), p, func(ctx context.Context, ex *exchange) error { return r.do(ctx, conn, ex) })
				if err != nil && !protocol.HTTP2() { // in HTTP/2 a failure must cost only its stream
					failed.Store(true)
				}
			})
		}
		batch.Wait()
		time.Sleep(pause)
	}
}

type request struct {
	base, host, method    string
	up, down, wait, sized int
	chunked               bool
}

func drawRequest(random *rand.Rand, base string, p *pool) request {
	r := request{
		base: base, host: hostOf(p, pick(random, inFile, inStore)), method: pick(random, http.MethodGet, http.MethodPut, http.MethodPost),
		down: size(random), wait: random.IntN(20), sized: random.IntN(2), chunked: random.IntN(2) == 0,
	}
	if r.method != http.MethodGet {
		r.up = size(random)
	}
	return r
}

func (r request) do(ctx context.Context, conn *http.ClientConn, ex *exchange) error {
	ex.replayable, ex.bytes = r.method != http.MethodPost && r.up <= maxReplay, r.up+r.down
	url := fmt.Sprintf("%s/http/%s?up=%d&down=%d&wait=%d&sized=%d", r.base, ex.id, r.up, r.down, r.wait, r.sized)
	out, err := http.NewRequestWithContext(ctx, r.method, url, bytes.NewReader(marked.Body(ex.id, r.up)))
	if err != nil {
		return err
	}
	if out.Host = r.host; r.chunked && r.up > 0 {
		out.ContentLength = -1
	}
	reply, err := conn.RoundTrip(out)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := ex.checkHead(reply, http.StatusOK); err != nil {
		return err
	}
	return marked.Expect(reply.Body, marked.Body(signature(ex.pool, ex.id), r.down))
}

func (ex *exchange) checkHead(reply *http.Response, status int) error {
	if reply.StatusCode != status {
		ex.refusal = fmt.Sprint(reply.StatusCode, " ", reply.Header.Get("Proxy-Status"))
		return errors.New(ex.refusal)
	}
	return ex.checkSignature(reply.Header.Get("Signature"))
}

func (ex *exchange) checkSignature(got string) error {
	return marked.Compare([]byte(got), []byte(signature(ex.pool, ex.id)))
}

// converse has messages echoed, for long enough to live through route changes.
func (ex *exchange) converse(random *rand.Rand, echo func(message []byte) ([]byte, error)) error {
	for i := range 1 + random.IntN(20) {
		message := marked.Body(fmt.Sprint(ex.id, ".", i), 1+size(random))
		ex.bytes += 2 * len(message)
		got, err := echo(message)
		if err != nil && bytes.HasPrefix(message, got) {
			return err
		}
		if err := marked.Compare(got, message); err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}

// echoOver reads while it writes, as a message may be larger than all buffers on its way.
func echoOver(conn net.Conn) func([]byte) ([]byte, error) {
	return func(message []byte) ([]byte, error) {
		written := make(chan error, 1)
		go func() {
			_, err := conn.Write(message)
			written <- err
		}()
		got := make([]byte, len(message))
		n, err := io.ReadFull(conn, got)
		return got[:n], errors.Join(err, <-written)
	}
}

func (tr *traffic) webSocket(random *rand.Rand, protocol wire.Protocol) {
	p := pick(random, tr.routes.pools...)
	t, scheme := transport(protocol)
	defer t.CloseIdleConnections()
	_ = tr.run("websocket", p, func(ctx context.Context, ex *exchange) error {
		ex.replayable = true
		options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: t}, Host: hostOf(p, pick(random, inFile, inStore))}
		conn, reply, err := websocket.Dial(ctx, scheme+"://"+tr.routes.sluice.Address(protocol)+"/websocket/"+ex.id, options) //nolint:bodyclose // the library owns it
		if err == nil {
			defer func() { _ = conn.CloseNow() }()
		}
		if reply != nil {
			err = errors.Join(err, ex.checkHead(reply, http.StatusSwitchingProtocols))
		}
		if err != nil {
			return err
		}
		if err := ex.converse(random, echoOver(websocket.NetConn(ctx, conn, websocket.MessageBinary))); err != nil {
			return err
		}
		return conn.Close(websocket.StatusNormalClosure, "")
	})
}

func (tr *traffic) tcpConnection(random *rand.Rand) {
	_ = tr.run("tcp", tr.routes.tcp, func(ctx context.Context, ex *exchange) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", tr.routes.tcpAddress)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if err := ex.converse(random, echoOver(conn)); err != nil {
			return err
		}
		return errors.Join(conn.(*net.TCPConn).CloseWrite(), marked.Expect(conn, nil))
	})
}

func (tr *traffic) grpcCall(random *rand.Rand, protocol wire.Protocol) {
	p := pick(random, tr.routes.pools...)
	for !p.protocol.HTTP2() {
		p = pick(random, tr.routes.pools...)
	}
	security := insecure.NewCredentials()
	if protocol.TLS() {
		security = credentials.NewTLS(clientTLS())
	}
	_ = tr.run("grpc", p, func(ctx context.Context, ex *exchange) error {
		conn, err := grpc.NewClient("passthrough:///"+tr.routes.sluice.Address(protocol), grpc.WithTransportCredentials(security),
			grpc.WithAuthority(hostOf(p, pick(random, inFile, inStore))), grpc.WithNoProxy(), grpc.WithDisableRetry())
		if err != nil {
			return err
		}
		defer conn.Close()
		stream, err := conn.NewStream(metadata.AppendToOutgoingContext(ctx, "id", ex.id), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, grpcMethod)
		if err != nil {
			return err
		}
		var reply wrapperspb.BytesValue
		err = ex.converse(random, func(message []byte) ([]byte, error) {
			_ = stream.SendMsg(wrapperspb.Bytes(message)) // RecvMsg has the reason
			reply.Reset()
			err := stream.RecvMsg(&reply)
			return reply.GetValue(), err
		})
		if err != nil {
			return err
		}
		_ = stream.CloseSend() // it never fails
		if err := stream.RecvMsg(&reply); err == nil {
			return fmt.Errorf("%w: a message too many", marked.ErrCorrupt)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		return ex.checkSignature(strings.Join(stream.Trailer().Get("signature"), ","))
	})
}
