//go:build e2e

package e2e

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// traceField names a request wherever it goes. It is one of the few that reach a server of error pages.
const traceField = "Accept-Language"

// requestRig collects the objects and the cases of one cluster, and records what its pods are sent.
type requestRig struct {
	t       *testing.T
	cluster *testbed.Cluster
	sluice  controller
	ca      *testca.CA

	manifests []string
	cases     []requestCase
	// covered holds the annotations that some case carries.
	covered map[string]bool
	ownPods int

	mu       sync.Mutex
	arrivals map[string][]arrival // by traceField
}

// requestCase has the host NAME.test to itself.
type requestCase struct {
	name  string
	check func(c caller)
}

// keyed holds annotations without their prefix, or the data of a Secret or a ConfigMap.
type keyed map[string]string

func (k keyed) String() string {
	text, _ := json.Marshal(k) // strings always encode
	return string(text)
}

// rule is an Ingress with one host.
type rule struct {
	notes keyed
	// host defaults to that of its case, and paths to "/" of service, or else of "web".
	host, service string
	paths         []string
	// tls gives it a certificate for its host.
	tls bool
}

// add makes a case of some Ingresses and of what must hold for them.
func (r *requestRig) add(name string, check func(c caller), rules ...rule) {
	r.cases = append(r.cases, requestCase{name, check})
	r.publish(name, rules...)
}

func (r *requestRig) publish(name string, rules ...rule) {
	for i, rule := range rules {
		host, id, annotations := cmp.Or(rule.host, name+".test"), fmt.Sprint(name, "-", i), keyed{}
		for key, value := range rule.notes {
			annotations["nginx.ingress.kubernetes.io/"+key], r.covered[key] = value, true
		}
		if rule.paths == nil {
			rule.paths = []string{path("Prefix", "/", cmp.Or(rule.service, "web"))}
		}
		manifest := strings.NewReplacer("ingressClassName: sluice", "ingressClassName: nginx", "metadata: {", "metadata: {annotations: "+annotations.String()+", ").
			Replace(ingress("default", id, host, rule.paths...))
		if rule.tls {
			manifest = secured(manifest, host, id)
			r.create(tlsSecret("default", id, r.ca.Issue(host)))
		}
		r.create(manifest)
	}
}

func (r *requestRig) create(manifests ...string) { r.manifests = append(r.manifests, manifests...) }

func keyedSecret(namespace, name string, data keyed) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: %s}\nstringData: %s", namespace, name, data)
}

func keyedConfigMap(namespace, name string, data keyed) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %s, name: %s}\ndata: %s", namespace, name, data)
}

func (r *requestRig) service(name string, pods ...*testbed.Pod) {
	r.create(testbed.Service("default", name, "http"), testbed.EndpointSlice("default", name, pods...))
}

// pods starts one that runs [obey] for each name.
func (r *requestRig) pods(names ...string) (pods []*testbed.Pod) {
	for _, name := range names {
		pods = append(pods, r.cluster.StartPod(r.record(name, obey)))
	}
	return pods
}

// barePod returns a pod at which nothing listens yet.
func (r *requestRig) barePod() (*testbed.Pod, *harness.Endpoint) {
	r.ownPods++
	pod := &testbed.Pod{IP: fmt.Sprint("10.244.200.", r.ownPods), Ready: true}
	return pod, &harness.Endpoint{Address: net.JoinHostPort(pod.IP, "8080")}
}

// tlsPod takes any client certificate, or none.
func (r *requestRig) tlsPod(name string, identity testca.Certificate) *testbed.Pod {
	pod, endpoint := r.barePod()
	endpoint.TLS = &tls.Config{Certificates: []tls.Certificate{identity.TLS}, NextProtos: []string{"h2", "http/1.1"}, ClientAuth: tls.RequestClientCert}
	endpoint.Serve(r.t, r.record(name, obey))
	return pod
}

// linePod sends back the first line of each connection.
func (r *requestRig) linePod() *testbed.Pod {
	pod, endpoint := r.barePod()
	listener := endpoint.Listen(r.t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			line, _ := bufio.NewReader(conn).ReadString('\n')
			_, _ = io.WriteString(conn, line)
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	return pod
}

// arrival is the head of a request, as a pod got it.
type arrival struct {
	*http.Request

	t   *testing.T
	pod string
}

func (r *requestRig) record(pod string, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		trace := request.Header.Get(traceField)
		r.mu.Lock()
		r.arrivals[trace] = append(r.arrivals[trace], arrival{Request: request.Clone(request.Context()), pod: pod})
		r.mu.Unlock()
		w.Header().Set("X-Pod", pod)
		handler(w, request)
	}
}

