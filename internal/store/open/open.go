// Package open picks the backend that a store's URL names.
package open

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/bolt"
	"github.com/sluice/sluice/internal/store/memory"
)

// Options holds what a URL does not say.
type Options struct {
	// Kubeconfig is the file that leads to the cluster, or empty for the usual search.
	Kubeconfig string
}

// Store returns the store at url, without waiting for it. No error quotes the URL, which may hold a password.
func Store(url string, _ Options) (store.Store, error) {
	switch scheme, rest, _ := strings.Cut(url, ":"); {
	case url == "memory:":
		return memory.New(), nil
	case scheme == "file" && rest != "":
		path, err := filepath.Abs(rest)
		if err != nil {
			return nil, err
		}
		return bolt.New(path), nil
	}
	return nil, errors.New(`the store's URL is not "memory:" or "file:PATH"`)
}
