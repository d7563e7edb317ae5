package blackbox

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

type text = wrapperspb.StringValue

// words serves each kind of call. Wait reports on cancelled when its caller leaves.
func words(cancelled chan<- struct{}) *grpc.ServiceDesc {
	each := func(stream grpc.ServerStream, handle func(word string) error) error {
		for {
			var in text
			if err := stream.RecvMsg(&in); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := handle(in.GetValue()); err != nil {
				return err
			}
		}
	}
	return &grpc.ServiceDesc{
		ServiceName: "test.Words",
		Methods: []grpc.MethodDesc{{
			MethodName: "Upper",
			Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				var in text
				if err := decode(&in); err != nil {
					return nil, err
				}
				if in.GetValue() == "" {
					return nil, status.Error(codes.InvalidArgument, "100 % empty")
				}
				echo := metadata.MD{"id-bin": metadata.ValueFromIncomingContext(ctx, "id-bin")}
				return wrapperspb.String(strings.ToUpper(in.GetValue())), errors.Join(grpc.SetHeader(ctx, echo), grpc.SetTrailer(ctx, echo))
			},
		}},
		Streams: []grpc.StreamDesc{
			{StreamName: "Spell", ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
				var in text
				err := stream.RecvMsg(&in)
				for _, letter := range in.GetValue() {
					err = errors.Join(err, stream.SendMsg(wrapperspb.String(string(letter))))
				}
				return cmp.Or(err, status.Error(codes.OutOfRange, "no more letters"))
			}},
			{StreamName: "Join", ClientStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
				var joined string
				err := each(stream, func(word string) error {
					joined += word
					return nil
				})
				return errors.Join(err, stream.SendMsg(wrapperspb.String(joined)))
			}},
			{StreamName: "Echo", ClientStreams: true, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
				return each(stream, func(word string) error { return stream.SendMsg(wrapperspb.String(word)) })
			}},
			{StreamName: "Wait", ClientStreams: true, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
				defer close(cancelled)
				err := stream.SendMsg(wrapperspb.String("waiting"))
				<-stream.Context().Done()
				return err
			}},
		},
	}
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	for _, client := range http2Only() {
		// An https upstream needs no setting to get gRPC over HTTP/2.
		for _, upstream := range []wire.Protocol{wire.H2C, wire.HTTP1TLS, wire.HTTP2TLS, wire.Unix} {
			t.Run(fmt.Sprintf("%v_to_%v", client, upstream), func(t *testing.T) {
				t.Parallel()
				cancelled := make(chan struct{})
				conn := dialGRPC(t, client, upstream, words(cancelled))
				ctx, cancel := context.WithTimeout(t.Context(), wire.Patience)
				defer cancel()
				calls := grpcCalls{t: t, conn: conn}
				calls.unary(ctx)
				calls.serverStream(ctx)
				calls.clientStream(ctx)
				calls.bothStreams(ctx)
				calls.cancel(ctx, cancelled)
			})
		}
	}
}

// dialGRPC returns a connection to the service through Sluice.
func dialGRPC(t *testing.T, client, upstream wire.Protocol, service *grpc.ServiceDesc) *grpc.ClientConn {
	t.Helper()
	endpoint := harness.NewEndpoint(t, upstream)
	server := grpc.NewServer()
	server.RegisterService(service, nil)
	listener := endpoint.Listen(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	block := endpoint.HCL()
	if upstream == wire.Unix {
		block = endpoint.HCL(`protocol = "http2"`)
	}
	s := harness.Start(t, harness.Site("grpc.test", block))
	security := insecure.NewCredentials()
	if client.TLS() {
		security = credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})
	}
	conn, err := grpc.NewClient("passthrough:///"+s.Address(client),
		grpc.WithTransportCredentials(security), grpc.WithAuthority("grpc.test"), grpc.WithNoProxy(), grpc.WithDisableRetry())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// grpcCalls makes and checks the calls of the words service.
type grpcCalls struct {
	t    *testing.T
	conn *grpc.ClientConn
}

func (c grpcCalls) unary(ctx context.Context) {
	var out text
	var header, trailer metadata.MD
	ctx = metadata.AppendToOutgoingContext(ctx, "id-bin", "\x00\xff")
	err := c.conn.Invoke(ctx, "/test.Words/Upper", wrapperspb.String(strings.Repeat("a", 200_000)), &out, grpc.Header(&header), grpc.Trailer(&trailer))
	require.NoError(c.t, err)
	assertSame(c.t, strings.Repeat("A", 200_000), out.GetValue())
	assert.Equal(c.t, []string{"\x00\xff"}, header.Get("id-bin"))
	assert.Equal(c.t, []string{"\x00\xff"}, trailer.Get("id-bin"))

	refusal := status.Convert(c.conn.Invoke(ctx, "/test.Words/Upper", wrapperspb.String(""), &out))
	assert.Equal(c.t, codes.InvalidArgument, refusal.Code())
	assert.Equal(c.t, "100 % empty", refusal.Message())
}

