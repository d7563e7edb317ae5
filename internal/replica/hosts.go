package replica

import "github.com/sluice/sluice/internal/store"

// StoredHost is a host that was written through the admin API.
type StoredHost struct {
	// Text is the inside of a host block as it was sent, in HCL or its JSON syntax, secrets included.
	Text string `json:"text"`
}

// Hosts is the kind of the stored hosts. Each is named as by route.ParseHostName.
func Hosts() store.Kind[StoredHost] { return store.Kind[StoredHost]{Name: "host", Schema: 1} }
