package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/tcpservice"
)

func serviceView() view[client.Object] {
	return manifestView(tcpservice.ServiceKind, []string{"NAME", "TYPE", "RESOURCE", "TARGET PORT", "BRIDGE PORT", "ENDPOINT", "STATUS", "TAGS"},
		func(o client.Object, spec tcpservice.Spec, status tcpservice.Status) []string {
			return []string{
				string(spec.Type), status.ResourceName, strconv.Itoa(spec.TargetPort), strconv.Itoa(status.BridgePort),
				status.ServiceEndpoint, string(status.ProvisioningStatus), strings.Join(o.Metadata.Tags, ","),
			}
		},
		describeService)
}

// describeService uses the names of the manifest's fields.
func describeService(t table, spec tcpservice.Spec, status tcpservice.Status) {
	resource := spec.Resource
	if status.ResourceName != resource {
		resource += " (" + status.ResourceName + ")"
	}
	t.field("type", string(spec.Type))
	t.field("resource", resource)
	t.field("targetPort", strconv.Itoa(spec.TargetPort))
	t.field("defaultBridge", spec.DefaultBridge)
	if spec.ServicePort != 0 {
		t.field("servicePort", strconv.Itoa(spec.ServicePort))
	}
	t.field("k8sType", spec.K8sType)
	t.field("bridgePort", strconv.Itoa(status.BridgePort))
	t.field("serviceEndpoint", status.ServiceEndpoint)
	t.field("provisioningStatus", string(status.ProvisioningStatus))
	t.field("provisioningError", status.ProvisioningError)
	t.field("waitingFor", status.WaitingFor)
	t.field("listeners", strings.Join(status.Listeners, ", "))
	t.field("connector", status.Connector.Address)
	t.field("  site", status.Connector.Site)
	t.field("  host", status.Connector.Host)
	t.field("  port", strconv.Itoa(status.Connector.Port))
	t.field("  processId", status.Connector.ProcessID)
}

func nodeView() view[client.Object] {
	return manifestView(tcpservice.NodeKind, []string{"NAME", "STATE", "ROUTER", "TAGS", "VERSION", "ADDRESS", "ID"},
		func(_ client.Object, _ tcpservice.NodeSpec, status tcpservice.NodeStatus) []string {
			return []string{string(status.State), string(status.RouterMode), strings.Join(status.Tags, ","), status.Version, status.Address, status.ID}
		},
		func(t table, spec tcpservice.NodeSpec, status tcpservice.NodeStatus) {
			tags := strings.Join(status.Tags, ", ")
			if spec.Tags != nil {
				tags = strings.TrimSpace(tags + " (set at the hub)")
			}
			t.field("ID", status.ID)
			t.field("State", string(status.State))
			t.field("Tags", tags)
			t.field("Runs", status.Version)
			t.field("Router", string(status.RouterMode))
			t.field("Upstream routers", strings.Join(status.UpstreamRouters, ", "))
			t.field("Joined", timeText(status.Joined))
			t.field("Connected since", timeText(status.Since))
			t.field("From", status.Address)
			t.field("To the replica", status.Replica)
			var workloads []string
			for _, m := range status.Microservices {
				workloads = append(workloads, m.Name+" ("+m.ID+")")
			}
			t.field("Microservices", workloads...)
			t.field("Problems", status.Problems...)
		})
}

func newReconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "reconcile service NAME...",
		Short:     "Provision a TCP service again, after it has failed",
		Example:   "  sluice reconcile service checkout --wait",
		ValidArgs: []string{"service"},
	}
	flags := newWaitFlags(cmd)
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		kind, names, err := parseTarget(args)
		if err != nil || kind.stored != tcpservice.ServiceKind || len(names) == 0 {
			return errors.New(`name a TCP service, as in "sluice reconcile service checkout"`)
		}
		var all client.Outcome
		for _, name := range names {
			outcome, err := c.ReconcileService(ctx, name)
			if err != nil {
				return err
			}
			printOutcome(cmd, outcome)
			all.Revision, all.Affected = outcome.Revision, append(all.Affected, outcome.Affected...)
		}
		return flags.await(ctx, cmd, c, all)
	})
}

// awaitServices ends as soon as none is pending, and fails if one has.
func (w waiter) awaitServices(ctx context.Context, awaited map[string]bool) error {
	var failures []string
	err := w.poll(ctx, "services", func() (string, bool, error) {
		services, err := w.client.Services(ctx)
		var pending []string
		failures = nil
		for _, s := range services.Items {
			switch name := s.Metadata.Name; {
			case !awaited[name]:
			case s.Status.ProvisioningStatus == tcpservice.Failed:
				failures = append(failures, "service/"+name+": "+s.Status.ProvisioningError)
			case s.Status.WaitingFor != "":
				pending = append(pending, name+" waits for "+s.Status.WaitingFor)
			case s.Status.ProvisioningStatus != tcpservice.Ready:
				pending = append(pending, name+" is pending")
			}
		}
		summary := fmt.Sprintf("%d of %d services are ready", len(awaited)-len(pending)-len(failures), len(awaited))
		return strings.Join(append([]string{summary}, pending[:min(len(pending), maxNamed)]...), "; "), len(pending) == 0, err
	})
	if err == nil && len(failures) > 0 {
		err = fmt.Errorf("PROVISIONING_FAILED: %s", safeLine(strings.Join(failures[:min(len(failures), maxNamed)], "; ")))
	}
	return err
}