// obey answers as the request's Do-* fields say, by default with the length of its body.
func obey(w http.ResponseWriter, r *http.Request) {
	switch r.Header.Get("Do") {
	case "hang":
		<-r.Context().Done()
		return
	case "break":
		panic(http.ErrAbortHandler)
	}
	received, _ := io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/plain")
	for _, line := range r.Header.Values("Do-Field") {
		name, value, _ := strings.Cut(line, ": ")
		w.Header().Set(name, value)
	}
	body := fmt.Sprint(received)
	if size, err := strconv.Atoi(r.Header.Get("Do-Size")); err == nil {
		body = strings.Repeat("x", size)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if status, err := strconv.Atoi(r.Header.Get("Do-Status")); err == nil {
		w.WriteHeader(status)
	}
	_, _ = io.WriteString(w, body)
}

// caller is a client of one host. Its methods that return a caller change a copy.
type caller struct {
	*testing.T

	rig                  *requestRig
	scheme, host, source string
	// opening is sent first on each connection.
	opening  string
	identity tls.Certificate
	newest   uint16
}

func (r *requestRig) caller(t *testing.T, host string) caller {
	return caller{T: t, rig: r, scheme: "http", host: host, source: "127.0.0.1"}
}

func (c caller) at(host string) caller     { c.host = host; return c }
func (c caller) from(source string) caller { c.source = source; return c }
func (c caller) https() caller             { c.scheme = "https"; return c }

// as presents a certificate, with the authorities between it and its root.
func (c caller) as(leaf testca.Certificate, chain ...*testca.CA) caller {
	c.identity = leaf.TLS
	for _, ca := range chain {
		c.identity.Certificate = slices.Concat(c.identity.Certificate, ca.TLS.Certificate)
	}
	return c.https()
}

// behind comes through a balancer that names the client in a PROXY header.
func (c caller) behind(client string, port int) caller {
	c.opening = fmt.Sprintf("PROXY TCP4 %s 192.0.2.1 40000 %d\r\n", client, port)
	return c
}

func (c caller) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(c.source)}}).DialContext(ctx, "tcp", address)
	if err == nil {
		_, err = io.WriteString(conn, c.opening)
	}
	return conn, err
}

// outcome is a request and, once it has ended, its reply. Its assertions return it.
type outcome struct {
	caller

	what, trace string
	cancel      func()
	ended       chan struct{}

	err         error
	took        time.Duration
	status      int
	fields      http.Header
	body        string
	certificate *x509.Certificate
}

// begin sends a request on a connection of its own, and does not wait for the reply.
func (c caller) begin(method, target string, body io.Reader, fields ...string) *outcome {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), wire.Patience)
	request, err := http.NewRequestWithContext(ctx, method, c.scheme+"://"+c.host+target, body)
	o := &outcome{caller: c, trace: rand.Text(), cancel: cancel, ended: make(chan struct{})}
	require.NoError(c, err)
	o.what = fmt.Sprintf("%s %s from %s with %q", method, request.URL, c.source, fields)
	for _, line := range append(fields, traceField+": "+o.trace) {
		name, value, _ := strings.Cut(line, ": ")
		request.Header[name] = append(request.Header[name], value)
	}
	address := map[string]string{"http": c.rig.sluice.HTTP, "https": c.rig.sluice.HTTPS}[c.scheme]
	transport := &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx, address) },
		DisableCompression: true, ForceAttemptHTTP2: true, ExpectContinueTimeout: wire.Patience,
		TLSClientConfig: &tls.Config{
			InsecureSkipVerify: true, MaxVersion: c.newest, // cases look at the certificate themselves
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.identity, nil },
		},
	}
	go func() {
		defer close(o.ended)
		defer cancel()
		defer transport.CloseIdleConnections()
		start := time.Now()
		o.err = o.fetch(transport, request)
		o.took = time.Since(start)
	}()
	return o
}

func (o *outcome) fetch(transport *http.Transport, request *http.Request) error {
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.TLS != nil {
		o.certificate = reply.TLS.PeerCertificates[0]
	}
	body, err := io.ReadAll(reply.Body)
	o.status, o.fields, o.body = reply.StatusCode, reply.Header, string(body)
	return err
}

