package kubeclient

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

func secrets() Query { return Query{Resource: "secrets", Kind: &corev1.Secret{}} }

func TestANewListReportsOnlyWhatDiffers(t *testing.T) {
	m := NewMirror(nil, secrets())
	same := secret("same", "1")
	require.NoError(t, m.shelves[0].Replace([]any{same, secret("changed", "1"), secret("gone", "1")}, ""))
	require.Len(t, m.Take(), 3)

	require.NoError(t, m.shelves[0].Replace([]any{secret("same", "1"), secret("changed", "2"), secret("new", "1")}, ""))
	assert.ElementsMatch(t, []Update{{Object: secret("changed", "2")}, {Object: secret("new", "1")}, {Object: secret("gone", "1"), Gone: true}}, m.Take())
	assert.Same(t, same, m.Get("secrets", "shop", "same"), "the caller's copy stays the only one")
}

func TestAnObjectHasGoneOnceNoQuerySelectsIt(t *testing.T) {
	m := NewMirror(dropAnnotations, secrets(), secrets())
	for _, shelf := range m.shelves {
		assert.Equal(t, []string{"secrets"}, m.Pending())
		require.NoError(t, shelf.Replace(nil, ""))
		require.NoError(t, shelf.Add(secret("a", "1")))
	}
	assert.Empty(t, m.Pending())
	for i, gone := range []bool{false, true} {
		require.NoError(t, m.shelves[i].Delete(secret("a", "1")))
		assert.Equal(t, []Update{{Object: stripped(secret("a", "1")), Gone: gone}}, m.Take())
	}
}

func TestAServerThatCannotStreamListsIsAskedUntilItGivesAWholeOne(t *testing.T) {
	list := encodings(t, listOf(secret("a", "1")))["protobuf"]
	replies := make(chan func(http.ResponseWriter))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("sendInitialEvents") != "":
			w.WriteHeader(http.StatusUnprocessableEntity)
		case r.FormValue("watch") != "":
			<-r.Context().Done()
		default:
			select {
			case reply := <-replies:
				reply(w)
			case <-r.Context().Done():
			}
		}
	}))
	t.Cleanup(server.Close)
	m := runMirror(t, server.URL, secrets())

	replies <- func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) }
	await(t, m, func() bool { return len(m.Failures()) > 0 })
	assert.Contains(t, m.Failures()[0], "fails to show secrets")
	replies <- func(w http.ResponseWriter) { _, _ = w.Write(list[:len(list)/2]) }
	replies <- func(w http.ResponseWriter) { _, _ = w.Write(list) }
	await(t, m, func() bool { return len(m.Pending()) == 0 })
	assert.Empty(t, m.Failures())
	assert.Equal(t, []Update{{Object: stripped(secret("a", "1"))}}, m.Take())
}

// custom has no protobuf encoding, like a custom resource.
type custom struct {
	metav1.TypeMeta `json:",inline"`
	meta            `json:"metadata"`
}

type meta struct {
	metav1.ObjectMeta `json:",inline"`

	Unmarshal struct{} `json:"-"` // hides the method of ObjectMeta
}

func (c *custom) DeepCopyObject() runtime.Object {
	return &custom{c.TypeMeta, meta{ObjectMeta: *c.DeepCopy()}}
}

func TestAResourceThatIsNotInstalledIsAFailureUnlessOptional(t *testing.T) {
	var installed, watchRefused atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, runtime.ContentTypeJSON, r.Header.Get("Accept"))
		switch {
		case !installed.Load():
			if r.FormValue("watch") != "" && r.FormValue("sendInitialEvents") == "" {
				watchRefused.Store(true)
			}
			http.NotFound(w, r)
		case r.FormValue("sendInitialEvents") != "":
			w.WriteHeader(http.StatusUnprocessableEntity)
		case r.FormValue("watch") != "":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"metadata": {"resourceVersion": "2"}, "items": [{"metadata": {"namespace": "shop", "name": "a"}}]}`)
		}
	}))
	t.Cleanup(server.Close)
	required := runMirror(t, server.URL, Query{Resource: "widgets", Kind: &custom{}})
	optional := runMirror(t, server.URL, Query{Resource: "widgets", Kind: &custom{}, Optional: true})

	await(t, required, func() bool { return len(required.Failures()) > 0 })
	assert.Equal(t, []string{"widgets"}, required.Pending())
	await(t, optional, func() bool { return len(optional.Pending()) == 0 })
	assert.Empty(t, optional.Objects())

	require.Eventually(t, watchRefused.Load, 15*time.Second, time.Millisecond)
	installed.Store(true)
	await(t, optional, func() bool {
		assert.Empty(t, optional.Failures())
		return optional.Get("widgets", "shop", "a") != nil
	})
}

func coreClient(t *testing.T, server string) *rest.RESTClient {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: test, cluster: {server: %q}}]
contexts: [{name: test, context: {cluster: test}}]
current-context: test`, server), 0o600))
	connection, err := Connect(kubeconfig, 100)
	require.NoError(t, err)
	api, err := connection.Groups()
	require.NoError(t, err)
	return api.Core
}

func runMirror(t *testing.T, server string, query Query) *Mirror {
	query.Client = coreClient(t, server)
	m := NewMirror(dropAnnotations, query)
	var running sync.WaitGroup
	running.Go(func() { m.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return m
}

func await(t *testing.T, m *Mirror, condition func() bool) {
	for timeout := time.After(15 * time.Second); !condition(); {
		select {
		case <-m.Changed():
		case <-timeout:
			require.FailNow(t, "the mirror did not change as it should")
		}
	}
}
