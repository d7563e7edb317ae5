package cluster

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
)

// fieldManager is the name under which the API server records what Sluice has applied.
const fieldManager = "sluice-ingress-builder"

// object is what Sluice reads of an object of any kind.
type object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	build.Content

	// applied says that Sluice has written it. Labels do not, as others' copies have them too.
	applied bool
}

// DeepCopyObject implements [runtime.Object].
func (o *object) DeepCopyObject() runtime.Object {
	clone := &object{applied: o.applied}
	data, _ := json.Marshal(o) // it came from JSON
	_ = json.Unmarshal(data, clone)
	return clone
}

// strip drops the labels and annotations that are others' to decide.
func strip(item runtime.Object) {
	o := item.(*object)
	if o.ManagedFields == nil && o.applied {
		return // a list's items come twice
	}
	var owned struct {
		Metadata struct {
			Annotations map[string]json.RawMessage `json:"f:annotations"`
		} `json:"f:metadata"`
	}
	for _, entry := range o.ManagedFields {
		if entry.Manager == fieldManager && entry.FieldsV1 != nil {
			data, _ := entry.FieldsV1.MarshalJSON()
			o.applied = json.Unmarshal(data, &owned) == nil
		}
	}
	labels := []string{build.ManagedByLabel, build.BuilderLabel, build.DeploymentLabel, build.IDLabel, build.ServiceLabel}
	maps.DeleteFunc(o.Labels, func(key, _ string) bool { return !slices.Contains(labels, key) })
	maps.DeleteFunc(o.Annotations, func(key, _ string) bool { return owned.Metadata.Annotations["f:"+key] == nil })
	o.ManagedFields = nil
}

func (o *object) equals(want build.Object) bool {
	return o.applied && o.DeletionTimestamp == nil && maps.Equal(o.Labels, want.Labels) && maps.Equal(o.Annotations, want.Annotations) &&
		maps.Equal(o.Data, want.Data) && reflect.DeepEqual(o.Spec, want.Spec)
}

// Owner is a deployment of one installation.
type Owner struct{ Builder, Deployment string }

func (o *object) owner() Owner {
	return Owner{o.Labels[build.BuilderLabel], o.Labels[build.DeploymentLabel]}
}

// belongsTo also accepts an object that Sluice has applied, and from which somebody has taken a label.
func (o *object) belongsTo(owner Owner) bool {
	has := o.owner()
	matches := func(label, want string) bool { return label == want || label == "" && o.applied }
	return matches(has.Builder, owner.Builder) && matches(has.Deployment, owner.Deployment)
}

// Live is an object that may be in the cluster.
type Live struct {
	build.Ref

	Labels  map[string]string
	Created time.Time
	version string
}
