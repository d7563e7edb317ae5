package login

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// Browser keeps cookies and follows redirects. Names in ".test" lead to
// Sluice, and it reaches nothing else but loopback.
type Browser struct {
	Jar http.CookieJar

	t      testing.TB
	user   string
	client *http.Client
}

// Page is a reply, and the URL that gave it.
type Page struct {
	URL    *url.URL
	Status int
	Proto  string
	Header http.Header
	Body   string
}

// NewBrowser returns a browser that a provider knows as user. It speaks HTTP/2 over TLS, and else HTTP/1.1.
func NewBrowser(t testing.TB, s *harness.Sluice, user string) *Browser {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	transport := &http.Transport{
		ForceAttemptHTTP2: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			switch {
			case strings.HasSuffix(address, ".test:80"):
				address = s.HTTP
			case strings.HasSuffix(address, ".test:443"):
				address = s.HTTPS
			case !strings.HasPrefix(address, "127.0.0.1:"):
				return nil, fmt.Errorf("the browser was sent away, to %s", address)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Browser{jar, t, user, &http.Client{Jar: jar, Transport: transport, Timeout: wire.Patience, CheckRedirect: stay}}
}

// Step fetches a URL, and follows no redirect. Fields have the form "Name: value".
func (b *Browser) Step(address string, fields ...string) Page {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, address, nil)
	require.NoError(b.t, err)
	if request.URL.Query().Has("client_id") {
		request.URL.RawQuery += "&login_hint=" + url.QueryEscape(b.user)
	}
	request.Header.Set("Accept", "text/html,*/*;q=0.8")
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		request.Header.Set(name, value)
	}
	response, err := b.client.Do(request)
	require.NoError(b.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	return Page{request.URL, response.StatusCode, response.Proto, response.Header, string(body)}
}

// Open fetches a URL, and returns the page at which the redirects end.
func (b *Browser) Open(address string, fields ...string) Page {
	b.t.Helper()
	for range 10 {
		page := b.Step(address, fields...)
		if page.Status/100 != 3 {
			return page
		}
		address = b.Next(page).String()
	}
	require.FailNow(b.t, "the redirects do not end", address)
	return Page{}
}

// Next returns where a page redirects to.
func (b *Browser) Next(page Page) *url.URL {
	b.t.Helper()
	require.Equal(b.t, 3, page.Status/100, "%d: %s", page.Status, page.Body)
	next, err := page.URL.Parse(page.Header.Get("Location"))
	require.NoError(b.t, err)
	return next
}
