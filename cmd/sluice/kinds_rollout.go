package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/servergroup"
)

// rateTexts returns requests a second, and the share of them that failed.
func rateTexts(rates *servergroup.Rates) (requests, errors string) {
	switch {
	case rates == nil:
		return "", ""
	case rates.RequestsPerSecond == 0:
		return "0.0", ""
	}
	return fmt.Sprintf("%.1f", rates.RequestsPerSecond), fmt.Sprintf("%.1f%%", min(100, 100*rates.ErrorsPerSecond/rates.RequestsPerSecond))
}

func readyText(spec servergroup.Spec, status servergroup.Status) string {
	text, unknown := fmt.Sprintf("%d/%d", status.Ready, *cmp.Or(spec.Replicas, new(int32(0)))), 0
	for _, instance := range status.Instances {
		if instance.State == servergroup.Unknown {
			unknown++
		}
	}
	if unknown > 0 {
		text += fmt.Sprintf(" (%d unknown)", unknown)
	}
	return text
}

func groupState(status servergroup.Status) string {
	switch {
	case status.Enabled:
		return "enabled"
	case status.Failed:
		return "failed"
	}
	return "disabled"
}

func serverGroupView() view[client.Object] {
	return manifestView(servergroup.GroupKind, []string{"NAME", "VERSION", "STATE", "READY", "REQUESTS/S", "ERRORS", "LOAD BALANCERS", "IMAGES", "ACCOUNT", "NAMESPACE"},
		func(_ client.Object, spec servergroup.Spec, status servergroup.Status) []string {
			requests, errors := rateTexts(status.Rates)
			return []string{
				status.Version, groupState(status), readyText(spec, status), requests, errors,
				strings.Join(spec.LoadBalancers, ","), strings.Join(status.Images, ","), spec.Account, spec.Namespace,
			}
		},
		func(t table, spec servergroup.Spec, status servergroup.Status) {
			requests, errors := rateTexts(status.Rates)
			t.field("Account", spec.Account)
			t.field("Namespace", spec.Namespace)
			t.field("Cluster", status.Cluster)
			t.field("Created", timeText(status.Created))
			t.field("Last seen", timeText(status.LastSeen))
			t.field("State", groupState(status))
			t.field("Settings", yamlLines(spec.Settings)...)
			t.field("Load balancers", spec.LoadBalancers...)
			t.field("Images", status.Images...)
			t.field("Ready", readyText(spec, status))
			t.field("Requests/s", requests)
			t.field("Errors", errors)
			var instances []string
			for _, i := range status.Instances {
				instances = append(instances, strings.Join(strings.Fields(i.Name+" "+string(i.State)+" "+i.Reason+" "+i.Address+" "+i.Node), "  "))
			}
			t.field("Instances", instances...)
		})
}

func portTexts(ports []servergroup.Port) (texts []string) {
	for _, port := range ports {
		texts = append(texts, strconv.Itoa(int(port.Port))+":"+port.TargetPort.String()+"/"+port.Protocol)
	}
	return texts
}

func loadBalancerView() view[client.Object] {
	return manifestView(servergroup.BalancerKind, []string{"NAME", "TYPE", "CLUSTER IP", "ADDRESSES", "PORTS", "ENABLED GROUPS", "ACCOUNT", "NAMESPACE"},
		func(_ client.Object, spec servergroup.BalancerSpec, status servergroup.BalancerStatus) []string {
			return []string{
				spec.Type, status.ClusterIP, strings.Join(status.Addresses, ","), strings.Join(portTexts(spec.Ports), ","),
				strings.Join(status.Enabled, ","), spec.Account, spec.Namespace,
			}
		},
		func(t table, spec servergroup.BalancerSpec, status servergroup.BalancerStatus) {
			t.field("Account", spec.Account)
			t.field("Namespace", spec.Namespace)
			t.field("Type", spec.Type)
			t.field("Cluster IP", status.ClusterIP)
			t.field("Addresses", status.Addresses...)
			t.field("Ports", portTexts(spec.Ports)...)
			t.field("Annotations", pairs(spec.Annotations)...)
			t.field("Enabled groups", status.Enabled...)
			t.field("Disabled groups", status.Disabled...)
		})
}

func operationView() view[client.Operation] {
	labels := []string{"ID", "Type", "Name", "Group", "State", "Created", "Account", "Namespace"}
	row := func(o client.Operation) []string {
		return []string{o.ID, string(o.Type), o.Name, o.Group, string(o.State), timeText(o.Created), o.Account, o.Namespace}
	}
	return view[client.Operation]{
		noun: "operation", list: (*client.Client).Operations, get: (*client.Client).Operation,
		columns: strings.Split(strings.ToUpper(strings.Join(labels, ",")), ","),
		row:     row,
		describe: func(t table, o client.Operation) {
			for i, value := range row(o) {
				t.field(labels[i], value)
			}
			t.field("Ended", timeText(o.Ended))
			t.field("Runner", o.Runner)
			t.field("Error", o.Error)
			t.field("Warnings", o.Warnings...)
			var steps []string
			for _, step := range o.Steps {
				if steps = append(steps, fmt.Sprintf("%-9s  %s", step.State, step.Text)); step.WaitingFor != "" {
					steps[len(steps)-1] += ": waiting for " + step.WaitingFor
				}
			}
			t.field("Steps", steps...)
		},
	}
}
