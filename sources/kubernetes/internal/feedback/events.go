package feedback

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

const (
	eventsOrigin = "Events"
	// grace passes over an Ingress that was applied just before its Service.
	grace = 3 * time.Second
	// offerEvery brings back the Event of a lasting problem, which the API server deletes after an hour by default.
	offerEvery = 15 * time.Minute
	// The bulk rate leaves idle replicas under 10 writes a second, however many Ingresses are broken.
	promptEventRate, bulkEventRate, eventBurst = 10, 2, 25

	// maxMessage is the limit of events.k8s.io, under which these Events are shown too.
	maxMessage = 1024
	// maxStem leaves room for the digest in a name of 253 bytes.
	maxStem = 200
)

// eventWriter keeps one Event for the problems of each Ingress. The Event's name follows from
// them, so the API server refuses a second one, whichever replica sends it and whenever.
type eventWriter struct {
	queue

	reporter *Reporter
	offers   map[string]offer
}

// offer is the Event that an Ingress should have, and when it is sent next.
type offer struct {
	event string
	due   time.Time
}

// newEventWriter starts with the problems that are known. The caller holds the lock.
func newEventWriter(r *Reporter) *eventWriter {
	w := &eventWriter{reporter: r, offers: map[string]offer{}}
	w.queue = queue{
		prompt: newLane(promptEventRate, eventBurst), bulk: newLane(bulkEventRate, eventBurst), write: w.create,
		right:  "create events",
		report: func(message string) { r.setProblem(eventsOrigin, message) },
	}
	for name := range r.verdicts {
		w.note(name, w.bulk)
	}
	return w
}

// note hears of a new verdict. The caller holds the lock.
func (w *eventWriter) note(name string, via *lane) {
	verdict := w.reporter.verdicts[name]
	if len(verdict.Problems) == 0 {
		delete(w.offers, name)
	} else if event := eventName(verdict); event != w.offers[name].event {
		w.offers[name] = offer{event, time.Now().Add(grace)}
		via.AddAfter(name, grace)
	}
}

func (w *eventWriter) create(ctx context.Context, name string, via *lane) error {
	r := w.reporter
	r.mu.Lock()
	verdict, current := r.verdicts[name], w.offers[name]
	r.mu.Unlock()
	if current.event == "" {
		return nil
	}
	if wait := time.Until(current.due); wait > grace {
		w.bulk.AddAfter(name, wait)
		return nil
	} else if wait > 0 {
		via.AddAfter(name, wait)
		return nil
	}
	err := via.send(ctx, r.api.Core.Post().Namespace(verdict.Ingress.Namespace).Resource("events").Body(newEvent(verdict)))
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if w.offers[name] == current {
		w.offers[name] = offer{current.event, time.Now().Add(offerEvery)}
		w.bulk.AddAfter(name, offerEvery)
	}
	return nil
}

func eventName(verdict translate.Verdict) string {
	name := verdict.Ingress.Name
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", name, verdict.Ingress.UID, verdict.Problems))
	return fmt.Sprintf("%s.%x", strings.TrimRight(name[:min(len(name), maxStem)], ".-"), digest[:10])
}

func newEvent(verdict translate.Verdict) *corev1.Event {
	ingress, now, reason := verdict.Ingress, metav1.Now(), "NotServedAsWritten"
	if verdict.Skipped {
		reason = "Skipped"
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: ingress.Namespace, Name: eventName(verdict)},
		// kubectl describe selects by all of kind, namespace, name and UID.
		InvolvedObject: corev1.ObjectReference{
			APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "Ingress",
			Namespace: ingress.Namespace, Name: ingress.Name, UID: ingress.UID,
		},
		Type: corev1.EventTypeWarning, Reason: reason, Message: summary(faultsFirst(verdict.Problems)),
		Source: corev1.EventSource{Component: "sluice"}, ReportingController: translate.ControllerName,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

// faultsFirst keeps warnings from crowding out the reason why a route is closed.
func faultsFirst(problems []string) []string {
	var faults, warnings []string
	for _, problem := range problems {
		if _, isWarning := translate.CutWarning(problem); isWarning {
			warnings = append(warnings, problem)
		} else {
			faults = append(faults, problem)
		}
	}
	return append(faults, warnings...)
}

// summary has as many problems as fit. One that is too long by itself loses its middle, as the remedy comes last.
func summary(problems []string) string {
	const (
		rest = `. And %d more: run "sluice check" on the Ingress, or see Sluice's log`
		cut  = " … "
		room = maxMessage - len(rest) - len("1000000")
		half = (room - len(cut)) / 2
	)
	text := problems[0]
	if len(text) > room {
		text = strings.ToValidUTF8(text[:half]+cut+text[len(text)-half:], "")
	}
	for i, problem := range problems[1:] {
		if len(text)+len(". Also, ")+len(problem) > room {
			return text + fmt.Sprintf(rest, len(problems)-1-i)
		}
		text += ". Also, " + problem
	}
	return text
}
