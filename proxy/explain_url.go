package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// question is a request as a client would send it. It is not read with net/url,
// which refuses or mends what the explanation must show Sluice's answer to.
type question struct {
	method string
	header http.Header
	// scheme and port are empty where the URL leaves them to the server.
	scheme            route.Transport
	name, port        string
	authority, target string
}

func parseQuestion(method, url string, header http.Header) (question, error) {
	q := question{method: cmp.Or(method, http.MethodGet), header: header}
	if err := q.checkHead(len(url)); err != nil {
		return q, err
	}
	rest, _, _ := strings.Cut(url, "#")
	if scheme, after, ok := strings.Cut(rest, "://"); ok && !strings.ContainsAny(scheme, "/?") {
		rest, q.scheme = after, route.Transport(strings.ToLower(scheme))
		if !slices.Contains([]route.Transport{route.HTTP, route.HTTPS, route.RawTCP}, q.scheme) {
			return q, fmt.Errorf("the URL's scheme must be http, https or tcp, not %q", scheme)
		}
	}
	end := strings.IndexAny(rest+"/", "/?")
	q.authority, q.target = rest[strings.LastIndexByte(rest[:end], '@')+1:end], "/"+strings.TrimPrefix(rest[end:], "/")

	name := q.authority
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, ']') {
		port, err := strconv.ParseUint(name[colon+1:], 10, 16)
		if err != nil {
			return q, fmt.Errorf("the URL's port must be a number up to 65535, not %q", name[colon+1:])
		}
		name, q.port = name[:colon], strconv.FormatUint(port, 10)
	}
	if name == "" {
		return q, fmt.Errorf("the URL needs a host, as in %q", "https://example.com/path")
	}
	if q.scheme == route.RawTCP && q.port == "" {
		return q, fmt.Errorf("a tcp URL needs a port, as in %q", "tcp://localhost:5432")
	}
	q.name = strings.ToLower(name)
	if known, err := route.ParseHostName(name); err == nil {
		if q.name = known; !strings.HasPrefix(name, "[") {
			q.authority = known + q.authority[len(name):] // clients send an international name in ASCII
		}
	}
	return q, nil
}

func (q *question) checkHead(size int) error {
	if !httpguts.ValidHeaderFieldName(q.method) {
		return fmt.Errorf("%q is not a method, such as GET", q.method)
	}
	for name, values := range q.header {
		for _, value := range values {
			if size += len(name) + len(value); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return fmt.Errorf("no request can have the header %q with that value", name)
			}
		}
	}
	if size > exchange.MaxHeadSize {
		return fmt.Errorf("the URL and the headers must fit in %d bytes, as in a request", exchange.MaxHeadSize)
	}
	return nil
}

// fill writes the question into a request, as a front end does.
func (q *question) fill(r *exchange.Request) {
	r.Method, r.Proto = q.method, "HTTP/1.1"
	r.Host, r.Target = []byte(q.authority), []byte(q.target)
	for _, name := range slices.Sorted(maps.Keys(q.header)) {
		for _, value := range q.header[name] {
			if strings.EqualFold(name, "Host") {
				r.Host = []byte(value)
			} else {
				r.Header.Add(name, value)
			}
		}
	}
}

// entrance is an open listener.
type entrance struct {
	binding
	bound *net.TCPAddr
	table *table
}

// entranceFor returns the live view, and the listener that the question would reach, if any.
func (p *Proxy) entranceFor(q *question) (*view, *entrance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.currentView()
	var reached []*entrance
	for b, l := range p.listeners {
		own := slices.Contains(serverBindings(s.server), b) && (q.scheme == "" || q.scheme == b.transport)
		if q.port == l.port() || q.port == "" && own {
			reached = append(reached, &entrance{b, l.socket.Addr().(*net.TCPAddr), p.tables[b]})
		}
	}
	if len(reached) == 0 {
		return s, nil
	}
	return s, slices.MinFunc(reached, func(a, b *entrance) int {
		return cmp.Or(cmp.Compare(b.fitness(q.name), a.fitness(q.name)), compareBindings(a.binding, b.binding))
	})
}

// fitness chooses among listeners, where a URL has no scheme or several addresses have its port.
func (e *entrance) fitness(name string) int {
	byHost, bySNI := e.table.hosts.Find([]byte(name)), e.table.serverNames.Find([]byte(name))
	switch {
	case bySNI != nil && (bySNI == byHost || bySNI.forwardsTCP()):
		return 3
	case e.bound.IP.String() == name:
		return 2
	case byHost != nil:
		return 1
	}
	return 0
}
