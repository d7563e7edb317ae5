package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/kubeclient"
)

const requestTimeout = 30 * time.Second

// Ensure makes an object as it is wanted, and reports whether that took a write.
func (o *Objects) Ensure(ctx context.Context, owner Owner, want build.Object) (wrote bool, _ error) {
	if seen := o.watched(owner, want.Ref); seen != nil && seen.equals(want) {
		return false, nil
	}
	live, err := o.get(ctx, want.Ref)
	switch {
	case err != nil:
		return false, explain(want.Ref, "read", err)
	case live == nil:
		live = &object{ObjectMeta: metav1.ObjectMeta{ResourceVersion: kubeclient.NeverStored}}
	case !live.belongsTo(owner):
		return false, clash(want.Ref, live)
	case live.DeletionTimestamp != nil:
		return false, fmt.Errorf("the %s is being deleted, and is made anew once it has gone: see to its finalizers", want.Ref)
	case live.equals(want):
		o.note(want.Ref, live, false)
		return false, nil
	}

	applied, err := o.apply(ctx, want, live.ResourceVersion)
	if err == nil {
		live = applied
		o.note(want.Ref, applied, false)
	}
	// An apply cannot remove what others have added, which may even make its result invalid.
	if live.UID != "" && (err == nil && !live.equals(want) || apierrors.IsInvalid(err)) {
		if live, err = o.overwrite(ctx, want, live); err == nil {
			live, err = o.apply(ctx, want, live.ResourceVersion)
		}
	}
	switch {
	case err != nil:
		return false, explain(want.Ref, "written", err)
	case !live.equals(want):
		return true, fmt.Errorf("the %s is changed as it is written: exempt it from the admission webhook that does that", want.Ref)
	}
	return true, nil
}

func clash(ref build.Ref, live *object) error {
	whose := "Sluice did not build it"
	if owner := live.owner(); owner.Deployment != "" {
		whose = fmt.Sprintf("it belongs to the deployment %s of the builder %s", owner.Deployment, owner.Builder)
	}
	return fmt.Errorf("the %s exists and is left alone, because %s: delete it, or use another name", ref, whose)
}

// Delete removes an object if it is still the owner's, and reports whether it has.
func (o *Objects) Delete(ctx context.Context, owner Owner, ref build.Ref) (deleted bool, _ error) {
	live, err := o.get(ctx, ref)
	if err != nil {
		return false, explain(ref, "read", err)
	}
	if live != nil && (live.owner() != owner || !live.applied) {
		o.note(ref, live, live.owner().Deployment == "")
		return false, nil
	}
	if live != nil {
		options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion}}
		if _, err = send(ctx, o.clients[ref.Kind].Delete().SetHeader("Content-Type", runtime.ContentTypeJSON), ref, &options); err != nil && !apierrors.IsNotFound(err) {
			return false, explain(ref, "deleted", err)
		}
	}
	o.note(ref, nil, true)
	return live != nil && err == nil, nil
}

// get returns nil for an object that does not exist.
func (o *Objects) get(ctx context.Context, ref build.Ref) (*object, error) {
	live, err := send[struct{}](ctx, o.clients[ref.Kind].Get(), ref, nil)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (o *Objects) apply(ctx context.Context, want build.Object, version string) (*object, error) {
	manifest := want.Manifest()
	manifest.Metadata.ResourceVersion = version
	return send(ctx, o.clients[want.Kind].Patch(types.ApplyPatchType).Param("fieldManager", fieldManager).Param("force", "true"), want.Ref, &manifest)
}

// operation is one of a JSON patch (RFC 6902).
type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// overwrite replaces the whole of each field that Sluice decides.
func (o *Objects) overwrite(ctx context.Context, want build.Object, live *object) (*object, error) {
	version, _ := json.Marshal(live.ResourceVersion)
	patch := []operation{{"replace", "/metadata/resourceVersion", version}}
	has, wants := fields(live.Content), fields(want.Content)
	for _, path := range slices.Sorted(maps.Keys(has)) {
		if wants[path] == nil {
			patch = append(patch, operation{Op: "remove", Path: path})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(wants)) {
		patch = append(patch, operation{"add", path, wants[path]})
	}
	return send(ctx, o.clients[want.Kind].Patch(types.JSONPatchType).Param("fieldManager", fieldManager), want.Ref, &patch)
}

// fields returns the values of what is set, by JSON pointer.
func fields(content build.Content) map[string]json.RawMessage {
	var parts struct {
		Spec map[string]json.RawMessage `json:"spec"`
		Data json.RawMessage            `json:"data"`
	}
	data, _ := json.Marshal(content) // it holds only text and numbers
	_ = json.Unmarshal(data, &parts)
	byPath := map[string]json.RawMessage{}
	if parts.Data != nil {
		byPath["/data"] = parts.Data
	}
	for name, value := range parts.Spec {
		byPath["/spec/"+name] = value
	}
	return byPath
}

// send makes one request about an object, with a body unless that is nil.
func send[Body any](ctx context.Context, request *rest.Request, ref build.Ref, body *Body) (*object, error) {
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		request = request.Body(data)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Namespace(ref.Namespace).Resource(ref.Kind.Resource()).Name(ref.Name).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	reply := &object{}
	if err := json.Unmarshal(data, reply); err != nil {
		return nil, err
	}
	strip(reply)
	return reply, nil
}

// explain gives a remedy, in words that stay the same from one attempt to the next.
func explain(ref build.Ref, verb string, err error) error {
	var status apierrors.APIStatus
	var why string
	switch answered := errors.As(err, &status); {
	case !answered:
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		why = fmt.Sprintf("the API server cannot be reached (%v): Sluice keeps trying", err)
	case apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces":
		why = fmt.Sprintf("there is no such namespace: run \"kubectl create namespace %s\"", ref.Namespace)
	case apierrors.IsNotFound(err) && ref.Kind == build.Middleware:
		why = "the cluster does not know that kind, so Traefik will not serve the Ingress: install Traefik's CRDs"
	case apierrors.IsForbidden(err):
		why = fmt.Sprintf("the API server forbids it (%.500s): check Sluice's rights, and the namespace's quotas and policies", err)
	default:
		why = fmt.Sprintf("the API server refuses (%.500s): Sluice keeps trying", err)
	}
	return fmt.Errorf("the %s cannot be %s, because %s", ref, verb, why)
}
