// Command app is the application in the pods of a test's node.
//
// "app serve VERSION" answers on port 8080, over HTTP/1.1 and h2c, until SIGTERM,
// and then finishes the requests in flight:
//
//   - gRPC calls reach the standard health service.
//   - A WebSocket gets each of its messages back.
//   - Any other request gets its method, target and body back, and App-* fields that say who answered whom.
//     That takes as long as the query parameter "last" says, such as "5s".
//
// After the version, "abrupt" makes it exit at once on SIGTERM, and "failing" makes it answer 500.
//
// "app run", the image's default, only waits for SIGTERM, which is all that a pod's sandbox has to do.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// workTime is how long a reply takes, so that a shutdown under load finds requests in flight.
const workTime = 20 * time.Millisecond

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	switch {
	case slices.Equal(args, []string{"run"}):
		<-ctx.Done()
		return nil
	case len(args) >= 2 && args[0] == "serve":
		return serve(ctx, args[1], args[2:])
	default:
		return fmt.Errorf("got %q: want run, or serve VERSION [abrupt] [failing]", args)
	}
}

func serve(ctx context.Context, version string, traits []string) error {
	pod, err := os.Hostname()
	if err != nil {
		return err
	}
	app := application{version: version, pod: pod, failing: slices.Contains(traits, "failing"), calls: grpc.NewServer()}
	grpc_health_v1.RegisterHealthServer(app.calls, health.NewServer())
	server := &http.Server{Addr: ":8080", Handler: app, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		if slices.Contains(traits, "abrupt") {
			return nil
		}
		return server.Shutdown(context.WithoutCancel(ctx)) // the kubelet sets the limit
	}
}

type application struct {
	version, pod string
	failing      bool
	calls        *grpc.Server
}

func (a application) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Content-Type") == "application/grpc":
		a.calls.ServeHTTP(w, r)
	case r.Header.Get("Upgrade") == "websocket":
		echoMessages(w, r)
	default:
		a.echoRequest(w, r)
	}
}

func (a application) echoRequest(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	last, _ := time.ParseDuration(r.URL.Query().Get("last")) // most requests have none
	time.Sleep(max(workTime, last))
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("App-Version", a.version)
	w.Header().Set("App-Pod", a.pod)
	w.Header().Set("App-Forwarded-For", r.Header.Get("X-Forwarded-For"))
	if a.failing {
		w.WriteHeader(http.StatusInternalServerError)
	}
	fmt.Fprintf(w, "%s %s %s", r.Method, r.RequestURI, body)
}

func echoMessages(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}
