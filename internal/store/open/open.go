// Package open picks the backend that a store's URL names.
package open

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/bolt"
	"github.com/sluice/sluice/internal/store/kubernetes"
	"github.com/sluice/sluice/internal/store/memory"
	"github.com/sluice/sluice/internal/store/postgres"
	"github.com/sluice/sluice/internal/store/redis"
)

// Options holds what a URL does not say.
type Options struct {
	// Kubeconfig is the file that leads to the cluster, or empty for the usual search.
	Kubeconfig string
}

// Store returns the store at a URL, without waiting for it. No error quotes the URL, which may hold a password.
func Store(address string, options Options) (store.Store, error) {
	switch scheme, rest, _ := strings.Cut(address, ":"); {
	case address == "memory:":
		return memory.New(), nil
	case scheme == "file" && rest != "":
		path, err := filepath.Abs(rest)
		if err != nil {
			return nil, err
		}
		return bolt.New(path), nil
	case !strings.HasPrefix(rest, "//"):
	case scheme == "redis" || scheme == "rediss":
		return server(address, redis.Open)
	case scheme == "postgres" || scheme == "postgresql":
		return server(address, postgres.Open)
	case scheme == "kubernetes":
		return kubernetes.Open(strings.TrimPrefix(rest, "//"), options.Kubeconfig)
	}
	return nil, errors.New(`the store's URL must be "memory:", "file:PATH", "redis://…", "rediss://…", "postgres://…" or "kubernetes://NAMESPACE"`)
}

// server refuses a URL in which part of a password could be taken for a host, port or database, as errors name those.
func server[S store.Store](address string, open func(*url.URL) (S, error)) (store.Store, error) {
	parsed, err := url.Parse(address)
	if err == nil {
		_, err = url.ParseQuery(parsed.RawQuery)
	}
	if err != nil || strings.Contains(address, "#") || strings.Contains(parsed.RawPath+parsed.EscapedPath()+parsed.RawQuery, "@") {
		return nil, errors.New(`the store's URL is malformed: check its host and port, and percent-encode any of "@/?#%; " in a password or a parameter`)
	}
	s, err := open(parsed)
	if err != nil {
		return nil, err
	}
	return s, nil
}
