package kubernetes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/wording"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// Survey judges by the given settings, with compatibility on. Where they name no class or no ConfigMap, it looks for those of ingress-nginx.
func (in *Inventory) Survey(settings config.Kubernetes, letsEncrypt *config.LetsEncrypt) (Survey, error) {
	s := &surveyor{in: in, judged: map[string]bool{}, absent: map[string]bool{}, named: map[translate.Named]kubeclient.Object{}}
	s.Survey = Survey{Server: in.server, Ingresses: []Surveyed{}, ConfigMaps: []Surveyed{}, OtherClasses: []string{}, Invalid: append([]string{}, in.invalid...)}
	settings.Compatibility = config.IngressNginx
	for _, c := range in.classes(settings.IngressClass) {
		if err := s.judgeClass(c, translate.Options{Kubernetes: settings, LetsEncrypt: letsEncrypt, Explain: true}); err != nil {
			return Survey{}, err
		}
	}
	s.finish()
	return s.Survey, nil
}

type surveyor struct {
	Survey

	in *Inventory
	// judged has Ingresses by "NAMESPACE/NAME", and absent other objects by origin.
	judged, absent map[string]bool
	// named has what was read by name, with nil for none.
	named map[translate.Named]kubeclient.Object
}

func (s *surveyor) warnf(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// judgeClass translates each class by itself, as each has its own controller and addresses.
func (s *surveyor) judgeClass(c class, options translate.Options) error {
	options.IngressClass = c.Name
	candidates := s.in.configMapsOf(c)
	if options.NginxConfigMap == "" && len(candidates) == 1 {
		options.NginxConfigMap = candidates[0]
	}
	result, err := s.translate(c, options)
	if err != nil {
		return err
	}
	before := len(s.Ingresses)
	for name, verdict := range result.Verdicts {
		if verdict.Selected {
			s.judged[name] = true
			s.Ingresses = append(s.Ingresses, s.judgeIngress(c, verdict, options.Namespaces))
		}
	}
	if c.assumed && len(s.Ingresses) == before && len(s.in.classes("")) > 1 {
		return nil // nothing says that this class is in use
	}
	switch {
	case options.NginxConfigMap != "":
	case len(candidates) == 0:
		s.warnf("no ConfigMap of the controller of class %s was found, so its defaults are assumed: if it has one, name it with --nginx-configmap", c.Name)
	default:
		s.warnf("the ConfigMap of the controller of class %s may be %s, so none is checked: name it with --nginx-configmap", c.Name, strings.Join(candidates, " or "))
	}
	if err := s.judgeConfigMap(c, options.NginxConfigMap, result.Settings, result); err != nil {
		return err
	}
	if err := s.judgeConfigMap(c, options.NginxTCPServices, nil, result); err != nil {
		return err
	}
	s.noteTheRest(result.Problems)
	return nil
}

// noteTheRest takes the problems that belong to no surveyed object. Those of a class keep nothing from being served.
func (s *surveyor) noteTheRest(problems map[string][]route.Problem) {
	for _, origin := range slices.Sorted(maps.Keys(problems)) {
		kind, _, _ := strings.Cut(origin, " ")
		for _, problem := range problems[origin] {
			message, isWarning := translate.CutWarning(problem.Message)
			switch message = origin + ": " + message; {
			case kind == "Ingress":
			case isWarning || kind == "IngressClass":
				s.warnf("%s", message)
			case !slices.Contains(s.Invalid, message):
				s.Invalid = append(s.Invalid, message)
			}
		}
	}
}

func (s *surveyor) translate(c class, options translate.Options) (_ translate.Result, err error) {
	if s.in.partial {
		options.Absent = func(kind, name string) { s.absent[kind+" "+name] = true }
	}
	translator := translate.New(options)
	translator.Apply(kubeclient.Update{Object: c.IngressClass})
	for _, object := range s.in.objects {
		translator.Apply(kubeclient.Update{Object: object})
	}
	result := flushWith(translator, func(names map[translate.Named]bool) bool {
		for name, needed := range names {
			if needed && err == nil {
				var object kubeclient.Object
				object, err = s.read(name)
				translator.ApplyNamed(name, object)
			}
		}
		return err == nil
	})
	return result, err
}

func (s *surveyor) read(name translate.Named) (object kubeclient.Object, err error) {
	object, known := s.named[name]
	if !known {
		object, err = s.in.read(name)
		s.named[name] = object
	}
	return object, err
}

func (s *surveyor) judgeIngress(c class, verdict translate.Verdict, watched []string) Surveyed {
	ingress := verdict.Ingress
	o := s.newSurveyed("Ingress", ingress, c, verdict.Findings)
	for _, problem := range verdict.Problems {
		o.addProblem(problem)
	}
	if c.assumed && isClassless(ingress) {
		o.Warnings = append(o.Warnings, fmt.Sprintf("it has no ingressClassName, and so is served only if %q is the cluster's default class", c.Name))
	} else if isClassless(ingress) {
		o.Warnings = append(o.Warnings, "it names no class, and is served as the default's, though ingress-nginx does that only with --watch-ingress-without-class: set ingressClassName, or delete it")
	}
	switch {
	case len(watched) > 0 && !slices.Contains(watched, ingress.Namespace):
		o.Outcome, o.Faults = Closed, append(o.Faults, "its namespace is not watched: add it to namespaces in the kubernetes block")
	case verdict.Skipped:
		o.Outcome = Closed
	case o.closes():
		o.Outcome = PartlyServed
	}
	return o
}

// judgeConfigMap takes the ConfigMap's problems out of the result. The name may be empty.
func (s *surveyor) judgeConfigMap(c class, text string, findings []nginx.Finding, result translate.Result) error {
	if text == "" {
		return nil
	}
	name := translate.Named{Kind: translate.ConfigMapKind}
	name.Namespace, name.Name, _ = strings.Cut(text, "/")
	object, err := s.read(name)
	switch {
	case err != nil:
		return err
	case object == nil && s.Server != "":
		return fmt.Errorf("there is no %s in the cluster: name the one that the controller's arguments name", name)
	case object == nil:
		s.absent[name.String()] = true
		return nil
	}
	o := s.newSurveyed(name.Kind, object, c, findings)
	for _, problem := range result.Problems[name.String()] {
		o.addProblem(problem.Message)
	}
	delete(result.Problems, name.String())
	if o.closes() {
		o.Outcome = Closed
	}
	s.ConfigMaps = append(s.ConfigMaps, o)
	return nil
}

func (s *surveyor) newSurveyed(kind string, object kubeclient.Object, c class, findings []nginx.Finding) Surveyed {
	o := Surveyed{Namespace: object.GetNamespace(), Name: object.GetName(), Class: c.Name, Outcome: Served, Findings: []Finding{}, Faults: []string{}, Warnings: []string{}}
	o.Place = s.in.places[kind+" "+o.Namespace+"/"+o.Name]
	for _, f := range findings {
		o.Findings = append(o.Findings, Finding{strings.TrimPrefix(f.Key, nginx.Prefix), string(f.Verdict), f.Note, f.Closes})
	}
	slices.SortFunc(o.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Key, b.Key))
	})
	return o
}

