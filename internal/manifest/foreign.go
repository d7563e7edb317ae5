package manifest

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/tcpservice"
	"github.com/sluice/sluice/internal/wording"
)

// Foreign is a Kubernetes object. Nothing of it has been checked.
type Foreign struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`

	Position Position `json:"-"`
	data     json.RawMessage
}

// DecodeForeign reads the object as strictly as a manifest.
func DecodeForeign[T any](object Foreign, into *T) *Error {
	return decodeStrictly(object.data, "", into)
}

// kubernetesVersion matches "v1", "apps/v1" and "example.io/v1beta1".
var kubernetesVersion = regexp.MustCompile(`^(v1|[a-z0-9.-]+/v\d+((alpha|beta)\d+)?)$`)

// parseForeign returns a Kubernetes object, or the items of a list of them.
func parseForeign(data json.RawMessage, at Position, itemLines []int) (objects []Foreign, ok bool) {
	var list struct {
		Foreign

		Items []json.RawMessage `json:"items"`
		Spec  struct {
			Resource json.RawMessage `json:"resource"`
		} `json:"spec"`
	}
	_ = json.Unmarshal(data, &list) // what cannot be read stays empty
	group, _, _ := strings.Cut(list.APIVersion, "/")
	isTCPService := list.Kind == tcpservice.ServiceKind && list.Spec.Resource != nil
	if ours := isTCPService || group == "styrmin" || group == "datasance.com" || wording.Nearest(group, []string{"sluice"}) != ""; ours || !kubernetesVersion.MatchString(list.APIVersion) {
		return nil, false
	}
	if len(list.Items) == 0 { // as for kubectl, it is the items that make a list
		return []Foreign{{list.APIVersion, list.Kind, at, data}}, true
	}
	for i, item := range list.Items {
		object := Foreign{Position: Position{at.Document + i, at.Line}, data: item}
		_ = json.Unmarshal(item, &object)
		// The API server leaves both out of the items of a list such as IngressList.
		object.APIVersion, object.Kind = cmp.Or(object.APIVersion, list.APIVersion), cmp.Or(object.Kind, strings.TrimSuffix(list.Kind, "List"))
		if i < len(itemLines) {
			object.Position.Line = itemLines[i]
		}
		objects = append(objects, object)
	}
	return objects, true
}
