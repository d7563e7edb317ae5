package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/internal/servergroup"
)

// Server groups, load balancers and the operations on them.
type (
	// Scope is an account and a namespace.
	Scope = servergroup.Scope
	// ServerGroupSpec describes the next group of a cluster.
	ServerGroupSpec = servergroup.Spec
	// ServerGroupSettings is a part of that, and Watch a part of the settings.
	ServerGroupSettings = servergroup.Settings
	// Watch rolls a new group back if too many of its replies are 5xx.
	Watch = servergroup.Watch
	// Duration is a [time.Duration] that is written as text.
	Duration = servergroup.Duration
	// ServerGroupStatus is what Kubernetes and the replicas say of a group.
	ServerGroupStatus = servergroup.Status
	// OperationRequest asks for an operation.
	OperationRequest = servergroup.Request
	// Operation is a request with its steps.
	Operation = servergroup.Operation
)

// ServerGroup is the manifest of one, decoded.
type ServerGroup struct {
	Metadata Metadata          `json:"metadata"`
	Spec     ServerGroupSpec   `json:"spec"`
	Status   ServerGroupStatus `json:"status"`
}

// In returns a client that reads and deletes server groups, load balancers and operations in that scope only.
func (c *Client) In(scope Scope) *Client {
	scoped := *c
	scoped.scope = scope
	return &scoped
}

// scopeQuery is empty for a kind that has no scope.
func (c *Client) scopeQuery(kind string) url.Values {
	query := url.Values{}
	for name, value := range map[string]string{"account": c.scope.Account, "namespace": c.scope.Namespace} {
		if value != "" && (kind == servergroup.GroupKind || kind == servergroup.BalancerKind) {
			query.Set(name, value)
		}
	}
	return query
}

// ServerGroups returns them with their rates, which take a second to measure.
func (c *Client) ServerGroups(ctx context.Context) (List[ServerGroup], error) {
	return call[List[ServerGroup]](ctx, c, request{path: "servergroups", query: c.scopeQuery(servergroup.GroupKind)})
}

// StartOperation returns at once, with the steps that are to come.
func (c *Client) StartOperation(ctx context.Context, operation OperationRequest, options WriteOptions) (Operation, error) {
	body, err := json.Marshal(operation)
	if err != nil {
		return Operation{}, err
	}
	return call[Operation](ctx, c, request{method: http.MethodPost, path: "operations", options: options, contentType: "application/json", body: body})
}

// Operation returns how far one has come.
func (c *Client) Operation(ctx context.Context, id string) (Operation, error) {
	return call[Operation](ctx, c, request{path: objectPath("operation", id)})
}

// Operations returns those that are remembered, from the oldest.
func (c *Client) Operations(ctx context.Context) (List[Operation], error) {
	return call[List[Operation]](ctx, c, request{path: "operations", query: c.scopeQuery(servergroup.GroupKind)})
}

// CancelOperation has one stop, and undo what it can.
func (c *Client) CancelOperation(ctx context.Context, id string) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodPost, path: objectPath("operation", id) + "/cancel"})
}
