//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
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

	body, err := get(ctx, transport, w.url(s.address))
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

func get(ctx context.Context, transport http.RoundTripper, url string) (string, error) {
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
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
