package kubernetes

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

const (
	// roleLabel is on every object of the store, with one of the roles.
	roleLabel = "sluice.ingress/store"
	// expiresAnnotation ends an expiring key, and the time in which a new segment is left alone.
	expiresAnnotation = "sluice.ingress/expires"
	// secretType lets controllers that watch Secrets by type pass these over.
	secretType = "sluice.ingress/store"
)

// The roles of objects.
const (
	roleHead     = "head"
	roleSegment  = "segment"
	roleExpiring = "expiring"
	roleLease    = "lease"
)

// hashedName makes an object's name from any text.
func hashedName(role, text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("sluice-%s-%x", role, sum[:20])
}

func newMeta(name, role string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{roleLabel: role}}
}

func expireIn(meta *metav1.ObjectMeta, ttl time.Duration) {
	metav1.SetMetaDataAnnotation(meta, expiresAnnotation, time.Now().Add(ttl).UTC().Format(time.RFC3339Nano))
}

func hasExpired(meta metav1.ObjectMeta) bool {
	expires, err := time.Parse(time.RFC3339Nano, meta.Annotations[expiresAnnotation])
	return err != nil || !time.Now().Before(expires)
}

// resource is the objects of one kind in the store's namespace.
type resource struct {
	client          *rest.RESTClient
	namespace, name string
}

type object interface {
	metav1.Object
	runtime.Object
}

func (r resource) request(verb string) *rest.Request {
	return r.client.Verb(verb).Namespace(r.namespace).Resource(r.name)
}

func (r resource) selection(set labels.Set) *rest.Request {
	return r.request("GET").Param("labelSelector", set.String())
}

func (r resource) get(ctx context.Context, name string, into object) (found bool, _ error) {
	err := r.request("GET").Name(name).Do(ctx).Into(into)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// listMeta leaves the objects' contents on the server.
func (r resource) listMeta(ctx context.Context, role string) ([]metav1.PartialObjectMetadata, error) {
	result := r.selection(labels.Set{roleLabel: role}).
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").Do(ctx)
	data, err := result.Raw()
	if err != nil {
		return nil, result.Error()
	}
	var list metav1.PartialObjectMetadataList
	err = json.Unmarshal(data, &list)
	return list.Items, err
}

// create fails with [errStale] if the object exists. Like update, it is sent only
// once: the repeat of a write that went through would pass for a lost race.
func (r resource) create(ctx context.Context, o object) error {
	err := r.request("POST").Body(o).MaxRetries(0).Do(ctx).Error()
	if apierrors.IsAlreadyExists(err) {
		return errStale
	}
	return err
}

// update fails with [errStale] if the object is gone, or has left the resource version that o names.
func (r resource) update(ctx context.Context, o object) error {
	err := r.request("PUT").Name(o.GetName()).Body(o).MaxRetries(0).Do(ctx).Error()
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errStale
	}
	return err
}

// swap writes o if the object is still as it was read. Without a resource version, it was absent.
func (r resource) swap(ctx context.Context, o object) error {
	if o.GetResourceVersion() == "" {
		return r.create(ctx, o)
	}
	return r.update(ctx, o)
}

// remove deletes an object, unless it has left the resource version that meta names.
func (r resource) remove(ctx context.Context, meta metav1.ObjectMeta) error {
	var options metav1.DeleteOptions
	if meta.ResourceVersion != "" {
		options.Preconditions = &metav1.Preconditions{ResourceVersion: &meta.ResourceVersion}
	}
	err := r.request("DELETE").Name(meta.Name).Body(&options).Do(ctx).Error()
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
