package kubernetes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sluice/sluice/internal/store"
)

const (
	headName = "sluice-head"
	// dataField is where a Secret of the store has its contents.
	dataField = "data"
	// format rises when an older Sluice would misread the head or a segment.
	format = 1
	// startOver is the remedy for a store that has lost a part.
	startOver = `delete the Secret ` + headName + ` and run "sluice store import"`
)

var errWatchEnded = errors.New("the API server has ended the watch")

// head says what the store holds. Its zero value is a store that nobody has written to.
type head struct {
	Format int `json:"format"`
	store.Head
	// Recent has the records of small commits, which so cost one write, and their readers one read.
	Recent   []record  `json:"recent"`
	Segments []segment `json:"segments"`
	// Forgotten is the latest deletion whose record has been dropped.
	Forgotten store.Revision `json:"forgotten"`
	// Compaction is the segment that the latest compaction made.
	Compaction string `json:"compaction"`
	// Fence changes before unnamed segments are deleted. A writer may name a
	// segment only under the fence that it read before it began to upload.
	Fence string `json:"fence"`

	meta metav1.ObjectMeta
}

func (h *head) exists() bool { return h.Identity != "" }

func (h *head) names(id string) bool {
	return slices.ContainsFunc(h.Segments, func(s segment) bool { return s.ID == id })
}

func decodeHead(secret *corev1.Secret) (*head, error) {
	h := &head{meta: secret.ObjectMeta}
	err := json.Unmarshal(secret.Data[dataField], h)
	if h.Format > format {
		return nil, fmt.Errorf("the Secret %s has format %d, and this Sluice knows only %d: upgrade it", headName, h.Format, format)
	}
	if err != nil || h.Format != format || !h.exists() {
		return nil, errors.New("the head of the store is damaged: " + startOver)
	}
	return h, nil
}

func (s *Store) readHead(ctx context.Context) (*head, error) {
	var secret corev1.Secret
	if found, err := s.secrets.get(ctx, headName, &secret); !found {
		return &head{meta: newMeta(headName, roleHead)}, err
	}
	return decodeHead(&secret)
}

// writeHead fails with [errStale] if the head has changed since h was read.
func (s *Store) writeHead(ctx context.Context, h *head) error {
	if !h.exists() {
		h.Format, h.Identity, h.Fence = format, rand.Text(), rand.Text()
	}
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return s.secrets.swap(ctx, &corev1.Secret{ObjectMeta: h.meta, Type: secretType, Data: map[string][]byte{dataField: data}})
}

// Watch implements [store.Store]. It watches the head alone.
func (s *Store) Watch(ctx context.Context, changed func()) error {
	h, err := s.readHead(ctx)
	if err != nil {
		return err
	}
	// From version 0, the first event is the head as it stands.
	options := metav1.ListOptions{Watch: true, FieldSelector: "metadata.name=" + headName, ResourceVersion: "0"}
	events, err := s.secrets.request("GET").VersionedParams(&options, metav1.ParameterCodec).MaxRetries(0).Watch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	changed()
	last := h.Head
	for event := range events.ResultChan() {
		secret, ok := event.Object.(*corev1.Secret)
		if !ok {
			break
		}
		var now store.Head // of a head that is gone or damaged
		if h, err := decodeHead(secret); err == nil && event.Type != watch.Deleted {
			now = h.Head
		}
		if now != last {
			last = now
			changed()
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errWatchEnded
}
