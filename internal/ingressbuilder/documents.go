package ingressbuilder

import (
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/store"
)

// stored is the document of a manifest.
type stored[Spec any] struct {
	// ID is that of a deployment.
	ID        string `json:"id,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Spec      Spec   `json:"spec"`
}

// record is written before a deployment's first object, and deleted after its last.
//
// Objects are pruned only on the evidence of a record without a deployment. A store
// that has come back empty or older has neither, and so cannot cause any to be deleted.
type record struct {
	// Builder stays as it was first written, so objects outlast a change of Sluice's class.
	Builder string `json:"builder"`
	// Inputs is the digest of the manifests that were last built, with those Problems.
	Inputs   string   `json:"inputs,omitempty"`
	Problems []string `json:"problems,omitempty"`
}

// The kinds of document.
const (
	clusterDocument     = "cluster"
	environmentDocument = "environment"
	driverDocument      = "driver"
	deploymentDocument  = "deployment"
	recordDocument      = "buildrecord"
)

func storedKinds() []string {
	return []string{clusterDocument, environmentDocument, driverDocument, deploymentDocument, recordDocument}
}

func storedKind[Spec any](name string) store.Kind[stored[Spec]] {
	return store.Kind[stored[Spec]]{Name: name, Schema: 1}
}

func records() store.Kind[record] { return store.Kind[record]{Name: recordDocument, Schema: 1} }

func driverOf(d managed.Deployment) string { return managed.DriverName(d.Driver, d.Version) }
