package ingressbuilder

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
)

// maxPreview bounds a dry run's answer, in which each Ingress repeats an inherited allow list.
const maxPreview = 16 << 20

// preview shows the objects of the deployments that a request reaches, and how they differ from those of the stored manifests.
func (r *review) preview() error {
	names := slices.Clone(r.reached)
	for name := range r.before.built {
		if r.after.built[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	size := 0
	for i, name := range names {
		if size > maxPreview {
			r.plan.Warn(managed.DeploymentKind, name, "its objects and those of %d more deployments were checked but are not shown, as a dry run stops after %d MiB", len(names)-i-1, maxPreview>>20)
			break
		}
		if d := r.after.built[name]; d != nil && d.err != nil {
			continue // its objects are left as they are
		}
		before, after := objectsOf(r.before.built[name]), objectsOf(r.after.built[name])
		all := maps.Clone(before)
		maps.Copy(all, after)
		for _, ref := range slices.SortedFunc(maps.Keys(all), build.Ref.Compare) {
			p, err := previewOf(ref, before[ref], after[ref])
			if err != nil {
				return err
			}
			size += len(p.Object) + len(p.Diff)
			r.plan.Show(p)
		}
	}
	return nil
}

func objectsOf(d *built) map[build.Ref]*build.Object {
	objects := map[build.Ref]*build.Object{}
	for i := range cmp.Or(d, &built{}).Objects {
		objects[d.Objects[i].Ref] = &d.Objects[i]
	}
	return objects
}

// previewOf takes nil for an object that does not exist.
func previewOf(ref build.Ref, before, after *build.Object) (manifest.Preview, error) {
	_, was, beforeErr := encode(before)
	data, is, afterErr := encode(after)
	p := manifest.Preview{Kind: ref.Kind.String(), Namespace: ref.Namespace, Name: ref.Name, Action: manifest.Configured, Object: data}
	switch {
	case before == nil:
		p.Action = manifest.Created
	case after == nil:
		p.Action = manifest.Deleted
	case was == is:
		p.Action = manifest.Unchanged
	}
	// With that much context, the difference shows the whole object.
	var err error
	p.Diff, err = udiff.ToUnified("stored", "applied", was, udiff.Lines(was, is), strings.Count(was, "\n"))
	return p, cmp.Or(beforeErr, afterErr, err)
}

func encode(o *build.Object) (_ json.RawMessage, text string, _ error) {
	if o == nil {
		return nil, "", nil
	}
	data, err := json.Marshal(o.Manifest())
	if err != nil {
		return nil, "", err
	}
	asYAML, err := yaml.JSONToYAML(data)
	return data, string(asYAML), err
}
