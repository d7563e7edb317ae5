package kubeclient

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASingleObjectIsAskedForByNameUntilItIsStopped(t *testing.T) {
	events, ended := make(chan string), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/api/v1/namespaces/shop/secrets", r.URL.Path)
		if r.FormValue("fieldSelector") != "metadata.name=a" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		defer close(ended)
		for w.Header().Set("Content-Type", "application/json"); ; {
			select {
			case kind := <-events:
				fmt.Fprintf(w, `{"type": %q, "object": {"apiVersion": "v1", "kind": "Secret", "metadata":
					{"name": "a", "resourceVersion": "1", "annotations": {"k8s.io/initial-events-end": "true"}}}}`, kind)
				_ = http.NewResponseController(w).Flush()
			case <-r.Context().Done():
				return
			}
		}
	}))
	t.Cleanup(server.Close)
	s := NewSingles[string](dropAnnotations)
	ctx, cancel := context.WithCancel(t.Context())
	defer s.Wait()
	defer cancel()
	next := func(name string) Reading {
		select {
		case <-s.Changed():
		case <-time.After(20 * time.Second):
			require.FailNow(t, "nothing has changed")
		}
		return s.Take()[name]
	}
	query := secrets()
	query.Client, query.Namespace, query.Name = coreClient(t, server.URL), "shop", "a"

	s.Start(ctx, "a", query)
	events <- "BOOKMARK"
	assert.Equal(t, Reading{Read: true}, next("a"))
	events <- "ADDED"
	added := next("a").Object
	assert.Equal(t, "a", added.GetName())
	assert.Empty(t, added.GetAnnotations())
	events <- "DELETED"
	assert.Equal(t, Reading{Read: true}, next("a"))
	s.Stop("a")
	<-ended

	query.Name = "b"
	s.Start(ctx, "b", query)
	refused := next("b")
	assert.True(t, refused.Forbidden && !refused.Read)
	assert.Contains(t, refused.Failure, "refuses to show secrets named b in namespace shop")
}
