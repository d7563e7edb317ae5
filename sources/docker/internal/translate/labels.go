package translate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/wording"
)

const (
	enableLabel  = "sluice.enable"
	hostLabel    = "sluice.host"
	portLabel    = "sluice.port"
	pathLabel    = "sluice.path"
	networkLabel = "sluice.network"
	tlsLabel     = "sluice.tls"
	blocksLabel  = "sluice.blocks"
)

// tlsMode is what the label sluice.tls asks for.
type tlsMode uint8

const (
	tlsIfPossible tlsMode = iota // no label: an automatic certificate, or else plain HTTP
	tlsOff
	tlsOn // an automatic certificate, or else a self-signed one
	tlsSelfSigned
)

// labels is what a workload asks for. Where there are faults, it holds what could be read.
type labels struct {
	hosts   []string
	path    route.Path
	port    uint16 // zero without the label
	network string
	tls     tlsMode
	blocks  string
	faults  []error
}

// readLabels reports false for a workload that is not to be served.
func readLabels(written map[string]string) (l labels, enabled bool) {
	value := func(key string) string { return strings.TrimSpace(written[key]) }
	_, asked := written[enableLabel]
	enabled, err := strconv.ParseBool(value(enableLabel))
	switch {
	case !asked:
		l.faults = append(unknownLabels(written), errors.New("it has labels for Sluice, but not sluice.enable: set that to true to serve it, or to false"))
		return l, false
	case err != nil:
		l.faults = append(l.faults, fmt.Errorf("%s is %q: set it to true or false", enableLabel, value(enableLabel)))
	case !enabled:
		return l, false
	}
	l.network, l.blocks = value(networkLabel), written[blocksLabel]
	l.faults = append(l.faults, unknownLabels(written)...)
	for _, err := range []error{l.readHosts(value(hostLabel)), l.readPath(value(pathLabel)), l.readPort(value(portLabel)), l.readTLS(value(tlsLabel))} {
		if err != nil {
			l.faults = append(l.faults, err)
		}
	}
	return l, true
}

// unknownLabels are faults, because any of them may be a misspelt sluice.blocks.
func unknownLabels(written map[string]string) (faults []error) {
	known := []string{blocksLabel, enableLabel, hostLabel, networkLabel, pathLabel, portLabel, tlsLabel}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if slices.Contains(known, key) {
			continue
		}
		remedy := "use one of " + strings.Join(known, ", ")
		if nearest := wording.Nearest(key, known); nearest != "" {
			remedy = "did you mean " + nearest + "?"
		}
		faults = append(faults, fmt.Errorf("the label %q is unknown: %s", key, remedy))
	}
	return faults
}

func (l *labels) readHosts(text string) (fault error) {
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		if name, err := route.ParseHostName(part); err == nil {
			l.hosts = append(l.hosts, name)
		} else if fault == nil {
			fault = fmt.Errorf("%s: %w", hostLabel, err)
		}
	}
	slices.Sort(l.hosts)
	if l.hosts = slices.Compact(l.hosts); l.hosts == nil && fault == nil {
		return errors.New("it names no host: add a label such as sluice.host=app.example.com")
	}
	return fault
}

// readPath replaces an invalid path by the valid one that it starts with, so that there is one to close.
func (l *labels) readPath(text string) error {
	l.path = route.Path{Text: "/"}
	if text == "" {
		return nil
	}
	_, err := route.Path{Text: text}.Parse()
	if err == nil {
		l.path.Text = text
		return nil
	}
	var valid []string
	for segment := range strings.SplitSeq(strings.TrimLeft(text, "^/"), "/") {
		if _, err := (route.Path{Text: "/" + segment}).Parse(); err != nil || strings.ContainsAny(segment, `:*$|()[]{}\`) {
			break
		}
		valid = append(valid, segment)
	}
	l.path.Text += strings.Join(valid, "/")
	return fmt.Errorf("%s: %w", pathLabel, err)
}

func (l *labels) readPort(text string) error {
	if text == "" {
		return nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return fmt.Errorf("%s is %q: set it to the port inside the container, from 1 to 65535", portLabel, text)
	}
	l.port = uint16(port)
	return nil
}

func (l *labels) readTLS(text string) error {
	switch on, err := strconv.ParseBool(text); {
	case text == "":
	case text == "self-signed" || text == "self_signed":
		l.tls = tlsSelfSigned
	case err != nil:
		return fmt.Errorf("%s is %q: set it to true, false or self-signed", tlsLabel, text)
	case on:
		l.tls = tlsOn
	default:
		l.tls = tlsOff
	}
	return nil
}

// portAmong returns the port of the label, or else the only one that is exposed.
func (l *labels) portAmong(exposed []uint16) (uint16, error) {
	exposed = slices.Compact(slices.Sorted(slices.Values(exposed)))
	switch {
	case l.port != 0:
		return l.port, nil
	case len(exposed) == 1:
		return exposed[0], nil
	case len(exposed) == 0:
		return 0, errors.New("it exposes no TCP port: name the one it listens on, as in sluice.port=8080")
	}
	return 0, fmt.Errorf("it exposes %d TCP ports: choose one, as in sluice.port=%d", len(exposed), exposed[0])
}
