package translate

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
)

const (
	password = "blocks=basic_auth {\nuser = \"ops\"\npass = \"secret\"\n}"
	filter   = `blocks=ip_filter { allow = ["192.0.2.0/24"] }`
)

func at(minute int) time.Time { return time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC) }

func on(name, driver, address string) Network {
	return Network{Name: name, Driver: driver, Address: netip.MustParseAddr(address)}
}

// web returns the nth oldest container of a.test. Labels lack their prefix, and one without "=" is removed.
func web(n int, labels ...string) Workload {
	w := Workload{
		ID: fmt.Sprint(n), Name: fmt.Sprint("web", n), Created: at(n), Ports: []uint16{80},
		Labels: map[string]string{enableLabel: "true", hostLabel: "a.test"},
	}
	for _, label := range labels {
		key, value, set := strings.Cut("sluice."+label, "=")
		if w.Labels[key] = value; !set {
			delete(w.Labels, key)
		}
	}
	return w.on(on("web", "bridge", fmt.Sprint("10.0.0.", n)))
}

func (w Workload) on(networks ...Network) Workload { w.Instances = []Instance{{networks}}; return w }
func (w Workload) exposing(p ...uint16) Workload   { w.Ports = p; return w }
func (w Workload) unwell() Workload                { w.Instances = nil; return w }
func (w Workload) stop(minute int) Workload        { w.Stopped = at(minute); return w.unwell() }
func (w Workload) remove(minute int) Workload      { w.Removed = true; return w.stop(minute) }
func (w Workload) service() Workload               { w.Service = true; return w }

// describe gives each location as its URL, its blocks, and its upstreams or "fault".
func describe(state route.State) (lines []string) {
	for _, host := range state.Hosts {
		scheme := ""
		if c := host.Certificate; c != nil {
			scheme = map[bool]string{true: "acme://", false: "self-signed://"}[c.Automatic]
		}
		for _, l := range host.Locations {
			words := []string{scheme + host.Name + l.Name()}
			for _, block := range l.Blocks {
				words = append(words, block.Name)
			}
			if l.Fault != "" {
				words = append(words, "fault")
			}
			if l.Backend != "" {
				for _, upstream := range state.Backends[l.Backend].Upstreams {
					words = append(words, upstream.Address)
				}
			}
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

type example struct {
	self      *Self
	acme      bool
	workloads []Workload
	routes    []string
	problems  []string // a regular expression for each
}

func check(t *testing.T, examples map[string]example) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			var letsEncrypt *config.LetsEncrypt
			if e.acme {
				letsEncrypt = config.NewLetsEncrypt()
			}
			state := Routes(Inventory{e.self, e.workloads}, letsEncrypt)
			assert.Equal(t, e.routes, describe(state))
			require.Len(t, state.Problems, len(e.problems))
			for i, p := range state.Problems {
				assert.Regexp(t, e.problems[i], p.Origin+": "+p.Message)
			}
			for range 2 {
				slices.Reverse(e.workloads)
				for _, w := range e.workloads {
					for _, instance := range w.Instances {
						slices.Reverse(instance.Networks)
					}
				}
				assert.Equal(t, state, Routes(Inventory{e.self, e.workloads}, letsEncrypt), "in another order")
				e.workloads = append(e.workloads[1:], e.workloads[0])
			}
		})
	}
}

func all[T any](items ...T) []T { return items }

