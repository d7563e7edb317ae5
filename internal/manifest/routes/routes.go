// Package routes is the manifest kind Route: a host in the store.
package routes

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
)

// Name is the kind's.
const Name = "Route"

const field = "spec.hcl"

// Spec is what users write.
type Spec struct {
	// HCL is the inside of a host block, in HCL or its JSON syntax.
	HCL string `json:"hcl"`
}

// Object returns the manifest of a host.
func Object(name, text string) manifest.Object {
	spec, _ := json.Marshal(Spec{text}) // text always can be
	return manifest.Object{APIVersion: manifest.APIVersion, Kind: Name, Metadata: manifest.Metadata{Name: name}, Spec: spec}
}

// body adds to a stored host what the store source has no use for.
type body struct {
	replica.StoredHost
	Namespace string `json:"namespace,omitempty"`
}

func stored() store.Kind[body] { return store.Kind[body](replica.Hosts()) }

// Proxy is what serves the routes.
type Proxy interface {
	Status() route.Status
	Hosts() []report.Host
}

// Rules holds what a Route is checked against.
type Rules struct {
	proxy       Proxy
	letsEncrypt *config.LetsEncrypt
	locked      atomic.Pointer[map[string]string] // the origin of each name

	mu      sync.Mutex
	aliases map[string]parsedAliases // by host
}

// New returns the rules. Without a proxy they serve only to check writes offline. LetsEncrypt is nil while it is off.
func New(proxy Proxy, letsEncrypt *config.LetsEncrypt) *Rules {
	r := &Rules{proxy: proxy, letsEncrypt: letsEncrypt}
	r.SetFileHosts(nil)
	return r
}

// SetFileHosts tells of the hosts of the configuration file, as some may be locked.
func (r *Rules) SetFileHosts(hosts []*route.Host) {
	locked := map[string]string{}
	for _, host := range hosts {
		if host.Locked {
			for _, name := range host.Names() {
				locked[name] = host.Origin
			}
		}
	}
	r.locked.Store(&locked)
}

// Kind returns the kind for a registry.
func (r *Rules) Kind() manifest.Kind {
	return manifest.Definition[Spec, body, Status]{
		Name:      Name,
		Stored:    stored(),
		ParseName: route.ParseHostName,
		Admit:     r.admitter,
		Review:    r.reviewNames,
		Observe:   r.observe,
		View: func(name string, b body) (manifest.Metadata, Spec) {
			return manifest.Metadata{Name: name, Namespace: b.Namespace}, Spec{config.Redact(b.Text)}
		},
	}.Kind()
}

// admitter asks the proxy only once, as its status grows with the number of hosts.
func (r *Rules) admitter(p *manifest.Plan) func(manifest.Input[Spec, body]) (body, error) {
	var listeners []route.ListenerStatus
	if r.proxy != nil {
		listeners = r.proxy.Status().Listeners
	}
	return func(in manifest.Input[Spec, body]) (body, error) { return r.admit(p, in, listeners) }
}

func (r *Rules) admit(p *manifest.Plan, in manifest.Input[Spec, body], listeners []route.ListenerStatus) (body, error) {
	name, text := in.Metadata.Name, in.Spec.HCL
	if strings.TrimSpace(text) == "" {
		return body{}, manifest.Errorf(manifest.Invalid, field, `it is empty: give the inside of a host block, as in 'location "/" { … }'`)
	}
	if config.HasRedacted(text) {
		if r.proxy == nil {
			return body{}, manifest.Errorf(manifest.Invalid, field, `a secret is redacted, and only the store has it: write its value, or check with "sluice apply --dry-run"`)
		} else if !in.Pinned {
			return body{}, manifest.Errorf(manifest.Invalid, field, "a secret is redacted: write its value, or keep the stored one by naming the version that you read, in If-Match or metadata.resourceVersion")
		}
		var err error
		if text, err = config.Unredact(text, in.Current.Text); err != nil {
			return body{}, manifest.Errorf(manifest.Invalid, field, "%v", err)
		}
	}
	state, err := r.parse(name, text)
	if err != nil {
		return body{}, manifest.Errorf(manifest.Invalid, field, "%s", strings.TrimPrefix(err.Error(), "error: "))
	}
	for _, problem := range state.Problems {
		p.Warn(Name, name, "%s", problem.Message)
	}
	r.warnUnserved(p, state.Hosts[0], listeners)
	return body{replica.StoredHost{Text: text}, in.Metadata.Namespace}, nil
}

func (r *Rules) parse(name, text string) (route.State, error) {
	return config.ParseHost(name, text, config.Untrusted{Source: route.Store, Origin: name, LetsEncrypt: r.letsEncrypt})
}

func (r *Rules) warnUnserved(p *manifest.Plan, host *route.Host, listeners []route.ListenerStatus) {
	for _, name := range host.Names() {
		if origin, locked := (*r.locked.Load())[name]; locked {
			p.Warn(Name, host.Name, "%s is served from the locked host at %s: remove locked there to serve this one", name, origin)
		}
	}
	if r.proxy == nil {
		return
	}
	protocol := string(host.Transport())
	if !slices.ContainsFunc(listeners, func(l route.ListenerStatus) bool { return l.Protocol == protocol }) {
		p.Warn(Name, host.Name, "no %s listener is open: set %[1]s_address in the server block", protocol)
	}
}
