// Package config reads Sluice's HCL files into the route model and the settings
// of the process. A configuration loads whole or not at all, and whatever would
// have no effect is refused.
//
// It also reads the HCL that arrives through the API, labels and annotations,
// which is [Untrusted], and redacts its secrets.
//
// One decoder fills every struct from its `setting` tags, as package route
// describes them, so a new building block needs no change here. The further
// option "secret" keeps a value out of error messages, as "file" does too.
package config

import (
	"log/slog"
	"net"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// Config is one configuration file with all that it includes.
type Config struct {
	// State always has a Server. Its problems are warnings.
	State   route.State
	Logging Logging
	// Admin is nil without an admin block.
	Admin *Admin
	// Kubernetes is nil unless a kubernetes block enables it.
	Kubernetes *Kubernetes
	// IngressBuilder is set only with Kubernetes.
	IngressBuilder bool
	Store          Store
	// LetsEncrypt and Docker are nil unless a block enables them.
	LetsEncrypt *LetsEncrypt
	Docker      *Docker
	// At most one of Hub and Node is set.
	Hub      *Hub
	Node     *Node
	Accounts []Account
	// Inputs is what the configuration was read from.
	Inputs *Inputs
}

// Defaults returns the configuration of a process that has no file.
func Defaults() *Config {
	return &Config{
		State:  route.State{Server: route.NewServer(), Backends: map[route.BackendID]*route.Backend{}},
		Store:  defaultStore(defaultStateDir()),
		Inputs: newReader().inputs,
	}
}

// NeedsRestart names the settings that differ in next and cannot change while Sluice runs.
func (c *Config) NeedsRestart(next *Config) []string {
	var names []string
	note := func(name string, changed bool) {
		if changed {
			names = append(names, name)
		}
	}
	note("admin", (c.Admin == nil) != (next.Admin == nil))
	if c.Admin != nil && next.Admin != nil {
		note("admin.listen", c.Admin.Listen != next.Admin.Listen)
		note("admin.advertise", c.Admin.Advertise != next.Admin.Advertise)
	}
	note("logging.format", c.Logging.Format != next.Logging.Format)
	note("kubernetes.enabled", (c.Kubernetes == nil) != (next.Kubernetes == nil))
	if a, b := c.Kubernetes, next.Kubernetes; a != nil && b != nil {
		names = append(names, differences("kubernetes", *a, *b)...)
	}
	note("ingress_builder.enabled", c.IngressBuilder != next.IngressBuilder)
	note("store.url", c.Store.Explicit != next.Store.Explicit || c.Store.Explicit && c.Store.URL != next.Store.URL)
	note("account", !reflect.DeepEqual(c.Accounts, next.Accounts))
	note("store.state_dir", c.Store.StateDir != next.Store.StateDir)
	note("lets_encrypt.enabled", (c.LetsEncrypt == nil) != (next.LetsEncrypt == nil))
	if a, b := c.LetsEncrypt, next.LetsEncrypt; a != nil && b != nil {
		note("lets_encrypt.email", a.Email != b.Email)
		note("lets_encrypt.staging", a.Staging != b.Staging)
		note("lets_encrypt.directory", a.Staging == b.Staging && a.Directory != b.Directory)
		note("lets_encrypt.ca_file", a.CA != b.CA)
		note("lets_encrypt.eab_key_id", a.EABKeyID != b.EABKeyID)
		note("lets_encrypt.eab_key", a.EABKey != b.EABKey)
	}
	note("docker.enabled", (c.Docker == nil) != (next.Docker == nil))
	if a, b := c.Docker, next.Docker; a != nil && b != nil {
		note("docker.endpoint", a.Endpoint != b.Endpoint)
		note("docker.mode", a.Mode != b.Mode)
		note("docker.keep_stopped", a.KeepStopped != b.KeepStopped)
	}
	return append(names, c.routerRestarts(next)...)
}

// Logging holds the settings of the log.
type Logging struct {
	Level slog.Level `setting:"level"`
	// Format is "json", "text", or empty for text on a terminal and JSON elsewhere.
	Format string `setting:"format"`
}

// Validate reports the first setting that cannot work.
func (l *Logging) Validate() error {
	if l.Format != "" && l.Format != "json" && l.Format != "text" {
		return &route.SettingError{Setting: "format", Reason: `must be "json" or "text", not ` + strconv.Quote(l.Format)}
	}
	return nil
}

// Admin holds the settings of the admin listener.
type Admin struct {
	Listen string `setting:"listen"`
	Token  string `setting:"token,secret"`
	// ReadToken opens only what reads, such as /metrics.
	ReadToken string `setting:"read_token,secret"`
	// Advertise is where other replicas reach the listener, if that cannot be told from Listen.
	Advertise string `setting:"advertise"`
}

// SetDefaults fills in what a user may leave out.
func (a *Admin) SetDefaults() { *a = Admin{Listen: "127.0.0.1:7555"} }

// Validate reports the first setting that cannot work, or that would open the listener to anyone.
func (a *Admin) Validate() error {
	if err := route.CheckListenAddress("listen", a.Listen); err != nil {
		return err
	}
	const inHeader = "is sent in a header, so it can hold only visible ASCII characters and no space"
	invisible := func(r rune) bool { return r <= ' ' || r > '~' }
	switch advertised := bindingOf(a.Advertise); {
	case strings.ContainsFunc(a.Token, invisible):
		return invalid("token", inHeader)
	case strings.ContainsFunc(a.ReadToken, invisible):
		return invalid("read_token", inHeader)
	case a.ReadToken != "" && a.Token == "":
		return invalid("read_token", "has no effect while anyone may write: set token too")
	case a.ReadToken != "" && a.ReadToken == a.Token:
		return invalid("read_token", "is the same as token, and so could write too: choose another")
	case a.Token == "" && !isLoopback(a.Listen):
		return invalid("listen", strconv.Quote(a.Listen)+` can be reached from other machines: set a token, or use a loopback address such as "127.0.0.1:7555"`)
	case a.Advertise != "" && (route.CheckListenAddress("advertise", a.Advertise) != nil || advertised.host == "" || advertised.port == 0):
		return invalid("advertise", `must be the host and port at which other replicas reach this one, such as "10.0.0.5:7555", not `+strconv.Quote(a.Advertise))
	}
	return nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