func (o *Surveyed) addProblem(problem string) {
	if warning, ok := translate.CutWarning(problem); ok {
		o.Warnings = append(o.Warnings, warning)
	} else {
		o.Outcome, o.Faults = PartlyServed, append(o.Faults, problem)
	}
}

func (o *Surveyed) closes() bool {
	return slices.ContainsFunc(o.Findings, func(f Finding) bool { return f.Closes })
}

// rank is lowest for the worst.
func (f Finding) rank() int {
	if f.Closes {
		return -1
	}
	return slices.Index([]nginx.Verdict{nginx.Unsupported, nginx.Differs, nginx.NoEffect, nginx.Same}, nginx.Verdict(f.Verdict))
}

func isClassless(ingress *networkingv1.Ingress) bool {
	return ingress.Spec.IngressClassName == nil && ingress.Annotations[translate.ClassAnnotation] == ""
}

func (s *surveyor) finish() {
	var classless []string
	for _, object := range s.in.objects {
		name := object.GetNamespace() + "/" + object.GetName()
		if ingress, ok := object.(*networkingv1.Ingress); ok && !s.judged[name] {
			if s.OtherClasses = append(s.OtherClasses, name); isClassless(ingress) {
				classless = append(classless, name)
			}
		}
	}
	if len(classless) > 0 {
		s.warnf("these name no class, so Sluice would not serve them, though ingress-nginx does with --watch-ingress-without-class: %s", someOf(classless))
	}
	for name, object := range s.named {
		if object != nil {
			delete(s.absent, name.String()) // it was only absent until it had been read
		}
	}
	if len(s.absent) > 0 {
		s.warnf("these were not seen, and are taken to exist and to fit: %s", someOf(slices.Collect(maps.Keys(s.absent))))
	}
	s.Warnings = append([]string{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Warnings, s.in.warnings))))...)
	slices.Sort(s.OtherClasses)

	s.OK = len(s.Invalid) == 0
	for _, list := range [][]Surveyed{s.Ingresses, s.ConfigMaps} {
		slices.SortStableFunc(list, func(a, b Surveyed) int {
			rank := func(o Surveyed) int { return slices.Index([]Outcome{Closed, PartlyServed, Served}, o.Outcome) }
			return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		s.OK = s.OK && (len(list) == 0 || list[0].Outcome == Served)
	}
	s.Total = totalOf(s.Ingresses)
}

// someOf keeps a warning on a line or two.
func someOf(names []string) string {
	slices.Sort(names)
	return wording.Some(names, 10)
}

func totalOf(ingresses []Surveyed) SurveyTotal {
	outcomes, verdicts, annotations := map[Outcome]int{}, map[nginx.Verdict]int{}, 0
	for _, o := range ingresses {
		outcomes[o.Outcome]++
		annotations += len(o.Findings)
		for _, f := range o.Findings {
			verdicts[nginx.Verdict(f.Verdict)]++
		}
	}
	return SurveyTotal{
		Ingresses: len(ingresses), Served: outcomes[Served], PartlyServed: outcomes[PartlyServed], Closed: outcomes[Closed],
		Annotations: annotations, Same: verdicts[nginx.Same], Differs: verdicts[nginx.Differs], NoEffect: verdicts[nginx.NoEffect], Unsupported: verdicts[nginx.Unsupported],
	}
}
