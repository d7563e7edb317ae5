package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/tcpservice"
)

const routeKind = "Route"

// Apply stores all the manifests of a YAML or JSON text, or none.
func (c *Client) Apply(ctx context.Context, manifests []byte, options WriteOptions) (Outcome, error) {
	return c.write(ctx, request{method: http.MethodPost, path: "apply", options: options, contentType: "application/yaml", body: manifests})
}

// List returns the manifests of a kind, such as "Deployment", with their secrets redacted.
func (c *Client) List(ctx context.Context, kind string) (ObjectList, error) {
	return call[ObjectList](ctx, c, request{path: url.PathEscape(manifest.Plural(kind)), query: c.scopeQuery(kind)})
}

// Get returns one manifest, with its secrets redacted. A driver is named NAME@VERSION, and a deployment may be by its id.
func (c *Client) Get(ctx context.Context, kind, name string) (Object, error) {
	r := request{path: objectPath(kind, name), query: c.scopeQuery(kind)}
	if strings.EqualFold(kind, routeKind) {
		r.query = url.Values{"format": {"manifest"}}
	}
	return call[Object](ctx, c, r)
}

// Delete removes a manifest from the store.
func (c *Client) Delete(ctx context.Context, kind, name string, options WriteOptions) (Outcome, error) {
	return c.write(ctx, request{method: http.MethodDelete, path: objectPath(kind, name), query: c.scopeQuery(kind), options: options})
}

// PutRoute stores a host. Text is the inside of its block, in HCL or HCL's JSON syntax.
func (c *Client) PutRoute(ctx context.Context, host, text string, options WriteOptions) (Outcome, error) {
	return c.write(ctx, request{method: http.MethodPut, path: objectPath(routeKind, host), options: options, contentType: "text/plain", body: []byte(text)})
}

// ManagedDeployment is the manifest of a deployment, decoded.
type ManagedDeployment struct {
	Metadata Metadata         `json:"metadata"`
	Spec     Deployment       `json:"spec"`
	Status   DeploymentStatus `json:"status"`
}

// Deployment returns a deployment by its name or its id.
func (c *Client) Deployment(ctx context.Context, name string) (ManagedDeployment, error) {
	return call[ManagedDeployment](ctx, c, request{path: objectPath(managed.DeploymentKind, name)})
}

// Deployments returns them all.
func (c *Client) Deployments(ctx context.Context) (List[ManagedDeployment], error) {
	return call[List[ManagedDeployment]](ctx, c, request{path: manifest.Plural(managed.DeploymentKind)})
}

// UpdateDeployment replaces the whole of a deployment's config.
func (c *Client) UpdateDeployment(ctx context.Context, name string, config DeploymentConfig, options WriteOptions) (Outcome, error) {
	return putPart(ctx, c, name, "config", config, options)
}

// UpdateDeploymentVersion moves a deployment to another version of its driver. Config, unless it is nil, replaces the stored one.
func (c *Client) UpdateDeploymentVersion(ctx context.Context, name, version string, config *DeploymentConfig, options WriteOptions) (Outcome, error) {
	return putPart(ctx, c, name, "version", managed.VersionChange[*DeploymentConfig]{Version: version, Config: config}, options)
}

func putPart[T any](ctx context.Context, c *Client, name, part string, value T, options WriteOptions) (Outcome, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return Outcome{}, err
	}
	return c.write(ctx, request{method: http.MethodPut, path: objectPath(managed.DeploymentKind, name) + "/" + part, options: options, contentType: "application/json", body: body})
}

// Service is the manifest of a TCP service, decoded.
type Service struct {
	Metadata Metadata      `json:"metadata"`
	Spec     ServiceSpec   `json:"spec"`
	Status   ServiceStatus `json:"status"`
}

// Services returns all TCP services.
func (c *Client) Services(ctx context.Context) (List[Service], error) {
	return call[List[Service]](ctx, c, request{path: manifest.Plural(tcpservice.ServiceKind)})
}

// ReconcileService has a TCP service provisioned again.
func (c *Client) ReconcileService(ctx context.Context, name string) (Outcome, error) {
	return c.write(ctx, request{method: http.MethodPost, path: objectPath(tcpservice.ServiceKind, name) + "/reconcile"})
}

// Node is the manifest of a hub's node, decoded.
type Node struct {
	Metadata Metadata   `json:"metadata"`
	Spec     NodeSpec   `json:"spec"`
	Status   NodeStatus `json:"status"`
}

// Nodes returns all of a hub's.
func (c *Client) Nodes(ctx context.Context) (List[Node], error) {
	return call[List[Node]](ctx, c, request{path: manifest.Plural(tcpservice.NodeKind)})
}

// objectPath keeps a name of dots alone from being a step in the path.
func objectPath(kind, name string) string {
	escaped := url.PathEscape(name)
	if strings.Trim(name, ".") == "" {
		escaped = strings.ReplaceAll(name, ".", "%2E")
	}
	return url.PathEscape(manifest.Plural(kind)) + "/" + escaped
}
