package feedback

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

const (
	statusOrigin = "Status of Ingresses"
	// Each lane sends so many writes a second.
	statusRate = 50
	// restoreAfter keeps a dispute with another controller from running at full speed.
	restoreAfter = 10 * time.Second
)

// statusWriter keeps the published addresses in the status of Ingresses.
//
// It never removes them, as external-dns would delete the records. That also holds for an
// Ingress that leaves the class: all those without a class do when the IngressClass is replaced.
type statusWriter struct {
	queue

	reporter  *Reporter
	addresses []address
	// written has the Ingresses that this writer has given those addresses.
	written  map[string]types.UID
	disputed bool
}

func newStatusWriter(r *Reporter) *statusWriter {
	w := &statusWriter{reporter: r}
	w.queue = queue{
		prompt: newLane(statusRate, 2*statusRate), bulk: newLane(statusRate, statusRate), write: w.patch,
		right:  "patch ingresses/status, or set write_status = false",
		report: func(message string) { r.setProblem(statusOrigin, message) },
	}
	return w
}

// outdated returns the Ingress if its status is to be written. One that is skipped gets no
// first address, so that whoever waits for it does not take it to be served. The caller holds the lock.
func (w *statusWriter) outdated(name string) *networkingv1.Ingress {
	verdict := w.reporter.verdicts[name]
	if !verdict.Selected || len(w.addresses) == 0 {
		return nil
	}
	if has := addressesOf(verdict.Ingress); verdict.Skipped && len(has) == 0 || slices.Equal(has, w.addresses) {
		return nil
	}
	return verdict.Ingress
}

// note hears of a new verdict. The caller holds the lock.
func (w *statusWriter) note(name string) {
	if !w.reporter.verdicts[name].Selected {
		delete(w.written, name)
	}
	switch ingress := w.outdated(name); {
	case ingress == nil:
	case w.hasWritten(name, ingress):
		w.bulk.AddAfter(name, restoreAfter)
	default:
		w.prompt.Add(name)
	}
}

func (w *statusWriter) hasWritten(name string, ingress *networkingv1.Ingress) bool {
	uid, ok := w.written[name]
	return ok && uid == ingress.UID
}

// publish starts a pass over all Ingresses: first those without an address, and the newest of each kind first.
func (w *statusWriter) publish(addresses []address) {
	var outdated []*networkingv1.Ingress
	w.reporter.mu.Lock()
	w.addresses, w.written = addresses, map[string]types.UID{}
	for name := range w.reporter.verdicts {
		if ingress := w.outdated(name); ingress != nil {
			outdated = append(outdated, ingress)
		}
	}
	w.reporter.mu.Unlock()

	slices.SortFunc(outdated, func(a, b *networkingv1.Ingress) int {
		return cmp.Or(
			cmp.Compare(len(a.Status.LoadBalancer.Ingress), len(b.Status.LoadBalancer.Ingress)),
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
		)
	})
	for _, ingress := range outdated {
		w.bulk.Add(ingress.Namespace + "/" + ingress.Name)
	}
}

// statusPatch names a resource version, so that it cannot reach an Ingress which has left the class meanwhile.
type statusPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		LoadBalancer struct {
			Ingress []address `json:"ingress"`
		} `json:"loadBalancer"`
	} `json:"status"`
}

func (w *statusWriter) patch(ctx context.Context, name string, via *lane) error {
	r := w.reporter
	r.mu.Lock()
	ingress, addresses := w.outdated(name), w.addresses
	r.mu.Unlock()
	if ingress == nil {
		return nil
	}
	var patch statusPatch
	patch.Metadata.ResourceVersion, patch.Status.LoadBalancer.Ingress = ingress.ResourceVersion, addresses
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	err = via.send(ctx, r.api.Networking.Patch(types.MergePatchType).Namespace(ingress.Namespace).Resource("ingresses").Name(ingress.Name).SubResource("status").Body(body))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the watch brings what has changed, and with it a new verdict
	} else if err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(addresses, w.addresses) || !r.verdicts[name].Selected {
		return nil
	}
	if w.hasWritten(name, ingress) && !w.disputed {
		w.disputed = true
		r.log.Warn("something else changes the status of an Ingress: see that only one controller serves its class", "ingress", name)
	}
	w.written[name] = ingress.UID
	return nil
}
