package feedback

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

const published, former = "203.0.113.7", "203.0.113.1"

// cluster takes a reporter's writes in simulated time.
type cluster struct {
	*Reporter

	mu       sync.Mutex
	refusal  int
	requests int
	patched  []string // the Ingress of each patch
	stored   map[string]corev1.Event
}

func newCluster(t *testing.T, addresses ...string) *cluster {
	c := &cluster{stored: map[string]corev1.Event{}}
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	client, err := rest.RESTClientFor(&rest.Config{Host: "cluster.invalid", Transport: c, ContentConfig: rest.ContentConfig{
		GroupVersion: &corev1.SchemeGroupVersion, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}})
	require.NoError(t, err)
	c.Reporter = New(config.Kubernetes{PublishAddress: addresses}, kubeclient.Groups{Core: client, Networking: client}, slog.New(slog.DiscardHandler))
	return c
}

func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	reply := httptest.NewRecorder()
	var event corev1.Event
	switch segments := strings.Split(r.URL.Path, "/"); {
	case c.refusal != 0:
		reply.WriteHeader(c.refusal)
	case r.Method == http.MethodPatch:
		c.patched = append(c.patched, segments[len(segments)-2])
	case json.NewDecoder(r.Body).Decode(&event) != nil:
		reply.WriteHeader(http.StatusBadRequest)
	case c.stored[event.Name].Name != "":
		reply.WriteHeader(http.StatusConflict)
	default:
		c.stored[event.Name] = event
	}
	return reply.Result(), nil
}

// lead runs the reporter until stop is called or the test ends.
func (c *cluster) lead(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	synctest.Wait()
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// after lets time pass, and then has the cluster to itself.
func (c *cluster) after(d time.Duration, look func()) {
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	look()
}

func (c *cluster) note(verdicts ...translate.Verdict) {
	for _, verdict := range verdicts {
		c.Note(map[string]translate.Verdict{"shop/" + verdict.Ingress.Name: verdict})
	}
}

// served is the verdict on an Ingress whose status has that address, or none.
func served(name, ip string, problems ...string) translate.Verdict {
	ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}}
	if ip != "" {
		ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: ip}}
	}
	return translate.Verdict{Ingress: ingress, Selected: true, Problems: problems}
}

func TestOnlyAnOutdatedStatusOfOurOwnIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, published)
		c.lead(t)
		left, skippedNew, skippedOld := served("left", former), served("skipped-new", ""), served("skipped-old", former)
		left.Selected, skippedNew.Skipped, skippedOld.Skipped = false, true, true
		c.note(served("right", published), served("new", ""), served("moved-in", former), left, skippedNew, skippedOld)
		c.after(0, func() { assert.ElementsMatch(t, []string{"new", "moved-in", "skipped-old"}, c.patched) })
		c.note(served("new", published))
		c.after(time.Hour, func() { assert.Equal(t, 3, c.requests) })
	})
}

func TestNewIngressesOvertakeAChangeOfAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, published)
		for i := range 5000 {
			c.note(served(fmt.Sprint("old", i), former))
		}
		c.note(served("waiting", ""))
		c.lead(t)
		c.after(10*time.Second, func() {
			assert.InDelta(t, 11*statusRate, len(c.patched), workersPerLane)
			// It is taken first, but the other workers may use up the burst before its own asks for a turn.
			assert.Contains(t, c.patched[:statusRate+workersPerLane], "waiting")
		})
		c.note(served("new", ""))
		c.after(0, func() { assert.True(t, slices.Contains(c.patched, "new")) })
		c.after(100*time.Second, func() { assert.Equal(t, 5002, c.requests) })
	})
}

func TestADisputeOverTheStatusIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, published)
		c.lead(t)
		for range 250 {
			c.note(served("disputed", former))
			time.Sleep(100 * time.Millisecond)
		}
		c.after(0, func() { assert.Equal(t, 3, c.requests) })
		again := served("disputed", "")
		again.Ingress.UID = "another"
		c.note(again)
		c.after(0, func() { assert.Equal(t, 4, c.requests, "an Ingress that is created anew does not wait") })
	})
}

func TestRefusedWritesAreReportedOnceAndRetriedSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, published)
		c.refusal = http.StatusForbidden
		for i := range 500 {
			c.note(served(fmt.Sprint("app", i), ""))
		}
		c.lead(t)
		problems := c.Problems()[statusOrigin]
		require.Len(t, problems, 1)
		assert.Contains(t, problems[0].Message, "let Sluice's account patch ingresses/status")
		c.after(5*time.Minute, func() {
			assert.LessOrEqual(t, c.requests, 4*301)
			c.refusal = 0
		})
		assert.Empty(t, c.Problems(), "the problem has not changed")
		c.after(time.Minute, func() { assert.Len(t, c.patched, 500) })
		lifted, told := c.Problems()[statusOrigin]
		assert.True(t, told)
		assert.Empty(t, lifted)
	})
}

func TestAProblemHasOneEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		stop := c.lead(t)
		broken, fixed := served("app", "", "there is no Service"), served("app", "")
		c.note(broken)
		time.Sleep(grace - time.Second)
		c.note(fixed)
		c.after(time.Minute, func() { assert.Zero(t, c.requests, "a passing problem has none") })

		for range 10 {
			c.note(broken)
			time.Sleep(time.Second)
		}
		c.after(0, func() { assert.Equal(t, 1, c.requests) })
		c.note(fixed, broken)
		time.Sleep(time.Minute)
		stop()
		c.lead(t)
		c.after(time.Hour, func() {
			assert.Len(t, c.stored, 1)
			clear(c.stored)
		})
		assert.Empty(t, c.Problems())
		c.after(offerEvery, func() { assert.Len(t, c.stored, 1, "it is back after it has expired") })

		c.note(served("app", "", "a passing one"))
		time.Sleep(time.Second)
		c.note(served("app", "", "another"))
		c.after(grace, func() { assert.Len(t, c.stored, 2) })
		c.note(fixed)
		c.after(0, func() { c.requests = 0 })
		c.after(time.Hour, func() { assert.Zero(t, c.requests) })
	})
}

func TestANewProblemOvertakesThousandsOfOldOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		for i := range 5000 {
			c.note(served(fmt.Sprint("old", i), "", "broken"))
		}
		c.lead(t)
		c.after(grace+time.Minute, func() { assert.InDelta(t, eventBurst+60*bulkEventRate, c.requests, 1) })
		verdict := served("new", "", "broken")
		c.note(verdict)
		c.after(grace, func() { assert.Equal(t, "broken", c.stored[eventName(verdict)].Message) })
	})
}

func TestAnEventFitsTheLimitsAndKeepsItsRemedy(t *testing.T) {
	name := strings.Repeat("a", maxStem-1) + "." + strings.Repeat("b", 253-maxStem)
	for filler := range 1100 {
		event := newEvent(served(name, "", "reason "+strings.Repeat("é", filler)+": remedy", "second", "third"))
		require.Empty(t, validation.IsDNS1123Subdomain(event.Name))
		require.LessOrEqual(t, len(event.Message), maxMessage)
		require.True(t, utf8.ValidString(event.Message))
		require.Regexp(t, `^reason .*: remedy\. (Also, second\. (Also, third$|And 1 more)|And 2 more)`, event.Message)
	}
}

func TestAddressesSettle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s settler
		// show returns what is published in the time that a state lasts.
		show := func(lasts time.Duration, ips ...string) (taken []string) {
			s.see(parseAddresses(ips...))
			for end := time.After(lasts); ; {
				select {
				case <-s.due:
					taken = append(taken, fmt.Sprint(s.take()))
				case <-end:
					return taken
				}
			}
		}
		assert.Equal(t, []string{"[]"}, show(time.Minute))
		assert.Equal(t, []string{"[10.0.0.1]"}, show(time.Millisecond, "10.0.0.1"), "the first does not wait")
		assert.Empty(t, show(time.Second))
		assert.Empty(t, show(time.Minute, "10.0.0.1"), "a brief loss goes unnoticed")
		var taken []string
		for i := range 8 {
			taken = append(taken, show(1500*time.Millisecond, fmt.Sprint("10.0.1.", i))...)
		}
		assert.Equal(t, []string{"[10.0.1.6]"}, taken, "steady change does not hold it up for ever")
		assert.Equal(t, []string{"[10.0.1.7]"}, show(time.Second, "10.0.1.7"))
	})
}

func TestTheAddressesOfAService(t *testing.T) {
	const balanced = `"status": {"loadBalancer": {"ingress": [{"hostname": "lb.test"}, {"ip": "192.0.2.2"}, {}]}}`
	for _, c := range []struct{ spec, status, want string }{
		{`"type": "LoadBalancer", "clusterIP": "10.0.0.1"`, "", "[]"},
		{`"type": "LoadBalancer", "externalIPs": ["192.0.2.2", "192.0.2.1"]`, balanced, "[192.0.2.1 192.0.2.2 lb.test]"},
		{`"type": "NodePort", "clusterIP": "10.0.0.1", "externalIPs": ["192.0.2.1"]`, balanced, "[192.0.2.1]"},
		{`"type": "ExternalName", "externalName": "edge.test."`, "", "[edge.test]"},
		{`"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1", "FD00:0::1"]`, "", "[10.0.0.1 fd00::1]"},
		{`"clusterIP": "None", "clusterIPs": ["None"]`, "", "[]"},
	} {
		var service corev1.Service
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"spec": {%s}, %s}`, c.spec, cmp.Or(c.status, `"status": {}`)), &service))
		strip(&service)
		assert.Equal(t, c.want, fmt.Sprint(serviceAddresses(&service)), c.spec)
	}
}

func TestHavingNothingToPublishIsSaidOnce(t *testing.T) {
	for _, writeStatus := range []bool{true, false} {
		var log strings.Builder
		New(config.Kubernetes{WriteStatus: writeStatus}, kubeclient.Groups{}, slog.New(slog.NewTextHandler(&log, nil)))
		assert.Equal(t, writeStatus, strings.Count(log.String(), "set publish_service") == 1)
	}
}
