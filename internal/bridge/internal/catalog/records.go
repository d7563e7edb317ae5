package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tcpservice"
)

// Services is the kind of the documents that users write.
func Services() store.Kind[ServiceRecord] {
	return store.Kind[ServiceRecord]{Name: "service", Schema: 1}
}

// Provisions is the kind of those in which the lease holder says how far each has come.
func Provisions() store.Kind[Provision] { return store.Kind[Provision]{Name: "provision", Schema: 1} }

// Nodes is the kind of the nodes' documents.
func Nodes() store.Kind[NodeRecord] { return store.Kind[NodeRecord]{Name: "node", Schema: 1} }

// Authorities is the kind of the one document that holds the hub's authority, which is named [tcpservice.DefaultRouter].
func Authorities() store.Kind[trust.Identity] {
	return store.Kind[trust.Identity]{Name: "authority", Schema: 1}
}

// ServiceRecord is a service as it is stored.
type ServiceRecord struct {
	// UID tells it from an earlier service of its name.
	UID        string          `json:"uid"`
	Namespace  string          `json:"namespace,omitempty"`
	Tags       []string        `json:"tags,omitempty"`
	Spec       tcpservice.Spec `json:"spec"`
	BridgePort int             `json:"bridgePort"`
	// Site is the id of the router that has the connector.
	Site string `json:"site"`
	// Microservice is kept here, as a node reports only the containers that it has now.
	Microservice Microservice `json:"microservice,omitzero"`
	// Moves counts the changes of the resource, and FormerSite had the connector before them.
	Moves      int    `json:"moves,omitempty"`
	FormerSite string `json:"formerSite,omitempty"`
}

// Provision is how far a service has come.
type Provision struct {
	UID string `json:"uid"`
	// Moves counts those after which the old connector has gone.
	Moves int `json:"moves,omitempty"`
	// Retries counts the operator's requests to try again.
	Retries int `json:"retries,omitempty"`
	// Version is that of the service's document which the rest is about.
	Version store.Revision   `json:"version"`
	State   tcpservice.State `json:"state"`
	// Reason says why it is not ready.
	Reason   string `json:"reason,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
}

// NodeRecord is a node as it is stored.
type NodeRecord struct {
	ID        string              `json:"id"`
	Namespace string              `json:"namespace,omitempty"`
	Spec      tcpservice.NodeSpec `json:"spec"`
	// Key is empty until the node has joined.
	Key    []byte    `json:"key,omitempty"`
	Joined time.Time `json:"joined,omitzero"`
	Report Report    `json:"report"`
}

// Report is what a node says of itself.
type Report struct {
	Version         string                `json:"version,omitempty"`
	Tags            []string              `json:"tags,omitempty"`
	RouterMode      tcpservice.RouterMode `json:"routerMode,omitempty"`
	UpstreamRouters []string              `json:"upstreamRouters,omitempty"`
	// Advertise is where other nodes reach an interior one.
	Advertise string `json:"advertise,omitempty"`
	// Microservices is null while the node cannot ask its engine.
	Microservices []Microservice `json:"microservices"`
}

// Microservice is the containers of one service of a Compose project.
type Microservice struct {
	Project     string `json:"project"`
	Service     string `json:"service"`
	HostNetwork bool   `json:"hostNetwork,omitempty"`
}

// Name is how users write it.
func (m Microservice) Name() string { return m.Project + "/" + m.Service }

// ID is the same for as long as the node is, whatever becomes of the containers.
func (m Microservice) ID(nodeID string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("sluice:"+nodeID+"/"+m.Name())).String()
}

var composeName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,128}$`)

// Valid reports whether Compose could have given it these names.
func (m Microservice) Valid() bool {
	return composeName.MatchString(m.Project) && composeName.MatchString(m.Service)
}

// The limits on a report.
const (
	MaxMicroservices = 2000
	maxUpstreams     = 16
	maxVersion       = 128
)

// Check reports the first part that an honest node would not have sent.
func (r Report) Check() error {
	switch {
	case !slices.Contains([]tcpservice.RouterMode{tcpservice.Edge, tcpservice.Interior, tcpservice.NoRouter}, r.RouterMode):
		return fmt.Errorf("the router mode %.40q is not known here: upgrade the hub", r.RouterMode)
	case len(r.Version) > maxVersion || strings.ContainsFunc(r.Version, unicode.IsControl):
		return errors.New("the version cannot be read")
	case len(r.UpstreamRouters) > maxUpstreams || len(r.Microservices) > MaxMicroservices:
		return fmt.Errorf("a node has at most %d upstream routers and %d microservices", maxUpstreams, MaxMicroservices)
	case slices.ContainsFunc(r.Microservices, func(m Microservice) bool { return !m.Valid() }):
		return errors.New("the name of a microservice cannot be read")
	case r.RouterMode == tcpservice.Interior && !isAddress(r.Advertise), r.RouterMode != tcpservice.Interior && r.Advertise != "":
		return fmt.Errorf("%.80q is not the address of an interior node", r.Advertise)
	}
	err := tcpservice.CheckNodeTags(r.Tags)
	for _, name := range r.UpstreamRouters {
		err = cmp.Or(err, tcpservice.CheckName(name))
	}
	return err
}

func isAddress(text string) bool {
	host, port, _ := net.SplitHostPort(text)
	_, hostErr := route.ParseHostName(host)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return hostErr == nil && portErr == nil
}

// Taken returns what is stored of a report, in place of the last one. Without the join token a node
// can only narrow its reach, so that a certificate alone never leads to more services.
func (r Report) Taken(last Report, knowsToken bool) (_ Report, withheld []string) {
	if r.Microservices == nil {
		r.Microservices = last.Microservices
	}
	if !knowsToken {
		r.Tags = slices.DeleteFunc(slices.Clone(r.Tags), func(tag string) bool {
			gained := !slices.Contains(last.Tags, tag)
			if gained {
				withheld = append(withheld, tag)
			}
			return gained
		})
	}
	return r, withheld
}