func (o *outcome) wait() *outcome {
	o.Helper()
	<-o.ended
	require.NoError(o, o.err, o.what)
	return o
}

func (c caller) get(target string, fields ...string) *outcome {
	c.Helper()
	return c.begin(http.MethodGet, target, nil, fields...).wait()
}

func (c caller) options(fields ...string) *outcome {
	c.Helper()
	return c.begin(http.MethodOptions, "/", nil, fields...).wait()
}

// post waits for leave to send its body, so that a refusal does not cut the upload short.
func (c caller) post(target string, size int, fields ...string) *outcome {
	c.Helper()
	return c.begin(http.MethodPost, target, strings.NewReader(strings.Repeat("x", size)), append(fields, "Expect: 100-continue")...).wait()
}

// tally counts who answers some requests: pods by their names, and anything but a 200 by its status.
func (c caller) tally(requests int, target string, fields ...string) map[string]int {
	c.Helper()
	counts := map[string]int{}
	for range requests {
		if o := c.get(target, fields...); o.status == http.StatusOK {
			counts[o.pod()]++
		} else {
			counts[strconv.Itoa(o.status)]++
		}
	}
	return counts
}

// always asserts that one pod answers, or that one status is given, time after time.
func (c caller) always(want, target string, fields ...string) {
	c.Helper()
	assert.Equal(c, map[string]int{want: 6}, c.tally(6, target, fields...), "%s%s with %q", c.host, target, fields)
}

func (o *outcome) pod() string { return o.fields.Get("X-Pod") }

// is asserts the status, and fields of the reply as [assertFields] does.
func (o *outcome) is(status int, fields ...string) *outcome {
	o.Helper()
	assert.Equal(o, status, o.status, "%s: %.200s", o.what, o.body)
	assertFields(o.T, o.fields, fields, "the reply to "+o.what)
	return o
}

// refused asserts a reply for which "web" was not asked.
func (o *outcome) refused(status int, fields ...string) {
	o.Helper()
	o.is(status, fields...)
	assert.Empty(o, o.arrivalsAt("web"), o.what)
}

// reaches asserts a 200 from a pod, and returns what that was sent.
func (o *outcome) reaches(pod string) arrival {
	o.Helper()
	require.Equal(o, "200 from "+pod, fmt.Sprint(o.status, " from ", o.pod()), "%s: %.200s", o.what, o.body)
	return o.arrivalAt(pod)
}

// arrivalsAt returns what the pods whose names start so have got of this request.
func (o *outcome) arrivalsAt(prefix string) (found []arrival) {
	o.rig.mu.Lock()
	defer o.rig.mu.Unlock()
	for _, a := range o.rig.arrivals[o.trace] {
		if a.t = o.T; strings.HasPrefix(a.pod, prefix) {
			found = append(found, a)
		}
	}
	return found
}

func (o *outcome) arrivalAt(prefix string) arrival {
	o.Helper()
	harness.Await(o, prefix+" gets "+o.what, func() bool { return len(o.arrivalsAt(prefix)) > 0 })
	return o.arrivalsAt(prefix)[0]
}

func (o *outcome) cookie() *http.Cookie {
	o.Helper()
	cookie, err := http.ParseSetCookie(o.fields.Get("Set-Cookie"))
	require.NoError(o, err, o.what)
	return cookie
}

// session returns the field with which a browser would come back.
func (o *outcome) session() string {
	o.Helper()
	return "Cookie: " + o.cookie().Name + "=" + o.cookie().Value
}

// as asserts the method and the target.
func (a arrival) as(line string) arrival {
	a.t.Helper()
	assert.Equal(a.t, line, a.Method+" "+a.RequestURI)
	return a
}

func (a arrival) with(fields ...string) arrival {
	a.t.Helper()
	got := a.Header.Clone()
	got.Set("Host", a.Host)
	assertFields(a.t, got, fields, "the request to "+a.pod)
	return a
}

// assertFields takes lines such as "Name: value", and "Name:" for a field that must be absent.
func assertFields(t *testing.T, got http.Header, want []string, where string) {
	t.Helper()
	for _, line := range want {
		name, value, _ := strings.Cut(line, ":")
		if value == "" {
			assert.Empty(t, got.Values(name), "%s of %s", name, where)
		} else {
			assert.Equal(t, value[1:], strings.Join(got.Values(name), " | "), "%s of %s", name, where)
		}
	}
}
