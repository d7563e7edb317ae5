//go:build e2e

package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/test/internal/marked"
	"github.com/sluice/sluice/test/internal/wire"
)

// upstreamVariable holds an upstreamSpec, and makes the test's program that upstream.
const upstreamVariable = "SLUICE_SOAK_UPSTREAM"

type upstreamSpec struct {
	Pool, Address string
	// Certificate and Key are PEM, or empty.
	Certificate, Key string
}

// An upstream writes one of these words to its journal before it acts, so that a kill loses none.
const (
	listening = "listening"
	took      = "took"
	replying  = "replying"
	corrupt   = "corrupt"
)

func journal(word, text string) { fmt.Println(word, text) }

func runUpstream(text string) error {
	var spec upstreamSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends with the test, however that ends
		os.Exit(0)
	}()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", spec.Address)
	if err != nil {
		return err
	}
	if spec.Key != "" {
		pair, err := tls.X509KeyPair([]byte(spec.Certificate), []byte(spec.Key))
		if err != nil {
			return err
		}
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}})
	}
	journal(listening, spec.Address)
	if spec.Pool == tcpPool {
		return echoTCP(listener)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/http/{id}", spec.serveHTTP)
	mux.HandleFunc("/websocket/{id}", spec.echoWebSocket)
	mux.Handle(grpcMethod, grpc.NewServer(grpc.UnknownServiceHandler(spec.echoGRPC)))
	server := &http.Server{Handler: mux, Protocols: new(http.Protocols), ReadHeaderTimeout: wire.Patience, ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server.Serve(listener)
}

// signature says who answered which request. Replies are made from it.
func signature(pool, id string) string { return pool + "/" + id }

func (s upstreamSpec) serveHTTP(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	number := func(name string) int {
		n, _ := strconv.Atoi(r.URL.Query().Get(name)) // a damaged one shows in the body that it measures
		return n
	}
	journal(took, id+" "+r.Method)
	if err := marked.Expect(r.Body, marked.Body(id, number("up"))); err != nil {
		if errors.Is(err, marked.ErrCorrupt) {
			journal(corrupt, id+": "+err.Error())
		}
		panic(http.ErrAbortHandler)
	}
	time.Sleep(time.Duration(number("wait")) * time.Millisecond) // so that kills find requests to retry
	journal(replying, id)
	w.Header().Set("Signature", signature(s.Pool, id))
	if number("sized") == 1 {
		w.Header().Set("Content-Length", strconv.Itoa(number("down")))
	}
	_, _ = io.Copy(w, bytes.NewReader(marked.Body(signature(s.Pool, id), number("down"))))
}

func (s upstreamSpec) echoWebSocket(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	journal(took, id+" "+r.Method)
	journal(replying, id)
	w.Header().Set("Signature", signature(s.Pool, id))
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	stream := websocket.NetConn(r.Context(), conn, websocket.MessageBinary)
	defer stream.Close()
	_, _ = io.Copy(stream, stream)
}

const grpcMethod = "/soak.Echo/Echo"

func (s upstreamSpec) echoGRPC(_ any, stream grpc.ServerStream) error {
	id := strings.Join(metadata.ValueFromIncomingContext(stream.Context(), "id"), ",")
	journal(took, id+" "+http.MethodPost)
	stream.SetTrailer(metadata.Pairs("signature", signature(s.Pool, id)))
	for {
		var message wrapperspb.BytesValue
		if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}

func echoTCP(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		journal(took, "")
		go func() {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}()
	}
}
