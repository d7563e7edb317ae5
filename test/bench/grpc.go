//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/protobuf/proto"
)

const (
	grpcMethod      = testpb.BenchmarkService_UnaryCall_FullMethodName
	grpcRequestSize = 128
)

type grpcBackend struct {
	testpb.UnimplementedBenchmarkServiceServer
}

func (grpcBackend) UnaryCall(_ context.Context, request *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	if got := request.GetPayload().GetBody(); string(got) != filler(grpcRequestSize) {
		return nil, fmt.Errorf("the request's payload is %q", got)
	}
	return grpcReply(int(request.GetResponseSize())), nil
}

func serveGRPC(addressFile string) error {
	address, err := os.ReadFile(addressFile)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", string(address))
	if err != nil {
		return err
	}
	// These two leave more of the core to the load generator.
	debug.SetGCPercent(1000)
	server := grpc.NewServer(grpc.NumStreamWorkers(64))
	testpb.RegisterBenchmarkServiceServer(server, grpcBackend{})
	return server.Serve(listener)
}

func (w workload) grpcRequest() *testpb.SimpleRequest {
	return &testpb.SimpleRequest{ResponseSize: int32(w.replySize), Payload: &testpb.Payload{Body: []byte(filler(grpcRequestSize))}}
}

func grpcReply(size int) *testpb.SimpleResponse {
	return &testpb.SimpleResponse{Payload: &testpb.Payload{Body: []byte(filler(size))}}
}

// grpcFrames returns a call's body, and the length of its reply's.
func (w workload) grpcFrames() (request []byte, replySize int, err error) {
	message, err := proto.Marshal(w.grpcRequest())
	// A message follows a flag for compression and its length.
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	return append(prefix, message...), len(prefix) + proto.Size(grpcReply(w.replySize)), err
}

// verifyGRPC makes a call with a real client, which also reads the trailers.
func (tb *testbed) verifyGRPC(ctx context.Context, s *server, w workload) error {
	security := insecure.NewCredentials()
	if w.tls {
		security = credentials.NewTLS(tb.clientTLS())
	}
	conn, err := grpc.NewClient(s.address.String(), grpc.WithTransportCredentials(security), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := testpb.NewBenchmarkServiceClient(conn).UnaryCall(ctx, w.grpcRequest())
	if err == nil && !proto.Equal(reply, grpcReply(w.replySize)) {
		return fmt.Errorf("the reply is not the backend's: %.100s", reply)
	}
	return err
}
