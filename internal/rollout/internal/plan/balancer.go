package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/servergroup"
)

// Service returns the one that a load balancer is, unless its spec cannot work anywhere.
func Service(name string, spec servergroup.BalancerSpec) (*corev1.Service, error) {
	if err := checkBalancerName("metadata.name", name); err != nil {
		return nil, err
	}
	switch {
	case !slices.Contains([]string{"", "ClusterIP", "NodePort", "LoadBalancer"}, spec.Type):
		return nil, invalid("spec.type", "it must be ClusterIP, NodePort or LoadBalancer, not %.40q", spec.Type)
	case len(spec.Ports) == 0:
		return nil, invalid("spec.ports", "it is required, as in [{port: 80, targetPort: 8080}]")
	}
	service := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: spec.Namespace, Labels: ownLabels(spec.Account, name), Annotations: spec.Annotations},
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{balancerPrefix + name: "true"},
			Type:     corev1.ServiceType(cmp.Or(spec.Type, "ClusterIP")), ClusterIP: spec.ClusterIP,
			SessionAffinity: corev1.ServiceAffinity(spec.SessionAffinity), ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicy(spec.ExternalTrafficPolicy),
			LoadBalancerClass: unlessEmpty(spec.LoadBalancerClass), LoadBalancerSourceRanges: spec.LoadBalancerSourceRanges,
		},
	}
	for i, port := range spec.Ports {
		if port.Port < 1 || port.Port > 65535 {
			return nil, invalid(fmt.Sprintf("spec.ports[%d].port", i), "it is required, and must be from 1 to 65535")
		}
		protocol := cmp.Or(port.Protocol, "TCP")
		if port.Name == "" && len(spec.Ports) > 1 { // Kubernetes then wants names
			port.Name = fmt.Sprintf("%s-%d", strings.ToLower(protocol), port.Port)
		}
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: corev1.Protocol(protocol), AppProtocol: unlessEmpty(port.AppProtocol),
			Port: port.Port, TargetPort: port.TargetPort, NodePort: port.NodePort,
		})
	}
	return service, nil
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Immutable names a field in which a Service cannot be edited to be as it is wanted, if there is one.
func Immutable(live, want *corev1.Service) string {
	balanced := live.Spec.Type == corev1.ServiceTypeLoadBalancer && want.Spec.Type == corev1.ServiceTypeLoadBalancer
	switch {
	case want.Spec.ClusterIP != live.Spec.ClusterIP && (want.Spec.ClusterIP != "" || live.Spec.ClusterIP == corev1.ClusterIPNone):
		return "clusterIP"
	case balanced && want.Spec.LoadBalancerClass != nil && *want.Spec.LoadBalancerClass != *cmp.Or(live.Spec.LoadBalancerClass, new("")),
		balanced && want.Spec.LoadBalancerClass == nil && classWasApplied(live):
		return "loadBalancerClass"
	}
	return ""
}

// classWasApplied tells a class that a manifest gave from one that a webhook added, which an edit leaves in place.
func classWasApplied(live *corev1.Service) bool {
	return slices.ContainsFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		fields, _ := json.Marshal(entry.FieldsV1) // it was read as JSON
		return entry.Operation == metav1.ManagedFieldsOperationApply && strings.Contains(string(fields), `"f:loadBalancerClass"`)
	})
}

// ApplyBalancer plans the creation of a load balancer, or its edit.
func ApplyBalancer(inv *Inventory, want *corev1.Service) Plan {
	p, verb := &planner{}, "create"
	if live := inv.Balancers[want.Name]; live != nil {
		if field := Immutable(live, want); field == "" {
			verb = "edit"
		} else {
			p.warn("the load balancer %s is deleted and created again, as its %s cannot change: its requests fail meanwhile", want.Name, field)
			p.add(deleteBalancer(live))
		}
	}
	put := step(PutBalancer, want.Name, "%s the load balancer %s", verb, want.Name)
	put.Service = want
	p.add(put)
	return p.Plan
}

// RemoveBalancer plans its deletion, which leaves the pods as they are.
func RemoveBalancer(inv *Inventory, name string) (Plan, error) {
	live := inv.Balancers[name]
	if live == nil {
		return Plan{}, manifest.Errorf(manifest.NotFound, "", "Sluice has created no load balancer %.80q in the namespace %s of the account %s", name, inv.Namespace, inv.Account)
	}
	p := &planner{}
	if _, status := inv.DescribeBalancer(live); len(status.Enabled) > 0 {
		p.warn("%s will get no more requests through the load balancer %s", strings.Join(status.Enabled, ", "), name)
	}
	p.add(deleteBalancer(live))
	return p.Plan, nil
}

func deleteBalancer(live *corev1.Service) Step {
	s := step(DeleteBalancer, live.Name, "delete the load balancer %s", live.Name)
	s.UID = live.UID
	return s
}

// DescribeBalancer returns what a read shows.
func (inv *Inventory) DescribeBalancer(live *corev1.Service) (servergroup.BalancerSpec, servergroup.BalancerStatus) {
	spec := servergroup.BalancerSpec{
		Scope: inv.Scope, Type: string(live.Spec.Type), Annotations: maps.Clone(live.Annotations),
		SessionAffinity: string(live.Spec.SessionAffinity), ExternalTrafficPolicy: string(live.Spec.ExternalTrafficPolicy),
		LoadBalancerClass: *cmp.Or(live.Spec.LoadBalancerClass, new("")), LoadBalancerSourceRanges: live.Spec.LoadBalancerSourceRanges,
	}
	if live.Spec.ClusterIP == corev1.ClusterIPNone {
		spec.ClusterIP = live.Spec.ClusterIP
	}
	for _, port := range live.Spec.Ports {
		spec.Ports = append(spec.Ports, servergroup.Port{
			Name: port.Name, Protocol: string(port.Protocol), AppProtocol: *cmp.Or(port.AppProtocol, new("")),
			Port: port.Port, TargetPort: port.TargetPort, NodePort: port.NodePort,
		})
	}
	status := servergroup.BalancerStatus{ClusterIP: live.Spec.ClusterIP, Enabled: []string{}, Disabled: []string{}}
	for _, ingress := range live.Status.LoadBalancer.Ingress {
		status.Addresses = append(status.Addresses, cmp.Or(ingress.IP, ingress.Hostname))
	}
	for _, g := range inv.Groups {
		if g.Enabled() && g.EnabledBehind(live.Name) {
			status.Enabled = append(status.Enabled, g.Name)
		} else if slices.Contains(g.Balancers(), live.Name) {
			status.Disabled = append(status.Disabled, g.Name)
		}
	}
	return spec, status
}
