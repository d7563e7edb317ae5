package route

// TCP makes a host forward whole connections, through its one location.
type TCP struct {
	Mode TCPMode
	// ALPN lists the protocols that a host which terminates TLS agrees to.
	ALPN []string `setting:"alpn"`
	// ProxyProtocol lists the peers that may open with a PROXY header on a [ByPort] host's ports, beside the server's.
	ProxyProtocol Networks
}

// Validate reports the first setting that cannot work.
func (t *TCP) Validate() error {
	for _, protocol := range t.ALPN {
		if protocol == "" || len(protocol) > 255 {
			return invalid("alpn", `must hold names of 1 to 255 bytes, such as "postgresql"`)
		}
	}
	return nil
}

// TCPMode says how a connection finds its host.
type TCPMode uint8

// The modes.
const (
	// ByPort takes all that arrives at the host's Listen addresses.
	ByPort TCPMode = iota
	// Terminate chooses by SNI, and decrypts with the host's certificate.
	Terminate
	// Passthrough chooses by SNI, and leaves TLS to the upstream.
	Passthrough
)

// TCPHostName returns the Name of the [ByPort] host with that label. No request can ask for it.
func TCPHostName(label string) string { return "tcp/" + label }

// Transport is what is spoken on a listener.
type Transport string

// The transports.
const (
	HTTP   Transport = "http"
	HTTPS  Transport = "https"
	RawTCP Transport = "tcp"
)

// Transport returns what the host's own addresses speak.
func (h *Host) Transport() Transport {
	switch {
	case h.TCP != nil && h.TCP.Mode == ByPort:
		return RawTCP
	case h.TCP != nil || h.Certificate != nil:
		return HTTPS
	}
	return HTTP
}

// ProxyProtocol is a version of the PROXY protocol, or empty for none.
type ProxyProtocol string

// The versions.
const (
	ProxyV1 ProxyProtocol = "v1"
	ProxyV2 ProxyProtocol = "v2"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *ProxyProtocol) UnmarshalText(text []byte) error { return oneOf(p, text, ProxyV1, ProxyV2) }
