package rollout

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
)

// writeTimeout is how long the write of a load balancer waits for its operation, which outlasts a lease.
const writeTimeout = 30 * time.Second

// RequestOf returns the request that deploys a ServerGroup or applies a LoadBalancer. Its errors name the manifest.
func RequestOf(o manifest.Object) (request servergroup.Request, err error) {
	request = servergroup.Request{Type: servergroup.Deploy, Name: o.Metadata.Name}
	var scope *servergroup.Scope
	switch {
	case len(o.Metadata.Tags) > 0:
		err = manifest.Errorf(manifest.Invalid, "metadata.tags", "only a Service has them: remove them")
	case len(o.Spec) == 0:
		err = manifest.Errorf(manifest.Invalid, "spec", "it is required")
	case o.Kind == servergroup.GroupKind:
		request.Spec = &servergroup.Spec{}
		scope, err = &request.Spec.Scope, manifest.Decode(o.Spec, "spec", request.Spec)
	default:
		request.Type, request.LoadBalancer = servergroup.ApplyBalancer, &servergroup.BalancerSpec{}
		scope, err = &request.LoadBalancer.Scope, manifest.Decode(o.Spec, "spec", request.LoadBalancer)
	}
	if err == nil {
		*scope, err = Agree(servergroup.Scope{Namespace: o.Metadata.Namespace}, *scope)
	}
	return request, locate(err, o)
}

// locate says which manifest a refusal is about.
func locate(err error, o manifest.Object) error {
	if refusal, ok := errors.AsType[*manifest.Error](err); ok {
		refusal.Details.Position, refusal.Details.Object = o.Position, manifest.Reference(o.Kind, o.Metadata.Name)
	}
	return err
}

// IsManifest reports whether an object is of this package's kinds, which Kubernetes holds and the store does not.
func IsManifest(o manifest.Object) bool {
	return o.Kind == servergroup.GroupKind || o.Kind == servergroup.BalancerKind
}

// Check reports what is wrong with such a manifest in any cluster.
func Check(o manifest.Object) error {
	request, err := RequestOf(o)
	switch {
	case err != nil:
	case request.Spec != nil:
		_, err = plan.Check(request.Name, *request.Spec)
	default:
		_, err = plan.Service(request.Name, *request.LoadBalancer)
	}
	return locate(err, o)
}

// NotApplied is the refusal to write a server group as one would a manifest.
func NotApplied() error {
	return manifest.Errorf(manifest.Invalid, "", `a ServerGroup is neither applied nor deleted: give it to "sluice rollout deploy -f", and end it with "sluice rollout destroy"`)
}

// Apply writes load balancers one after another, once all have passed a dry run and between has returned nil.
func (m *Manager) Apply(ctx context.Context, objects []manifest.Object, query servergroup.Scope, options manifest.Options, between func() error) (manifest.Outcome, error) {
	var requests []servergroup.Request
	rehearsal := manifest.Outcome{DryRun: options.DryRun, Warnings: []string{}}
	for _, o := range objects {
		if o.Kind == servergroup.GroupKind {
			return rehearsal, locate(NotApplied(), o)
		}
		request, err := RequestOf(o)
		if request.Scope = query; err == nil {
			err = checkRequest(&request)
		}
		if err == nil && slices.ContainsFunc(requests, func(r servergroup.Request) bool { return r.Name == request.Name && r.Scope == request.Scope }) {
			err = manifest.Errorf(manifest.Invalid, "", "it is given twice: remove one")
		}
		if err == nil {
			err = m.checkVersion(ctx, request, options, o.Metadata.ResourceVersion)
		}
		if err == nil {
			err = m.write(ctx, request, true, &rehearsal)
		}
		if err != nil {
			return rehearsal, locate(err, o)
		}
		requests = append(requests, request)
	}
	if err := between(); err != nil || options.DryRun {
		return rehearsal, err
	}
	outcome := manifest.Outcome{Warnings: []string{}}
	for i, request := range requests {
		if rehearsal.Results[i].Action == manifest.Unchanged {
			outcome.Results = append(outcome.Results, rehearsal.Results[i])
		} else if err := m.write(ctx, request, false, &outcome); err != nil {
			return outcome, locate(err, objects[i])
		}
	}
	return outcome, nil
}

// Delete removes a load balancer.
func (m *Manager) Delete(ctx context.Context, name string, query servergroup.Scope, options manifest.Options) (manifest.Outcome, error) {
	outcome := manifest.Outcome{DryRun: options.DryRun, Warnings: []string{}}
	request := servergroup.Request{Type: servergroup.DeleteBalancer, Name: name, Scope: query}
	err := checkRequest(&request)
	if err == nil {
		err = m.checkVersion(ctx, request, options, "")
	}
	if err == nil {
		err = m.write(ctx, request, options.DryRun, &outcome)
	}
	return outcome, locate(err, manifest.Object{Kind: servergroup.BalancerKind, Metadata: manifest.Metadata{Name: name}})
}

// checkVersion holds a write to its conditions. The version of a load balancer is its Service's.
func (m *Manager) checkVersion(ctx context.Context, request servergroup.Request, options manifest.Options, read string) error {
	if options.IfMatch == nil && !options.IfAbsent && read == "" {
		return nil
	}
	s, err := m.site(request.Scope)
	if err != nil {
		return err
	}
	live, err := s.Services.Get(ctx, request.Name)
	switch {
	case err != nil:
		return asRefusal(err)
	case options.IfAbsent && live != nil:
		return manifest.Errorf(manifest.PreconditionFailed, "", "it exists already")
	case options.IfMatch == nil && read == "":
	case live == nil, read != "" && read != live.ResourceVersion,
		options.IfMatch != nil && !slices.Contains(options.IfMatch, "*") && !slices.Contains(options.IfMatch, live.ResourceVersion):
		return manifest.Errorf(manifest.PreconditionFailed, "", "it has changed or gone since it was read: read it again")
	}
	return nil
}

// write adds to an outcome once the operation has ended.
func (m *Manager) write(ctx context.Context, request servergroup.Request, dryRun bool, outcome *manifest.Outcome) error {
	operation, err := m.Submit(ctx, request, dryRun)
	if err != nil {
		return err
	}
	result := manifest.Result{Kind: servergroup.BalancerKind, Name: request.Name, Action: manifest.Configured}
	switch {
	case request.Type == servergroup.DeleteBalancer:
		result.Action = manifest.Deleted
	case len(operation.Steps) == 0:
		result.Action = manifest.Unchanged
	case strings.HasPrefix(operation.Steps[0].Text, "create"):
		result.Action = manifest.Created
	}
	if !dryRun {
		if err := m.await(ctx, operation.ID); err != nil {
			return err
		}
	}
	outcome.Results, outcome.Warnings = append(outcome.Results, result), append(outcome.Warnings, operation.Warnings...)
	return nil
}

func (m *Manager) await(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	changed, stop := m.options.Store.Subscribe()
	defer stop()
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			return manifest.Errorf(InProgress, "", `its operation has not ended yet: follow it with "sluice rollout status %s"`, id)
		}
		switch r, _, _ := m.load(id); r.State {
		case servergroup.Succeeded:
			return nil
		case servergroup.Failed:
			return failure("%s", r.Error)
		}
	}
}