func TestLabels(t *testing.T) {
	closed := all("a.test/ fault")
	check(t, map[string]example{
		"the only port": {workloads: all(web(1)), routes: all("a.test/ 10.0.0.1:80")},
		"hosts, path and port": {
			workloads: all(web(1, "host= B.test., a.test,,a.test", "path=/api", "port=81").exposing(1, 2)),
			routes:    all("a.test/api 10.0.0.1:81", "b.test/api 10.0.0.1:81"),
		},
		"a block answers, so no port is needed": {workloads: all(web(1, `blocks=respond { body = "hi" }`).exposing()), routes: all("a.test/ respond")},

		"disabled":         {workloads: all(web(1, "enable=false", "prot=1"))},
		"not enabled":      {workloads: all(web(1, "enable", "enabled=true")), problems: all("not sluice.enable", `did you mean sluice.enable\?`)},
		"enabled by yes":   {workloads: all(web(1, "enable=yes")), routes: closed, problems: all("true or false")},
		"no host":          {workloads: all(web(1, "host")), problems: all("names no host")},
		"one bad host":     {workloads: all(web(1, "host=https://b.test,a.test")), routes: closed, problems: all("leave out the scheme")},
		"no port":          {workloads: all(web(1).exposing()), routes: closed, problems: all("no TCP port.*sluice.port=")},
		"two ports":        {workloads: all(web(1).exposing(443, 80)), routes: closed, problems: all("2 TCP ports.*sluice.port=80")},
		"a bad port":       {workloads: all(web(1, "port=8080:80")), routes: closed, problems: all("1 to 65535")},
		"bad TLS":          {workloads: all(web(1, "tls=maybe")), routes: closed, problems: all("self-signed")},
		"a misspelt label": {workloads: all(web(1, "block=x")), routes: closed, problems: all(`container web1: .*did you mean sluice.blocks\?`)},
		"a foreign label":  {workloads: all(web(1, "middlewares=x")), routes: closed, problems: all("use one of sluice.blocks, ")},
		"bad blocks":       {workloads: all(web(1, "blocks=basic_auht {}")), routes: closed, problems: all("sluice.blocks is invalid.*basic_auth")},
		"blocks that read": {workloads: all(web(1, `blocks=respond { body = file("x") }`)), routes: closed, problems: all("sluice.blocks is invalid")},
		"a bad path closes what it starts with": {
			workloads: all(web(1), web(2, "path=admin/*.php")),
			routes:    all("a.test/ 10.0.0.1:80", "a.test/admin fault"), problems: all("web2: .*sluice.path"),
		},
		"bad labels leave a replica alone": {
			workloads: all(web(1, "prot=80", "tls=true"), web(2)),
			routes:    all("a.test/ 10.0.0.2:80"), problems: all("web1: .*sluice.port"),
		},
	})
}

func TestContainersOfOneHost(t *testing.T) {
	login := func(path, client string) []string {
		return all("path="+path, fmt.Sprintf("blocks=oauth2 {\nissuer = \"https://id.test\"\nclient_id = %q\nclient_secret = \"s\"\nallow_domains = [\"a.test\"]\n}", client))
	}
	check(t, map[string]example{
		"replicas": {
			workloads: all(web(1, "path=/api", filter), web(2, "path=/api/", filter+"\n# the same"), web(3, "path=/api", filter).unwell(), web(4)),
			routes:    all("a.test/ 10.0.0.4:80", "a.test/api ip_filter 10.0.0.1:80 10.0.0.2:80"),
		},
		"the guarded one wins, though younger": {
			workloads: all(web(1), web(2, password)),
			routes:    all("a.test/ basic_auth 10.0.0.2:80"), problems: all("web1: .*container web2 serves that with other blocks"),
		},
		"of two guards, the older": {
			workloads: all(web(1, filter), web(2, password)),
			routes:    all("a.test/ ip_filter 10.0.0.1:80"), problems: all("web2: "),
		},
		"sickness does not lift a guard": {workloads: all(web(1), web(2, password).unwell()), routes: all("a.test/ basic_auth"), problems: all("web1: ")},
		"nor does a crash":               {workloads: all(web(1), web(2, password).stop(9)), routes: all("a.test/ basic_auth"), problems: all("web1: ")},
		"nor does a crash exchange it": {
			workloads: all(web(1, password).stop(9), web(2, filter)),
			routes:    all("a.test/ basic_auth"), problems: all("web2: .*or remove one"),
		},
		"a stopped container's blocks answer no more": {workloads: all(web(1, `blocks=respond { body = "hi" }`).stop(9)), routes: all("a.test/ respond fault")},
		"removal lifts it":                            {workloads: all(web(1), web(2, password).remove(9)), routes: all("a.test/ 10.0.0.1:80")},
		"other blocks give way to a container that can serve": {
			workloads: all(web(1, "blocks=compress {}").unwell(), web(2)),
			routes:    all("a.test/ 10.0.0.2:80"), problems: all("web1: "),
		},
		"the last to go leaves its blocks and certificate": {
			workloads: all(web(1, password).remove(5), web(2, filter, "tls=self-signed").remove(9)),
			routes:    all("self-signed://a.test/ ip_filter"),
		},
		"two paths share a login": {
			workloads: all(web(1, login("/a", "one")...), web(2, login("/b", "one")...)),
			routes:    all("a.test/a oauth2 10.0.0.1:80", "a.test/b oauth2 10.0.0.2:80", "a.test=/oauth2/callback oauth2", "a.test=/oauth2/sign_out oauth2"),
		},
		"two logins want one callback": {
			workloads: all(web(1, login("/a", "one")...), web(2, login("/b", "two")...)),
			routes:    all("a.test/a oauth2 10.0.0.1:80", "a.test/b fault", "a.test=/oauth2/callback oauth2", "a.test=/oauth2/sign_out oauth2"),
			problems:  all("web2: a.test/b answers 503"),
		},
	})
}

