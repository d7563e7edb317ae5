package bridge

import (
	"time"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/store"
)

// joinRequest is a node's first message in the protocol of joins.
type joinRequest struct {
	Name  string `json:"name"`
	Key   []byte `json:"key"`
	Proof []byte `json:"proof"`
	// ID is that of a node whose certificate has expired. With it, one that has been removed stays so.
	ID string `json:"id,omitempty"`
}

// joinReply has no proof if the node's was wrong.
type joinReply struct {
	Refusal     *link.Refusal `json:"refusal,omitempty"`
	Proof       []byte        `json:"proof,omitempty"`
	Certificate []byte        `json:"certificate,omitempty"`
	Authority   []byte        `json:"authority,omitempty"`
}

// update is what a node sends on its control stream, whole, at first and whenever a part changes.
type update struct {
	Report catalog.Report `json:"report"`
	// Proof is of the join token, which a node needs to gain a tag.
	Proof []byte `json:"proof,omitempty"`
	// Applied is the sequence of the last assignment that is in effect.
	Applied uint64 `json:"applied"`
	// Unbound has, by service, why its port cannot be listened on.
	Unbound map[string]string `json:"unbound,omitempty"`
}

// assignment is what the hub sends there.
type assignment struct {
	Sequence uint64        `json:"sequence"`
	Table    catalog.Table `json:"table"`
	Problems []string      `json:"problems,omitempty"`
	// Certificate, if set, replaces the node's.
	Certificate []byte `json:"certificate,omitempty"`
}

// census is what one of the hub's replicas holds.
type census struct {
	Replica string `json:"replica"`
	progress
	// Nodes is by id.
	Nodes map[string]presence `json:"nodes"`
}

// progress says which state of the store a router has put into effect.
type progress struct {
	Revision store.Revision    `json:"revision"`
	Unbound  map[string]string `json:"unbound,omitempty"`
}

// presence is a node's tunnel to one replica.
type presence struct {
	progress
	Replica  string    `json:"replica"`
	Address  string    `json:"address"`
	Since    time.Time `json:"since"`
	Problems []string  `json:"problems,omitempty"`
}

// presenceOf returns a node's newest tunnel.
func presenceOf(all []census, id string) (newest presence, ok bool) {
	for _, c := range all {
		if p, here := c.Nodes[id]; here && (!ok || p.Since.After(newest.Since)) {
			newest, ok = p, true
		}
	}
	return newest, ok
}
