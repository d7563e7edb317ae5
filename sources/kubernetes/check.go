package kubernetes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/sources/kubernetes/internal/admit"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// Document is a Kubernetes object in a file.
type Document struct {
	manifest.Foreign

	Place string
}

// CheckOptions describe the controller whose verdict is wanted.
type CheckOptions struct {
	config.Kubernetes

	// LetsEncrypt has one or more settings that the controller may have, with nil for none. An object gets its best verdict.
	LetsEncrypt []*config.LetsEncrypt
	// Namespace is that of objects which name none.
	Namespace string
}

// Findings are what [Check] has to say, each on a line.
type Findings struct {
	// Ingresses counts those that were read, of any class.
	Ingresses int
	// Valid names the Ingresses that are served as written.
	Valid            []string
	Warnings, Errors []string
}

// Check gives the controller's verdict without a cluster. The documents are taken to be a part of one.
func Check(documents []Document, options CheckOptions) Findings {
	c := checker{options: options, places: map[string]string{}}
	for _, document := range documents {
		c.admit(document)
	}
	c.judge()
	return c.Findings
}

type checker struct {
	Findings

	options CheckOptions
	objects []checked
	// places is by origin.
	places map[string]string
}

type checked struct {
	object     kubeclient.Object
	kind, name string
}

// origin is what the translation calls the object.
func (o checked) origin() string { return o.kind + " " + o.name }

func (c *checker) say(list *[]string, o checked, format string, args ...any) {
	*list = append(*list, manifest.Details{Object: manifest.Reference(o.kind, o.name), Reason: fmt.Sprintf(format, args...)}.At(c.places[o.origin()]))
}

func (c *checker) admit(document Document) {
	if c.options.Compatibility == "" && strings.EqualFold(document.Kind, translate.ConfigMapKind) {
		return
	}
	object, refusal := admit.Object(document.Foreign, c.options.Namespace)
	if refusal != nil {
		c.Errors = append(c.Errors, refusal.Details.At(document.Place))
		return
	} else if object == nil {
		return
	}
	o := checked{object, document.Kind, object.GetName()}
	if namespace := object.GetNamespace(); namespace != "" {
		o.name = namespace + "/" + o.name
	}
	if first, twice := c.places[o.origin()]; twice {
		c.Errors = append(c.Errors, fmt.Sprintf("%s: %s is also at %s: remove or rename one of them", document.Place, manifest.Reference(o.kind, o.name), first))
		return
	}
	c.objects, c.places[o.origin()] = append(c.objects, o), document.Place
}

func (c *checker) all() (objects []kubeclient.Object) {
	for _, o := range c.objects {
		objects = append(objects, o.object)
	}
	return objects
}

func (c *checker) isWatched(object metav1.Object) bool {
	namespace := object.GetNamespace()
	return namespace == "" || len(c.options.Namespaces) == 0 || slices.Contains(c.options.Namespaces, namespace)
}

func (c *checker) hasClass() bool { return c.places["IngressClass "+c.options.IngressClass] != "" }

// translate leaves out the objects that are not watched, unless all is set.
func (c *checker) translate(options translate.Options, all bool) translate.Result {
	translator := translate.New(options)
	if !c.hasClass() {
		translator.Apply(kubeclient.Update{Object: assumedClass(options.IngressClass, true)})
	}
	for name, object := range byName(c.all()) {
		translator.ApplyNamed(name, object)
	}
	for _, o := range c.objects {
		if all || c.isWatched(o.object) {
			translator.Apply(kubeclient.Update{Object: o.object})
		}
	}
	return translator.Flush()
}

func (c *checker) judge() {
	// This pass only tells whose class each Ingress is of.
	classes := c.translate(translate.Options{Kubernetes: c.options.Kubernetes}, true).Verdicts
	absent := map[string]bool{}
	var results []translate.Result
	for _, letsEncrypt := range c.options.LetsEncrypt {
		results = append(results, c.translate(translate.Options{
			Kubernetes: c.options.Kubernetes, LetsEncrypt: letsEncrypt, Explain: true,
			Absent: func(kind, name string) { absent[kind+" "+name] = true },
		}, false))
	}
	for _, o := range c.objects {
		origin := o.origin()
		best := slices.MinFunc(results, func(a, b translate.Result) int {
			return cmp.Compare(len(a.Problems[origin]), len(b.Problems[origin]))
		})
		errorsBefore := len(c.Errors)
		for _, problem := range best.Problems[origin] {
			if warning, ok := translate.CutWarning(problem.Message); ok {
				c.say(&c.Warnings, o, "%s", warning)
			} else {
				c.say(&c.Errors, o, "%s", problem.Message)
			}
		}
		if ingress, ok := o.object.(*networkingv1.Ingress); ok {
			c.Ingresses++
			if c.isServed(o, ingress, classes[o.name].Selected) && len(c.Errors) == errorsBefore {
				c.Valid = append(c.Valid, manifest.Reference(o.kind, o.name))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		c.Warnings = append(c.Warnings, name+" is not among the inputs, and is taken to exist and to fit")
	}
}

// isServed says why not, and what it has assumed.
func (c *checker) isServed(o checked, ingress *networkingv1.Ingress, selected bool) bool {
	switch class := c.options.IngressClass; {
	case !selected:
		c.say(&c.Warnings, o, "it is not checked, because it is not of the class %q: if it should be, set ingressClassName, or name the configuration with -c", class)
		return false
	case !c.isWatched(ingress):
		c.say(&c.Errors, o, "it is not served, because its namespace is not watched: add it to namespaces in the kubernetes block, or give another in the Ingress or with -n")
		return false
	case !c.hasClass() && isClassless(ingress):
		c.say(&c.Warnings, o, "it has no ingressClassName, and so is served only if %q is the cluster's default class", class)
	}
	return true
}
