package translate

import (
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
)

const ingressOrigin = "Ingress "

func originOf(ingress *networkingv1.Ingress) string { return ingressOrigin + nameOf(ingress) }

func ingressAt(origin string) (name string, ok bool) { return strings.CutPrefix(origin, ingressOrigin) }

// step is one run of a step. It collects what that reads, and the problems that it finds.
type step struct {
	*Translator

	node  node
	reads []node
	found map[string][]string // by origin
}

func (s *step) read(kind nodeKind, name string) { s.reads = append(s.reads, node{kind, name}) }

func (s *step) reportf(origin, format string, args ...any) {
	if s.found == nil {
		s.found = map[string][]string{}
	}
	s.found[origin] = append(s.found[origin], fmt.Sprintf(format, args...))
}

// warningMark starts a problem that keeps nothing from being served.
const warningMark = "warning: "

func (s *step) warnf(origin, format string, args ...any) {
	s.reportf(origin, warningMark+format, args...)
}

// CutWarning returns a problem without the mark of a warning, and whether it is one.
// Any other problem is a fault: something is closed, or is not served.
func CutWarning(problem string) (text string, isWarning bool) {
	return strings.CutPrefix(problem, warningMark)
}

// finish replaces what the step's last run has left.
func (s *step) finish() {
	s.graph.record(s.node, s.reads)
	s.ledger.record(s.node, s.found)
}

// ledger holds the problems that each step has found.
type ledger struct {
	byStep   map[node]map[string][]string
	byOrigin index[string, node, []string]
	// marked holds the origins that need a new verdict, and whether their problems have changed.
	marked map[string]bool
}

func (l *ledger) record(step node, found map[string][]string) {
	before := l.byStep[step]
	for origin := range before {
		if found[origin] == nil {
			l.byOrigin.remove(origin, step)
			l.markChanged(origin)
		}
	}
	for origin, messages := range found {
		if slices.Sort(messages); !slices.Equal(before[origin], messages) {
			l.byOrigin.put(origin, step, messages)
			l.markChanged(origin)
		}
	}
	if l.byStep == nil {
		l.byStep = map[node]map[string][]string{}
	}
	if l.byStep[step] = found; found == nil {
		delete(l.byStep, step)
	}
}

func (l *ledger) mark(origin string) {
	if l.marked == nil {
		l.marked = map[string]bool{}
	}
	if !l.marked[origin] {
		l.marked[origin] = false
	}
}

func (l *ledger) markChanged(origin string) {
	l.mark(origin)
	l.marked[origin] = true
}

func (l *ledger) takeMarked() map[string]bool {
	marked := l.marked
	l.marked = nil
	return marked
}

// messages names each problem once, however many paths ran into it.
func (l *ledger) messages(origin string) (all []string) {
	for _, messages := range l.byOrigin[origin].all() {
		all = append(all, messages...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func problemsAt(origin string, messages []string) (problems []route.Problem) {
	for _, message := range messages {
		problems = append(problems, route.Problem{Origin: origin, Message: message})
	}
	return problems
}
