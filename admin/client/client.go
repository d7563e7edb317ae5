// Package client calls the admin API of a running Sluice. A refusal is an [*Error].
package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// DefaultServer is where the admin listener is, unless it is configured otherwise.
const DefaultServer = "http://127.0.0.1:7555"

const (
	maxAnswer = 256 << 20
	maxEvent  = 4 << 20
)

// Client is safe for concurrent use. Only its contexts limit how long a call takes.
type Client struct {
	// HTTP may be replaced before the first call.
	HTTP *http.Client

	server, token string
	scope         Scope
}

// New returns a client of the server at that URL, or at that host and port. The token may be empty.
func New(server, token string) (*Client, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(server, "?#") {
		return nil, fmt.Errorf("the server must be a URL such as %s", DefaultServer)
	}
	// A redirect would turn a write into a read that seems to succeed.
	noRedirects := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Client{HTTP: noRedirects, server: strings.TrimRight(server, "/"), token: strings.TrimSpace(token)}, nil
}

// WriteOptions qualify a write.
type WriteOptions struct {
	DryRun bool
	// IfMatch is the resource version that the object must still have. Under it, a redacted secret is kept.
	IfMatch string
}

// Status returns the state of the replica that answers.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, request{path: "status"})
}

// Hosts returns the hosts that are being served, from every source.
func (c *Client) Hosts(ctx context.Context) (List[Host], error) {
	return call[List[Host]](ctx, c, request{path: "hosts"})
}

// Certificates returns the state of each name's certificate.
func (c *Client) Certificates(ctx context.Context) (List[Certificate], error) {
	return call[List[Certificate]](ctx, c, request{path: "certificates"})
}

// Replicas returns the processes that share the store. With a warning, some may be missing.
func (c *Client) Replicas(ctx context.Context) (List[Replica], error) {
	return call[List[Replica]](ctx, c, request{path: "replicas"})
}

// Stats returns the traffic of the last window.
func (c *Client) Stats(ctx context.Context, window time.Duration) (Stats, error) {
	return call[Stats](ctx, c, request{path: "stats", query: url.Values{"window": {window.String()}}})
}

// StreamStats calls each about once a second, until ctx or the stream ends, and returns why.
func (c *Client) StreamStats(ctx context.Context, window time.Duration, each func(Stats)) error {
	body, err := c.open(ctx, request{path: "stats/stream", query: url.Values{"window": {window.String()}}})
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEvent)
	for lines.Scan() {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			var stats Stats
			if err := json.Unmarshal(data, &stats); err != nil {
				return err
			}
			each(stats)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return io.EOF
}

// Explain says what would serve a request. The method defaults to GET, and the header may be nil.
func (c *Client) Explain(ctx context.Context, method, target string, header http.Header) (Explanation, error) {
	query := url.Values{"url": {target}, "method": {method}}
	for name, values := range header {
		for _, value := range values {
			query.Add("header", name+": "+value)
		}
	}
	return call[Explanation](ctx, c, request{path: "explain", query: query})
}

// write does not take any JSON, which another server might send, for a success.
func (c *Client) write(ctx context.Context, r request) (Outcome, error) {
	outcome, err := call[Outcome](ctx, c, r)
	if err == nil && len(outcome.Results) == 0 {
		err = c.unexpected(http.StatusOK)
	}
	return outcome, err
}

type request struct {
	method, path string
	query        url.Values
	options      WriteOptions
	contentType  string
	body         []byte
}

func call[T any](ctx context.Context, c *Client, r request) (answer T, _ error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxAnswer))
	if err != nil {
		return answer, err
	}
	if json.Unmarshal(data, &answer) != nil {
		return answer, c.unexpected(http.StatusOK)
	}
	return answer, nil
}

func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	if r.options.DryRun {
		if r.query == nil {
			r.query = url.Values{}
		}
		r.query.Set("dryRun", "true")
	}
	target := strings.TrimSuffix(c.server+"/api/v1/"+r.path+"?"+r.query.Encode(), "?")
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if r.options.IfMatch != "" {
		req.Header.Set("If-Match", strconv.Quote(r.options.IfMatch))
	}
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	response, err := c.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusCreated {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal struct {
		Error Error `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&refusal)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	} else if err != nil || refusal.Error.Code == "" {
		return nil, c.unexpected(response.StatusCode)
	}
	refusal.Error.StatusCode = response.StatusCode
	return nil, &refusal.Error
}

func (c *Client) unexpected(status int) error {
	return &Error{StatusCode: status, Code: "UNEXPECTED_ANSWER", Message: fmt.Sprintf("%s answered %d, but not as Sluice's admin API does: check that it is the admin listener", c.server, status)}
}