func (c grpcCalls) serverStream(ctx context.Context) {
	stream := c.open(ctx, grpc.StreamDesc{StreamName: "Spell", ServerStreams: true})
	c.send(stream, "abc")
	require.NoError(c.t, stream.CloseSend())
	for _, letter := range []string{"a", "b", "c"} {
		c.expect(stream, letter)
	}
	assert.Equal(c.t, codes.OutOfRange, status.Code(stream.RecvMsg(new(text))))
}

func (c grpcCalls) clientStream(ctx context.Context) {
	stream := c.open(ctx, grpc.StreamDesc{StreamName: "Join", ClientStreams: true})
	for _, letter := range []string{"a", "b", "c"} {
		c.send(stream, letter)
	}
	require.NoError(c.t, stream.CloseSend())
	c.expect(stream, "abc")
}

func (c grpcCalls) bothStreams(ctx context.Context) {
	stream := c.open(ctx, grpc.StreamDesc{StreamName: "Echo", ClientStreams: true, ServerStreams: true})
	for _, word := range []string{"one", "two", "three"} {
		c.send(stream, word)
		c.expect(stream, word)
	}
	require.NoError(c.t, stream.CloseSend())
	require.ErrorIs(c.t, stream.RecvMsg(new(text)), io.EOF)
}

func (c grpcCalls) cancel(ctx context.Context, cancelled <-chan struct{}) {
	// Without a deadline, which the server would enforce by itself.
	callCtx, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, leave)()
	c.expect(c.open(callCtx, grpc.StreamDesc{StreamName: "Wait", ClientStreams: true, ServerStreams: true}), "waiting")
	leave()
	select {
	case <-cancelled:
	case <-ctx.Done():
		c.t.Error("the server's call was not cancelled")
	}
}

func (c grpcCalls) open(ctx context.Context, call grpc.StreamDesc) grpc.ClientStream {
	c.t.Helper()
	stream, err := c.conn.NewStream(ctx, &call, "/test.Words/"+call.StreamName)
	require.NoError(c.t, err)
	return stream
}

func (c grpcCalls) send(stream grpc.ClientStream, word string) {
	c.t.Helper()
	require.NoError(c.t, stream.SendMsg(wrapperspb.String(word)))
}

func (c grpcCalls) expect(stream grpc.ClientStream, word string) {
	c.t.Helper()
	var in text
	require.NoError(c.t, stream.RecvMsg(&in))
	assert.Equal(c.t, word, in.GetValue())
}

func TestGRPCFramesKeepTheirShape(t *testing.T) {
	t.Parallel()
	upstreams := []wire.Protocol{wire.H2C, wire.HTTP1TLS, wire.HTTP2TLS}
	harness.Pairs{Clients: http2Only(), Upstreams: upstreams}.Run(t, func(t *testing.T, p *harness.Pair) {
		const emptyMessage = "\x00\x00\x00\x00\x00"
		request := wire.Message{
			Method: "POST", Target: "/test.Words/Upper", Body: emptyMessage, Trailers: wire.Fields{},
			Fields: wire.Fields{"content-type: application/grpc+proto", "te: trailers"},
		}
		head, outcome := wire.Fields{"content-type: application/grpc"}, wire.Fields{"grpc-message: gone", "grpc-status: 5"}
		trailersOnly := wire.Message{Status: 200, Fields: slices.Concat(head, outcome)}

		got, reply := p.Exchange(request, trailersOnly)
		assert.Equal(t, "HTTP/2", got.Version)
		assert.Equal(t, "trailers", got.Fields.Get("TE"))
		assert.True(t, reply.HeadOnly, "a trailers-only reply is one HEADERS frame with END_STREAM")
		assert.Equal(t, trailersOnly.Fields, endToEnd(reply.Fields).Without("Date", "Server").Normal())

		_, reply = p.Exchange(request, wire.Message{Status: 200, Fields: slices.Concat(trailersOnly.Fields, wire.Fields{"content-length: 0"})})
		assert.True(t, reply.HeadOnly, "also with the length that net/http's server adds")

		for _, body := range []string{emptyMessage, ""} {
			_, reply = p.Exchange(request, wire.Message{Status: 200, Fields: head, Body: body, Trailers: outcome})
			assert.Equal(t, body, reply.Body)
			assert.Equal(t, outcome, reply.Trailers.Normal())
		}

		// A server may end a streaming call while its client is still sending.
		call := p.Client.Begin(request)
		p.Origin.Next().Send(trailersOnly)
		reply = call.Reply()
		assert.True(t, reply.HeadOnly)
		assert.Equal(t, "5", reply.Fields.Get("grpc-status"))
	})
}
