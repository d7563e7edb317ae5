package kubeclient

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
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
	m := runMirror(t, server.URL)

	replies <- func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) }
	await(t, m, func() bool { return len(m.Failures()) > 0 })
	assert.Contains(t, m.Failures()[0], "fails to show secrets")
	replies <- func(w http.ResponseWriter) { _, _ = w.Write(list[:len(list)/2]) }
	replies <- func(w http.ResponseWriter) { _, _ = w.Write(list) }
	await(t, m, func() bool { return len(m.Pending()) == 0 })
	assert.Empty(t, m.Failures())
	assert.Equal(t, []Update{{Object: stripped(secret("a", "1"))}}, m.Take())
}

func runMirror(t *testing.T, server string) *Mirror {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: test, cluster: {server: %q}}]
contexts: [{name: test, context: {cluster: test}}]
current-context: test`, server), 0o600))
	connection, err := Connect(kubeconfig, 100)
	require.NoError(t, err)
	api, err := connection.Groups()
	require.NoError(t, err)
	query := secrets()
	query.Client = api.Core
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
