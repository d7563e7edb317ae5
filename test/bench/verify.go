//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const callTimeout = 10 * time.Second

// transport speaks only the protocol of w.
func (tb *testbed) transport(w workload) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(!w.http2)
	protocols.SetHTTP2(w.http2)
	protocols.SetUnencryptedHTTP2(w.http2)
	return &http.Transport{Protocols: &protocols, TLSClientConfig: tb.clientTLS(), MaxIdleConnsPerHost: w.connections}
}

func (tb *testbed) clientTLS() *tls.Config {
	return &tls.Config{RootCAs: tb.roots, MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519}}
}

// verify checks that s does the whole job: the protocol, the certificate, both
// bodies, the cookies, and forwarding fields that replace the client's.
func (tb *testbed) verify(ctx context.Context, s *server, w workload) error {
	if w.grpc {
		return tb.verifyGRPC(ctx, s, w)
	}
	transport := tb.transport(w)
	defer transport.CloseIdleConnections()

	call := w.call(s.address)
	call.replyFields = s.extras.replyFields
	if err := call.expect(ctx, transport, w.reply()); err != nil {
		return err
	}
	if w.bodySize > 0 {
		if err := call.to("/echo").expect(ctx, transport, call.body); err != nil {
			return err
		}
	}
	if w.browser {
		if err := call.to("/cookies").expect(ctx, transport, cookies()); err != nil {
			return err
		}
	}
	if s.relays {
		return nil
	}
	for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Real-IP"} {
		call.fields = append(call.fields, field{name, "from-the-client"})
	}
	// The backend answers with Host and those four.
	return call.to("/fields").expect(ctx, transport, fmt.Sprintf("%[1]s %[2]s %[3]s %[1]s %[2]s", s.address, s.address.Addr(), w.scheme()))
}

// verifyRecords checks that s has counted and logged every request if it was to,
// and that it has not otherwise: a feature that does nothing costs nothing.
func (s *server) verifyRecords(ctx context.Context) error {
	if s.program.binary != sluiceBinary || s.relays {
		return nil
	}
	metrics, err := call{scheme: "http", address: s.admin, path: "/metrics"}.fetch(ctx, &http.Transport{DisableKeepAlives: true, DisableCompression: true})
	if err != nil {
		return err
	}
	var counted float64
	var revisited int
	for _, match := range regexp.MustCompile(`sluice_requests_total.*status="2xx"} (.+)`).FindAllStringSubmatch(metrics, -1) {
		count, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			return err
		}
		counted += count
		if count > 1 {
			revisited++
		}
	}
	// Each host has a series, and had one request before the load.
	if want := min(s.hosts, s.served); revisited < want {
		return fmt.Errorf("the load reached %d hosts, not %d", revisited, want)
	}
	output, err := os.ReadFile(s.logFile)
	if err != nil {
		return err
	}
	logged := bytes.Count(output, []byte(`"status":200,`))
	asPlanned := func(on bool, count int) bool { return on && count >= s.served || !on && count == 0 }
	if !asPlanned(s.extras.metrics, int(counted)) || !asPlanned(s.extras.accessLog, logged) {
		return fmt.Errorf("of %d requests, it counted %.0f and logged %d", s.served, counted, logged)
	}
	return nil
}

// call is a request that this program sends itself.
type call struct {
	scheme  string
	address netip.AddrPort
	// host is the address if empty. A body makes the call a POST.
	host, path, body string
	fields           []field
	// replyFields are the names of fields that the reply must have.
	replyFields []string
}

func (c call) to(path string) call {
	c.path = path
	return c
}

func (c call) url() string { return fmt.Sprintf("%s://%s%s", c.scheme, c.address, c.path) }

// send returns the body of a 200.
func (c call) send(ctx context.Context, transport http.RoundTripper) (io.ReadCloser, error) {
	method := http.MethodGet
	if c.body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url(), strings.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	request.Host = c.host
	for _, f := range c.fields {
		request.Header.Set(f.name, f.value)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s answers %s", c.url(), response.Status)
	}
	for _, name := range c.replyFields {
		if response.Header.Get(name) == "" {
			response.Body.Close()
			return nil, fmt.Errorf("%s answers without %s", c.url(), name)
		}
	}
	return response.Body, nil
}

func (c call) fetch(ctx context.Context, transport http.RoundTripper) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := c.send(ctx, transport)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	return string(text), err
}

func (c call) expect(ctx context.Context, transport http.RoundTripper, want string) error {
	got, err := c.fetch(ctx, transport)
	if err == nil && got != want {
		return fmt.Errorf("%s answers %.100q (%d bytes), not %.100q (%d)", c.url(), got, len(got), want, len(want))
	}
	return err
}
