package client

import (
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/tcpservice"
)

// What a running Sluice tells about itself.
type (
	// ProxyStatus holds the listeners, the sources and their conflicts.
	ProxyStatus = route.Status
	// Store is the state of the shared store.
	Store = report.Store
	// Replica is one process that shares the store.
	Replica = report.Replica
	// Host is a host that is being served.
	Host = report.Host
	// Location is a part of a host.
	Location = report.Location
	// Backend is the upstreams of a location, or one group of them.
	Backend = report.Backend
	// ErrorPages is the backend whose replies replace those of some statuses.
	ErrorPages = report.ErrorPages
	// Certificate is the state of one name's certificate.
	Certificate = report.Certificate
	// Stats is one replica's recent traffic.
	Stats = report.Stats
	// Explanation says what would serve a URL, and why.
	Explanation = report.Explanation
)

// What is written to the store, and read from it.
type (
	// Object is a manifest.
	Object = manifest.Object
	// Metadata names an object.
	Metadata = manifest.Metadata
	// ObjectList holds the objects of one kind.
	ObjectList = manifest.List
	// Outcome is what a write did.
	Outcome = manifest.Outcome
	// Result is what became of one object.
	Result = manifest.Result
	// Details says what was refused, and why.
	Details = manifest.Details
)

// TCP services and their nodes.
type (
	// ServiceSpec is what a user writes of a service.
	ServiceSpec = tcpservice.Spec
	// ServiceStatus is what Sluice has assigned to it.
	ServiceStatus = tcpservice.Status
	// NodeSpec is what an operator may decide for a node.
	NodeSpec = tcpservice.NodeSpec
	// NodeStatus is what the hub knows of it.
	NodeStatus = tcpservice.NodeStatus
)

// Managed deployments.
type (
	// Deployment is the spec of one.
	Deployment = managed.Deployment
	// DeploymentConfig is a part of that.
	DeploymentConfig = managed.DeploymentConfig
	// Settings is the part of a config that is inherited.
	Settings = managed.Settings
	// Override publishes one service apart from the others.
	Override = managed.Override
	// DeploymentStatus is what Sluice has made of a deployment.
	DeploymentStatus = managed.DeploymentStatus
	// DeployedService is one of its services.
	DeployedService = managed.DeployedService
	// Preview is what a dry run would do to a Kubernetes object.
	Preview = manifest.Preview
)

// Status is the state of one replica, and in short of the others.
type Status struct {
	Version string `json:"version"`
	ProxyStatus
	Store    Store     `json:"store"`
	Replicas []Replica `json:"replicas"`
	Warnings []string  `json:"warnings,omitempty"`
}

// List holds items, and says why some may be missing.
type List[T any] struct {
	Items    []T      `json:"items"`
	Warnings []string `json:"warnings,omitempty"`
}

// Error is the server's refusal.
type Error struct {
	StatusCode int `json:"-"`
	// Code is for programs, as in "NOT_FOUND".
	Code    string  `json:"code"`
	Message string  `json:"message"`
	Details Details `json:"details"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }
