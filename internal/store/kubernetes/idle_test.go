package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
)

// meter is an API server in memory that counts requests. Its watches stay silent.
type meter struct {
	mu      sync.Mutex
	version int
	objects map[string]metered // by path
	traffic
}

type traffic struct {
	reads, lists, writes, headWrites int
	watches                          []string // their selectors
}

// metered has the fields of a Secret and of a Lease.
type metered struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     json.RawMessage   `json:"data,omitempty"`
	Spec     json.RawMessage   `json:"spec,omitempty"`
}

func (m *meter) RoundTrip(r *http.Request) (*http.Response, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	reply, query := httptest.NewRecorder(), r.URL.Query()
	reply.Header().Set("Content-Type", runtime.ContentTypeJSON)
	var err error
	switch object, exists := m.objects[r.URL.Path]; {
	case r.Method != http.MethodGet:
		reply.WriteHeader(m.write(r))
	case query.Has("watch"):
		m.watches = append(m.watches, query.Get("fieldSelector"))
		response := reply.Result()
		response.Body, _ = io.Pipe()
		context.AfterFunc(r.Context(), func() { _ = response.Body.Close() })
		return response, nil
	case query.Has("labelSelector"):
		m.lists++
		selector, _ := labels.Parse(query.Get("labelSelector"))
		var list struct {
			Items []metered `json:"items"`
		}
		for _, object := range m.objects {
			if selector.Matches(labels.Set(object.Metadata.Labels)) {
				list.Items = append(list.Items, object)
			}
		}
		err = json.NewEncoder(reply).Encode(list)
	case !exists:
		m.reads++
		reply.WriteHeader(http.StatusNotFound)
	default:
		m.reads++
		err = json.NewEncoder(reply).Encode(object)
	}
	return reply.Result(), err
}

func (m *meter) write(r *http.Request) (status int) {
	var object metered
	if json.NewDecoder(r.Body).Decode(&object) != nil {
		return http.StatusBadRequest
	}
	key := r.URL.Path
	if r.Method == http.MethodPost {
		key = path.Join(key, object.Metadata.Name)
	}
	if m.writes++; strings.HasSuffix(key, headName) {
		m.headWrites++
	}
	current, exists := m.objects[key]
	switch based := object.Metadata.ResourceVersion; {
	case !exists && r.Method != http.MethodPost:
		return http.StatusNotFound
	case exists && r.Method == http.MethodPost, based != "" && based != current.Metadata.ResourceVersion:
		return http.StatusConflict
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
	default:
		m.version++
		object.Metadata.ResourceVersion = strconv.Itoa(m.version)
		m.objects[key] = object
	}
	return http.StatusOK
}

// over returns the traffic up to the end of a wait, since the last one.
func (m *meter) over(wait time.Duration) (seen traffic) {
	time.Sleep(wait)
	m.mu.Lock()
	defer m.mu.Unlock()
	seen, m.traffic = m.traffic, traffic{}
	return seen
}

// Each replica does what an ingress controller does with its store: it follows it, sends heartbeats, and contends for a lease.
func TestTwoHundredIdleReplicasCostLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const replicas, seconds = 200, 60
		server, scheme := &meter{objects: map[string]metered{}}, runtime.NewScheme()
		require.NoError(t, corev1.AddToScheme(scheme))
		scheme.AddKnownTypes(corev1.SchemeGroupVersion, &coordinationv1.Lease{}, &coordinationv1.LeaseList{})
		client, err := rest.RESTClientFor(&rest.Config{Host: "cluster.invalid", Transport: server, QPS: -1, ContentConfig: rest.ContentConfig{
			GroupVersion: &corev1.SchemeGroupVersion, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
		}})
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		var roster *replica.Roster
		for i := range replicas {
			s := newStore(client, client, "sluice")
			mirror := replica.NewMirror(s, fmt.Sprint("pod", i), "", slog.New(slog.DiscardHandler))
			roster = replica.NewRoster(mirror, func() report.Replica { return report.Replica{} }, true)
			own := roster
			running.Go(func() { s.tidy(ctx) })
			running.Go(func() { mirror.Run(ctx) })
			running.Go(func() { own.Run(ctx) })
			running.Go(func() { mirror.Lead(ctx, "status", func(held context.Context) { <-held.Done() }) })
			time.Sleep(50 * time.Millisecond)
		}
		roster.Count()
		start := server.over(10 * time.Second)
		require.Equal(t, replicas, roster.Count())
		assert.Len(t, start.watches, replicas)
		assert.Subset(t, []string{"metadata.name=" + headName}, start.watches)

		idle := server.over(seconds * time.Second)
		t.Logf("in %d s: %+v", seconds, idle)
		assert.Less(t, idle.writes, 10*seconds)
		assert.Less(t, idle.reads, 90*seconds)
		assert.Less(t, idle.lists, seconds)
		assert.Zero(t, idle.headWrites, "the one object that is watched does not change")
		assert.Empty(t, idle.watches)
	})
}
