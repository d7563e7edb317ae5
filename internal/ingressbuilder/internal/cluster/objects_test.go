package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
)

func values(value string) build.Object {
	return build.Object{
		Ref:     build.Ref{Kind: build.ConfigMap, Namespace: "lab", Name: "values"},
		Labels:  map[string]string{build.BuilderLabel: "sluice", build.DeploymentLabel: "shop"},
		Content: build.Content{Data: map[string]string{"A": value}},
	}
}

// stalledServer holds one ConfigMap, and its watches never tell of a change.
func stalledServer(t *testing.T, first build.Object) *Cluster {
	var stored atomic.Pointer[object]
	var version atomic.Int32
	put := func(content build.Content) {
		stored.Store(&object{Content: content, ObjectMeta: metav1.ObjectMeta{
			Namespace: first.Namespace, Name: first.Name, Labels: first.Labels, ResourceVersion: fmt.Sprint(version.Add(1)),
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: fieldManager, FieldsV1: metav1.NewFieldsV1("{}")}},
		}})
	}
	put(first.Content)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			var content build.Content
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&content))
			put(content)
		}
		data, err := json.Marshal(stored.Load())
		assert.NoError(t, err)
		switch last := path.Base(r.URL.Path); {
		case r.FormValue("sendInitialEvents") != "":
			w.WriteHeader(http.StatusUnprocessableEntity)
		case r.FormValue("watch") != "":
			<-r.Context().Done()
		case last == first.Name:
			_, _ = w.Write(data)
		case last == first.Kind.Resource():
			fmt.Fprintf(w, `{"metadata": {}, "items": [%s]}`, data)
		default:
			fmt.Fprint(w, `{"metadata": {}}`)
		}
	}))
	t.Cleanup(server.Close)

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: test, cluster: {server: %q}}]
contexts: [{name: test, context: {cluster: test}}]
current-context: test`, server.URL), 0o600))
	c, err := Connect(kubeconfig, nil)
	require.NoError(t, err)
	return c
}

func TestAWatchThatIsBehindDoesNotSpareAWrite(t *testing.T) {
	objects := stalledServer(t, values("old")).Objects()
	assert.False(t, objects.Complete(), "nothing has been listed")
	var running sync.WaitGroup
	running.Go(func() { objects.Run(t.Context(), func(string) {}) })
	t.Cleanup(running.Wait)
	require.True(t, objects.AwaitListed(t.Context()))
	assert.True(t, objects.Complete())

	var writes []bool
	for _, value := range []string{"old", "new", "old", "old"} {
		wrote, err := objects.Ensure(t.Context(), Owner{"sluice", "shop"}, values(value))
		require.NoError(t, err)
		writes = append(writes, wrote)
	}
	assert.Equal(t, []bool{false, true, true, false}, writes)
}
