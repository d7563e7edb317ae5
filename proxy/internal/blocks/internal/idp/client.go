// Package idp deals with identity providers: it fetches their keys, verifies
// their tokens, and completes logins at OpenID Connect providers and GitHub.
package idp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

const (
	maxReplySize = 1 << 20
	callTimeout  = 10 * time.Second
)

// NewClient returns a client whose every call is bounded in time and size. The settings may be nil.
func NewClient(settings *route.UpstreamTLS) (*http.Client, error) {
	config, err := certs.ClientConfig(*cmp.Or(settings, &route.UpstreamTLS{}))
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Timeout: callTimeout,
		Transport: boundedTransport{&http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			TLSClientConfig:        config,
			TLSHandshakeTimeout:    callTimeout,
			IdleConnTimeout:        4 * time.Second, // shorter than servers wait, as a code cannot be sent twice
			MaxConnsPerHost:        64,
			MaxResponseHeaderBytes: maxReplySize,
		}},
		// A redirect could lead a secret elsewhere, or a request for keys off HTTPS.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

type boundedTransport struct{ *http.Transport }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplySize)
	}
	return response, err
}

// getJSON returns the body of a 200. The bearer token may be empty.
func getJSON(ctx context.Context, client *http.Client, url, bearer string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s answered %d", url, response.StatusCode)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the reply of %s, of at most 1 MiB: %w", url, err)
	}
	return body, nil
}
