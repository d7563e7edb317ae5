//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// reply is the body that the backend sends.
func (w workload) reply() string {
	const pattern = "0123456789abcdef"
	return strings.Repeat(pattern, w.replySize/len(pattern)+1)[:w.replySize]
}

// verify checks that s does the whole job: the protocol, the certificate, the
// body, and forwarding fields that replace the client's.
func (tb *testbed) verify(ctx context.Context, s *server, w workload) error {
	var protocols http.Protocols
	protocols.SetHTTP1(!w.http2)
	protocols.SetHTTP2(w.http2)
	protocols.SetUnencryptedHTTP2(w.http2)
	transport := &http.Transport{
		Protocols:       &protocols,
		TLSClientConfig: &tls.Config{RootCAs: tb.roots, MinVersion: tls.VersionTLS13},
	}
	defer transport.CloseIdleConnections()

	body, err := get(ctx, transport, w.url(s.address), s.extras.replyFields...)
	if err != nil {
		return err
	}
	if body != w.reply() {
		return fmt.Errorf("the reply is not the backend's: %d bytes, starting %.40q", len(body), body)
	}
	if s.relays {
		return nil
	}
	fields, err := get(ctx, transport, w.url(s.address)+"fields")
	if err != nil {
		return err
	}
	if want := fmt.Sprintf("%[1]s %[2]s %[3]s %[1]s %[2]s", s.address, s.address.Addr(), w.scheme()); fields != want {
		return fmt.Errorf("the backend got Host, X-Forwarded-For, -Proto, -Host and X-Real-IP as %q, not %q", fields, want)
	}
	return nil
}

// verifyRecords checks that s has counted and logged every request if it was to,
// and that it has not otherwise: a feature that does nothing costs nothing.
func (s *server) verifyRecords(ctx context.Context) error {
	if s.program.binary != sluiceBinary || s.relays {
		return nil
	}
	metrics, err := get(ctx, &http.Transport{DisableKeepAlives: true}, fmt.Sprintf("http://%s/metrics", s.admin))
	if err != nil {
		return err
	}
	var counted float64
	if match := regexp.MustCompile(`sluice_requests_total.*status="2xx"} (.+)`).FindStringSubmatch(metrics); match != nil {
		if counted, err = strconv.ParseFloat(match[1], 64); err != nil {
			return err
		}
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

// get returns the body of a 200 that has the fields.
func get(ctx context.Context, transport http.RoundTripper, url string, fields ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Real-IP"} {
		request.Header.Set(name, "from-the-client")
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %s", url, response.Status)
	}
	for _, name := range fields {
		if response.Header.Get(name) == "" {
			return "", fmt.Errorf("%s answers without %s", url, name)
		}
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
