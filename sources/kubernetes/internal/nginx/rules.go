package nginx

import (
	"errors"

	"github.com/sluice/sluice/internal/route"
)

// Place is the location that annotations are read for, as variables and some rules depend on it.
type Place struct {
	Namespace, Ingress string
	Host               string
	// Certified is set if an Ingress has asked for TLS on the host.
	Certified bool
	// Server is the host's server-snippet, and ClientAuth its rule for client certificates. Either may be nil.
	Server     *Snippet
	ClientAuth *route.ClientAuth
	// Path is as the Ingress has it, and Captures are those of its pattern.
	Path     string
	Captures []string
	// Regexps is set if the host's paths are regular expressions.
	Regexps       bool
	Service, Port string
	// Default is set where no rule has the path, so that rewrites are not meant for it, nor redirects on host "*".
	Default bool
}

func (p *Place) catchesAll() bool { return p.Default && p.Host == route.AnyHost }

// Objects finds what annotations name. An error gives the reason and the remedy, or is [ErrUnseen].
type Objects interface {
	Secret(namespace, name string) (map[string][]byte, error)
	ConfigMap(namespace, name string) (map[string]string, error)
}

// ErrUnseen stands for an object that is not at hand, and is not judged. Rules that lack it are not fit to serve.
var ErrUnseen = errors.New("an object that it needs is not at hand")

// Rules are what an Ingress's annotations ask of one location, and of its host.
type Rules struct {
	Wishes

	// Findings has one for each annotation, sorted by key.
	Findings []Finding
	// Faults say why the location is closed. With ClosesHost, so is every other of its host.
	Faults     []string
	ClosesHost bool
	// Restricts names the annotations that may keep somebody out.
	Restricts []string

	// Location has neither a path nor backends.
	Location route.Location
	Reach    Reach
	// Fallback is the Service that answers while there are no pods, and that gives the pages for ErrorStatuses.
	Fallback      string
	ErrorStatuses []int

	Server     *Snippet
	ClientAuth *route.ClientAuth
	// Answers are the locations that answer by themselves, from server-snippet and app-root.
	Answers []Answer
	// TCPBlocks are those that hold for a host whose TLS is passed through.
	TCPBlocks []route.Block
}

// Wishes are the rules that decide what an Ingress claims, and so do not depend on a place.
type Wishes struct {
	Canary  *Canary
	Aliases []string
	// useRegex is set by use-regex, and rewriteTarget is the rewrite-target.
	useRegex      bool
	rewriteTarget string
	// ForHost is set if a rule holds for the other Ingresses of its hosts too.
	ForHost          bool
	WWW, Passthrough bool
}

// AsksRegexps reports whether a path of the Ingress turns all those of its host into regular expressions.
func (w Wishes) AsksRegexps(p Path) bool {
	return w.useRegex || w.rewriteTarget != "" && w.rewriteTarget != p.Text
}

// Answer is a location that needs no upstream.
type Answer struct {
	Path   Path
	Blocks []route.Block
}

// Reach is how pods are spoken to.
type Reach struct {
	// Protocol is "http", "https", "grpc" or "grpcs", or [AutoHTTP].
	Protocol   string
	ViaService bool
	TLS        route.UpstreamTLS
	// Backend has no upstreams.
	Backend *route.Backend
}

// AutoHTTP is the protocol that follows the client's: "https" for a secure request, and else "http".
const AutoHTTP = "auto_http"
