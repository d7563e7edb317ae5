package rollout

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout/internal/cluster"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
)

type account struct {
	config.Account

	cluster *cluster.Cluster
}

// site is a namespace in which an account may act. There is no other way to the API server.
type site struct {
	servergroup.Scope
	*cluster.Resources

	registries []string
}

func noAccounts() error {
	return manifest.Errorf(manifest.NotSupported, "", `rollouts are off: add a block such as account "default" { namespaces = ["default"] } to the configuration`)
}

// sites returns those that a query covers, and refuses one that covers none.
func (m *Manager) sites(query servergroup.Scope) (sites []site, _ error) {
	names := slices.Sorted(maps.Keys(m.accounts))
	switch {
	case len(names) == 0:
		return nil, noAccounts()
	case query.Account != "" && m.accounts[query.Account] == nil:
		return nil, manifest.Errorf(Forbidden, "account", "there is no account %.80q; known are: %s", query.Account, strings.Join(names, ", "))
	}
	var allowed []string
	for _, name := range names {
		if query.Account != "" && query.Account != name {
			continue
		}
		a := m.accounts[name]
		for _, namespace := range a.Namespaces {
			if allowed = append(allowed, namespace); query.Namespace == "" || query.Namespace == namespace {
				sites = append(sites, site{servergroup.Scope{Account: name, Namespace: namespace}, a.cluster.In(namespace), a.DockerRegistries})
			}
		}
	}
	if len(sites) == 0 {
		return nil, manifest.Errorf(Forbidden, "namespace", "the account may not act in %.80q, but only in %s: name one of those, or add it to the account block", query.Namespace, strings.Join(allowed, ", "))
	}
	return sites, nil
}

func (m *Manager) site(scope servergroup.Scope) (site, error) {
	sites, err := m.sites(withDefaults(scope))
	if err != nil {
		return site{}, err
	}
	return sites[0], nil
}

// inventory returns what Sluice has created there, and with autoscalers those too.
func (s site) inventory(ctx context.Context, autoscalers bool) (*plan.Inventory, error) {
	inv, own := &plan.Inventory{Scope: s.Scope}, plan.AccountLabel+"="+s.Account
	var sets []*appsv1.ReplicaSet
	var deployments []*appsv1.Deployment
	var services []*corev1.Service
	var scalers []*autoscalingv2.HorizontalPodAutoscaler
	var reads errgroup.Group
	reads.Go(func() (err error) { sets, err = s.ReplicaSets.List(ctx, own); return err })
	reads.Go(func() (err error) { deployments, err = s.Deployments.List(ctx, own); return err })
	reads.Go(func() (err error) { services, err = s.Services.List(ctx, own); return err })
	if autoscalers {
		reads.Go(func() (err error) { scalers, err = s.Autoscalers.List(ctx, ""); return err })
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	inv.Deployments, inv.Balancers, inv.Autoscalers = byName(owned(s.Account, deployments)), byName(owned(s.Account, services)), byName(scalers)
	inv.SetGroups(owned(s.Account, sets))
	return inv, nil
}

func owned[P metav1.Object](account string, objects []P) []P {
	return slices.DeleteFunc(objects, func(object P) bool { return !plan.Owns(account, object) })
}

func byName[P metav1.Object](objects []P) map[string]P {
	named := make(map[string]P, len(objects))
	for _, object := range objects {
		named[object.GetName()] = object
	}
	return named
}

// pods returns a group's, also those that are ending.
func (s site) pods(ctx context.Context, g plan.Group) ([]*corev1.Pod, error) {
	pods, err := s.Pods.List(ctx, g.Name+"=true")
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !g.Has(pod) }), err
}

func notOurs(kind, name string) error {
	return manifest.Errorf(manifest.NameTaken, "", "the %s %s exists, and is left alone because Sluice did not create it through this account: delete it, or use another name", kind, name)
}

// asRefusal says what an error of the API server means for a request. Nil and refusals stay as they are.
func asRefusal(err error) error {
	if _, is := errors.AsType[*manifest.Error](err); is || err == nil {
		return err
	}
	switch {
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err):
		return manifest.Errorf(manifest.Invalid, "", "Kubernetes refuses it: %.2000s", err)
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		return manifest.Errorf(Forbidden, "", "Kubernetes refuses it (%.2000s): check the account's rights, and the namespace with its quotas and policies", err)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return manifest.Errorf(ClusterUnavailable, "", "the API server cannot be used: %.500s", err)
}

// isPassing reports whether an error may go away by itself.
func isPassing(err error) bool {
	refusal, _ := errors.AsType[*manifest.Error](asRefusal(err))
	return refusal != nil && refusal.Code == ClusterUnavailable
}
