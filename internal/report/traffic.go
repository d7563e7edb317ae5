package report

// Traffic is what one replica sends to the pods of some Kubernetes Services.
type Traffic struct {
	Replica string `json:"replica"`
	// Services is by UID, and has only those that a route leads to.
	Services map[string]ServiceTraffic `json:"services"`
	// Error says why it gave no answer, and Unreachable that it never will.
	Error       string `json:"-"`
	Unreachable bool   `json:"-"`
}

// ServiceTraffic says how routes reach a Service.
type ServiceTraffic struct {
	ByPod       bool `json:"byPod"`
	ByClusterIP bool `json:"byClusterIP"`
	// Pods is by IP address.
	Pods map[string]PodTraffic `json:"pods,omitempty"`
}

// PodTraffic is one pod, as a replica sees it.
type PodTraffic struct {
	// Routed says that it may get a request, and Usable that it gets its share of them.
	Routed   bool  `json:"routed"`
	Usable   bool  `json:"usable"`
	InFlight int64 `json:"inFlight"`
	// These count attempts since it last joined. Errors are those that ended in a 5xx, or in no reply.
	Requests uint64 `json:"requests"`
	Errors   uint64 `json:"errors"`
}

// Plus adds what another backend, or another address, has of the same pod.
func (t PodTraffic) Plus(other PodTraffic) PodTraffic {
	return PodTraffic{t.Routed || other.Routed, t.Usable || other.Usable, t.InFlight + other.InFlight, t.Requests + other.Requests, t.Errors + other.Errors}
}
