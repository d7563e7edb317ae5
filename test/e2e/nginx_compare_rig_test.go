//go:build e2e

package e2e

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// comparedAddress is nginx's. The port is that of ingress-nginx, as $server_port shows it.
const comparedAddress = "127.0.0.80:80"

// comparedHost is NAME.test, as both Sluice and nginx serve it. Its nth path leads to the pod "podN".
type comparedHost struct {
	name      string
	ingresses []comparedIngress
	requests  []comparedRequest
}

type comparedIngress struct {
	// paths have their type before them, as in "Exact /a". The default is "Prefix /".
	paths []string
	notes comparedNotes
}

// comparedNotes are annotations, without their prefix.
type comparedNotes map[string]string

type comparedPath struct {
	kind, text string
	pod        int
	notes      comparedNotes
}

func (h comparedHost) paths() (paths []comparedPath) {
	for _, ingress := range h.ingresses {
		if ingress.paths == nil {
			ingress.paths = []string{"Prefix /"}
		}
		for _, written := range ingress.paths {
			kind, text, _ := strings.Cut(written, " ")
			paths = append(paths, comparedPath{strings.Replace(kind, "String", "ImplementationSpecific", 1), text, len(paths), ingress.notes})
		}
	}
	return paths
}

func (h comparedHost) manifests(t *testing.T) (manifests []string) {
	paths := h.paths()
	for i, ingress := range h.ingresses {
		annotations := map[string]string{"kubernetes.io/ingress.class": "nginx"}
		for name, value := range ingress.notes {
			annotations["nginx.ingress.kubernetes.io/"+name] = value
		}
		encoded, err := json.Marshal(annotations)
		require.NoError(t, err)
		var own []string
		for range max(1, len(ingress.paths)) {
			own, paths = append(own, path(paths[0].kind, paths[0].text, fmt.Sprint("pod", paths[0].pod))), paths[1:]
		}
		manifests = append(manifests, fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: default, name: %s-%d, annotations: %s}
spec:
  rules: [{host: %[1]s.test, http: {paths: [%[4]s]}}]`, h.name, i, encoded, strings.Join(own, ", ")))
	}
	return manifests
}

// server lays the host out as ingress-nginx does: its snippet first, and then the longest path.
func (h comparedHost) server(pods []*testbed.Pod) string {
	paths, regexps := h.paths(), false
	var zones, head strings.Builder
	for _, ingress := range h.ingresses {
		regexps = regexps || ingress.notes["use-regex"]+ingress.notes["rewrite-target"] != ""
		head.WriteString(ingress.notes["server-snippet"])
		if rate := ingress.notes["limit-rpm"]; rate != "" {
			fmt.Fprintf(&zones, "limit_req_zone $binary_remote_addr zone=%s:1m rate=%sr/m;\n", h.name, rate)
		}
	}
	for i, p := range paths {
		if p.kind != "Prefix" || p.text == "/" || p.notes["use-regex"]+p.notes["rewrite-target"] != "" {
			continue
		}
		if !slices.ContainsFunc(paths, func(other comparedPath) bool { return other.kind == "Exact" && other.text == p.text }) {
			paths = append(paths, comparedPath{"Exact", p.text, p.pod, p.notes})
		}
		paths[i].text = strings.TrimSuffix(p.text, "/") + "/"
	}
	slices.SortStableFunc(paths, func(a, b comparedPath) int { return cmp.Or(len(b.text)-len(a.text), strings.Compare(b.text, a.text)) })
	var locations strings.Builder
	for _, p := range paths {
		match := p.text
		if regexps {
			match = `~* "^` + p.text + `"`
		} else if p.kind == "Exact" {
			match = "= " + p.text
		}
		fmt.Fprintf(&locations, "location %s {\n%s\nproxy_pass http://%s:8080;\n}\n", match, p.directives(h.name), pods[p.pod].IP)
	}
	if !slices.ContainsFunc(paths, func(p comparedPath) bool { return p.text == "/" && p.kind != "Exact" }) {
		locations.WriteString("location / { return 404; }\n")
	}
	return fmt.Sprintf("%sserver {\nlisten %s;\nserver_name %s.test %s;\n%s\n%s}\n",
		&zones, comparedAddress, h.name, h.ingresses[0].notes["server-alias"], &head, &locations)
}

func (p comparedPath) directives(zone string) string {
	var lines []string
	when := func(note, format string, args ...any) {
		if p.notes[note] != "" {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	rate, _ := strconv.Atoi(p.notes["limit-rpm"])
	multiplier, _ := strconv.Atoi(cmp.Or(p.notes["limit-burst-multiplier"], "5"))
	when("denylist-source-range", "deny %s;", p.notes["denylist-source-range"])
	when("whitelist-source-range", "allow %s; deny all;", p.notes["whitelist-source-range"])
	when("limit-rpm", "limit_req zone=%s burst=%d nodelay;", zone, rate*multiplier)
	when("proxy-cookie-domain", "proxy_cookie_domain %s;", p.notes["proxy-cookie-domain"])
	when("proxy-cookie-path", "proxy_cookie_path %s;", p.notes["proxy-cookie-path"])
	lines = append(lines, "proxy_set_header Host $http_host;", p.notes["configuration-snippet"])
	when("permanent-redirect", "return 301 %s;", p.notes["permanent-redirect"])
	when("rewrite-target", `rewrite "(?i)%s" %s break;`, p.text, p.notes["rewrite-target"])
	lines = append(lines, fmt.Sprintf("proxy_redirect %s %s;", cmp.Or(p.notes["proxy-redirect-from"], "off"), p.notes["proxy-redirect-to"]))
	return strings.Join(lines, "\n")
}

// startCompared has Sluice and nginx serve the hosts, and returns Sluice's address.
func startCompared(t *testing.T, hosts []comparedHost) string {
	cluster, kubeconfig := startCluster(t)
	var pods []*testbed.Pod
	var manifests, servers []string
	for _, h := range hosts {
		for len(pods) < len(h.paths()) {
			name := fmt.Sprint("pod", len(pods))
			pods = append(pods, cluster.StartPod(comparedPod(name)))
			manifests = append(manifests, testbed.Service("default", name, "http"), testbed.EndpointSlice("default", name, pods[len(pods)-1]))
		}
		manifests, servers = append(manifests, h.manifests(t)...), append(servers, h.server(pods))
	}
	startComparedNginx(t, servers)
	cluster.Apply(manifests...)
	sluice := launch(t, kubeconfig, harness.Set("compatibility", "ingress-nginx"))
	sluice.awaitReady()
	for _, p := range sluice.status().Problems {
		require.NotContains(t, p.Message, "503", p.Origin)
	}
	return sluice.HTTP
}

func startComparedNginx(t *testing.T, servers []string) {
	dir := t.TempDir()
	config := filepath.Join(dir, "nginx.conf")
	require.NoError(t, os.WriteFile(config, []byte(`
load_module /usr/lib/nginx/modules/ngx_http_headers_more_filter_module.so;
daemon off; master_process off; user root; pid nginx.pid; error_log stderr emerg;
events {}
http {
include /etc/nginx/mime.types; default_type text/html;
access_log off; root empty; port_in_redirect off; proxy_http_version 1.1;
client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
`+strings.Join(servers, "")+"}\n"), 0o600))
	nginx := exec.CommandContext(t.Context(), "nginx", "-p", dir, "-c", config)
	nginx.Stderr = t.Output()
	require.NoError(t, nginx.Start(), "make e2e installs nginx and puts it on PATH")
	t.Cleanup(func() { _ = nginx.Wait() }) // the context has killed it
	harness.Await(t, "nginx listens", func() bool {
		conn, err := net.Dial("tcp", comparedAddress)
		return err == nil && conn.Close() == nil
	})
}

// comparedPod answers with what it got. The fields Reply and Reply-Status say what else it sends.
func comparedPod(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, line := range r.Header["Reply"] {
			field, value, _ := strings.Cut(line, ": ")
			w.Header().Add(field, value)
		}
		status, _ := strconv.Atoi(cmp.Or(r.Header.Get("Reply-Status"), "200"))
		w.Header().Set("Pod", name+" "+r.RequestURI+comparedFields(" > ", r.Header, "Reply", "X-Forwarded-", "X-Real-Ip", "X-Scheme", "X-Request-Id"))
		w.WriteHeader(status)
	}
}

// comparedFields lists all but those that concern the connection, or whose names start as one of the ignored.
func comparedFields(mark string, header http.Header, ignored ...string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !slices.ContainsFunc(append(ignored, "Connection", "Content-Length"), func(start string) bool { return strings.HasPrefix(name, start) }) {
			text.WriteString(mark + name + ": " + strings.Join(header[name], " | "))
		}
	}
	return text.String()
}

// comparedRequest is sent to both.
type comparedRequest struct {
	// line is a target, with an optional method before it.
	line string
	// want is a part of the outcome, which must be the same from both unless there is a reason.
	want string
	// fields may have a Host, and a From with the client's address.
	fields wire.Fields
	// reason is a phrase of the reference page, and ofNginx then a part of nginx's outcome.
	reason, ofNginx string
}

// outcome returns the status, the pod with the target and the fields that it got, the reply's fields and its body.
func (r comparedRequest) outcome(t *testing.T, address, host string) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(cmp.Or(r.fields.Get("From"), "127.0.0.1"))}}
	conn, err := dialer.DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(wire.Patience)))
	if host = cmp.Or(r.fields.Get("Host"), host); r.line[0] == '/' {
		r.line = "GET " + r.line
	}
	head := append([]string{r.line + " HTTP/1.1", "Host: " + host, "Connection: close"}, r.fields.Without("Host", "From")...)
	_, err = io.WriteString(conn, strings.Join(head, "\r\n")+"\r\n\r\n")
	require.NoError(t, err)
	reply, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: strings.Fields(r.line)[0]})
	if err != nil {
		return "no reply"
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)

	// Each has its own pages for errors and redirects, and only nginx spells out the site in a redirect within it.
	if reply.StatusCode != http.StatusOK {
		body = nil
		reply.Header.Del("Content-Type")
		reply.Header.Del("X-Content-Type-Options")
	}
	if to, ok := strings.CutPrefix(reply.Header.Get("Location"), "http://"+host+"/"); ok {
		reply.Header.Set("Location", "/"+to)
	}
	return strings.TrimSpace(fmt.Sprint(reply.StatusCode, " ", reply.Header.Get("Pod"))) +
		comparedFields(" < ", reply.Header, "Pod", "Date", "Server", "Proxy-Status", "Retry-After", "Ratelimit") + " = " + string(body)
}