func TestCertificates(t *testing.T) {
	const public = "host=shop.example.org"
	check(t, map[string]example{
		"automatic":         {acme: true, workloads: all(web(1, public)), routes: all("acme://shop.example.org/ 10.0.0.1:80")},
		"kept when stopped": {acme: true, workloads: all(web(1, public).remove(5)), routes: all("acme://shop.example.org/")},
		"off":               {acme: true, workloads: all(web(1, public, "tls=false")), routes: all("shop.example.org/ 10.0.0.1:80")},
		"self-signed":       {acme: true, workloads: all(web(1, public, "tls=self-signed")), routes: all("self-signed://shop.example.org/ 10.0.0.1:80")},
		"on, without a CA":  {workloads: all(web(1, "tls=true")), routes: all("self-signed://a.test/ 10.0.0.1:80")},
		"a private name": {
			acme: true, workloads: all(web(1, "tls=false"), web(2), web(3).stop(5)), routes: all("a.test/ 10.0.0.1:80 10.0.0.2:80"),
			problems: all(`web2: "a.test" stays on plain HTTP, because names under .test .* sluice.tls=false$`),
		},
		"on, for a private name": {
			acme: true, workloads: all(web(1, "tls=true")), routes: all("self-signed://a.test/ 10.0.0.1:80"),
			problems: all(`web1: "a.test" is served with a self-signed certificate, .* sluice.tls=self-signed$`),
		},
		"self-signed, for a private name": {acme: true, workloads: all(web(1, "tls=self-signed")), routes: all("self-signed://a.test/ 10.0.0.1:80")},
		"any name":                        {acme: true, workloads: all(web(1, "host=*")), routes: all("*/ 10.0.0.1:80")},
		"HTTPS wins": {
			acme: true, workloads: all(web(1, public, "tls=false"), web(2, public, "path=/api").stop(5)),
			routes:   all("acme://shop.example.org/ 10.0.0.1:80", "acme://shop.example.org/api"),
			problems: all("web1: its sluice.tls has no effect.*container web2"),
		},
	})
}

func TestNetworks(t *testing.T) {
	several := func(labels ...string) []Workload {
		return all(web(1, labels...).on(on("lan", "macvlan", "10.1.0.1"), on("private", "bridge", "10.2.0.1"), on("web", "bridge", "10.3.0.1")))
	}
	sluiceOn := func(name, driver string) *Self {
		return &Self{Name: "proxy", Networks: all(Network{Name: name, Driver: driver, Gateway: netip.MustParseAddr("10.9.0.1")})}
	}
	hostNetwork := all(web(1).on(Network{Name: "host", Driver: HostDriver}))
	task := all(web(1).on(on("apps", "overlay", "10.4.0.1")).service())
	sluiceService := sluiceOn("edge", "overlay")
	sluiceService.Service = "stack_sluice"
	check(t, map[string]example{
		"from the host, the first bridge": {workloads: several(), routes: all("a.test/ 10.2.0.1:80")},
		"the shared one":                  {self: sluiceOn("web", "bridge"), workloads: several(), routes: all("a.test/ 10.3.0.1:80")},
		"the label":                       {workloads: several("network=web"), routes: all("a.test/ 10.3.0.1:80")},
		"the label, though not shared": {
			self: sluiceOn("web", "bridge"), workloads: several("network=lan"),
			routes: all("a.test/ 10.1.0.1:80"), problems: all("`docker network connect lan proxy`"),
		},
		"a wrong label": {workloads: several("network=www"), routes: all("a.test/"), problems: all("private, web, lan")},
		"none shared":   {self: sluiceOn("edge", "bridge"), workloads: several(), routes: all("a.test/"), problems: all("`docker network connect private proxy`")},
		"none at all":   {self: sluiceOn("edge", "bridge"), workloads: all(web(1).on()), routes: all("a.test/"), problems: all("`docker network connect edge web1`")},
		"IPv6":          {workloads: all(web(1).on(on("web", "bridge", "fd00::1"))), routes: all("a.test/ [fd00::1]:80")},

		"the host's, from the host":    {workloads: hostNetwork, routes: all("a.test/ 127.0.0.1:80")},
		"the host's, from a container": {self: sluiceOn("web", "bridge"), workloads: hostNetwork, routes: all("a.test/ 10.9.0.1:80")},
		"an overlay, from the host":    {workloads: task, routes: all("a.test/ 10.4.0.1:80"), problems: all("service web1: .*run Sluice in a container")},
		"an overlay, not shared":       {self: sluiceService, workloads: task, routes: all("a.test/"), problems: all("`docker service update --network-add apps stack_sluice`")},
	})
}
