// Package idp deals with identity providers: it fetches their keys, verifies
// their tokens, and completes logins at OpenID Connect providers and GitHub.
package idp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

const (
	maxReplySize = 1 << 20
	maxHeadSize  = 64 << 10
	callTimeout  = 10 * time.Second
)

// Client makes calls that are bounded in time and size.
type Client struct {
	*http.Client
	budget Budget
}

// NewClient returns a client. The settings may be nil, and so may guard, which can refuse each address that is dialled.
func NewClient(settings *route.UpstreamTLS, guard func(network, address string, _ syscall.RawConn) error, budget Budget) (*Client, error) {
	config, err := certs.ClientConfig(*cmp.Or(settings, &route.UpstreamTLS{}))
	if err != nil {
		return nil, err
	}
	proxy := http.ProxyFromEnvironment
	if guard != nil {
		proxy = nil // it would connect where the guard cannot see
	}
	client := &http.Client{
		Timeout: callTimeout,
		Transport: boundedTransport{&http.Transport{
			Proxy:                  proxy,
			DialContext:            (&net.Dialer{Timeout: callTimeout, Control: guard}).DialContext,
			TLSClientConfig:        config,
			TLSHandshakeTimeout:    callTimeout,
			IdleConnTimeout:        4 * time.Second, // shorter than servers wait, as a code cannot be sent twice
			MaxConnsPerHost:        64,
			MaxResponseHeaderBytes: maxHeadSize,
		}, budget},
		// A redirect could lead a secret elsewhere, or a request for keys off HTTPS.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Client{client, budget}, nil
}

type boundedTransport struct {
	*http.Transport
	budget Budget
}

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		m, kept := request.Context().Value(meterKey{}).(*meter)
		if !kept {
			m = &meter{budget: t.budget}
		}
		response.Body = meteredBody{http.MaxBytesReader(nil, response.Body, maxReplySize), m, kept}
	}
	return response, err
}

// getJSON returns the body of a 200. The bearer token may be empty.
func getJSON(ctx context.Context, client *Client, url, bearer string) ([]byte, error) {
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
