package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/manifest/routes"
	"github.com/sluice/sluice/internal/route"
)

// isHost reports whether name, in any spelling, is one of those host names.
func isHost(name string, names ...string) bool {
	name, err := route.ParseHostName(name)
	return err == nil && slices.Contains(names, name)
}

func routeView() view[client.Object] {
	return manifestView(routes.Name, []string{"NAME", "STATE", "VERSION", "PROBLEMS"},
		func(o client.Object, _ routes.Spec, status routes.Status) []string {
			return []string{status.State, o.Metadata.ResourceVersion, strings.Join(status.Problems, "; ")}
		},
		func(t table, spec routes.Spec, status routes.Status) {
			t.field("State", status.State)
			t.field("Problems", status.Problems...)
			t.field("HCL", strings.Split(safeText(spec.HCL), "\n")...)
		})
}

func hostView() view[client.Host] {
	return view[client.Host]{
		noun: "host",
		list: (*client.Client).Hosts,
		named: func(h client.Host, name string) bool {
			return h.Name == name || isHost(name, h.Name) || isHost(name, h.Aliases...)
		},
		columns: []string{"NAME", "SOURCE", "TLS", "LOCATIONS", "HEALTHY", "FAULT"},
		row: func(h client.Host) []string {
			return []string{h.Name, h.Source.String(), h.TLS, strconv.Itoa(len(h.Locations)), healthOf(h), h.Fault}
		},
		describe: describeHost,
	}
}

// healthOf counts each of a host's upstreams once. It is healthy if it is so in every location.
func healthOf(h client.Host) string {
	all, failing := map[string]bool{}, map[string]bool{}
	for _, location := range h.Locations {
		for _, backend := range location.Backends {
			for _, upstream := range backend.Upstreams {
				if all[upstream.Address] = true; !upstream.Healthy {
					failing[upstream.Address] = true
				}
			}
		}
	}
	if len(all) == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", len(all)-len(failing), len(all))
}

func describeHost(t table, h client.Host) {
	t.field("Host", h.Name)
	t.field("Aliases", strings.Join(h.Aliases, ", "))
	t.field("Source", fmt.Sprintf("%s (%s)", h.Source, h.Origin))
	t.field("Listen", strings.Join(h.Listen, ", "))
	t.field("TLS", h.TLS)
	t.field("Fault", h.Fault)
	for _, location := range h.Locations {
		describeLocation(t, location)
	}
}

func describeLocation(t table, l client.Location) {
	t.field("Location", fmt.Sprintf("%s (%s)", l.Name, l.Origin))
	t.field("  Fault", l.Fault)
	var blocks []string
	for _, block := range l.Blocks {
		if block.Inherited {
			block.Name += " (the host's)"
		}
		blocks = append(blocks, block.Name)
	}
	t.field("  Blocks", strings.Join(blocks, ", "))
	if l.AllowHTTP {
		t.field("  Plain HTTP", "allowed")
	}
	if l.Unlogged {
		t.field("  Access log", "off")
	}
	for _, backend := range l.Backends {
		describeBackend(t, backend)
	}
	if pages := l.ErrorPages; pages != nil {
		t.field("  Error pages", "for "+strings.Trim(fmt.Sprint(pages.Statuses), "[]"))
		describeBackend(t, pages.Backend)
	}
}

func describeBackend(t table, backend client.Backend) {
	switch {
	case backend.Group == "":
	case backend.Backup:
		t.field("  Group", backend.Group+", backup")
	case backend.Steered:
		t.field("  Group", fmt.Sprintf("%s, weight %d, and steered requests", backend.Group, backend.Weight))
	default:
		t.field("  Group", fmt.Sprintf("%s, weight %d", backend.Group, backend.Weight))
	}
	t.field("  Balance", backend.Balance)
	var upstreams []string
	for _, u := range backend.Upstreams {
		health := "unhealthy"
		if u.Healthy {
			health = "healthy"
		}
		upstreams = append(upstreams, fmt.Sprintf("%s (%s, %d in flight)", u.Address, health, u.InFlight))
	}
	t.field("  Upstreams", upstreams...)
}

func certificateView() view[client.Certificate] {
	return view[client.Certificate]{
		noun:    "certificate",
		list:    (*client.Client).Certificates,
		named:   func(c client.Certificate, name string) bool { return isHost(name, c.Name) },
		columns: []string{"NAME", "KIND", "STATE", "EXPIRES", "NEXT ATTEMPT", "ERROR"},
		row: func(c client.Certificate) []string {
			return []string{c.Name, c.Kind, c.State, timeText(c.NotAfter), timeText(c.NextAttempt), c.Error}
		},
		describe: func(t table, c client.Certificate) {
			t.field("Name", c.Name)
			t.field("Kind", c.Kind)
			t.field("State", c.State)
			t.field("Issuer", c.Issuer)
			t.field("Serial", c.Serial)
			t.field("Valid from", timeText(c.NotBefore))
			t.field("Expires", timeText(c.NotAfter))
			t.field("Next attempt", timeText(c.NextAttempt))
			if c.Failures > 0 {
				t.field("Failures", strconv.Itoa(c.Failures))
			}
			t.field("Error", c.Error)
		},
	}
}

func replicaView() view[client.Replica] {
	labels := []string{"Name", "Ready", "Revision", "In flight", "Version", "Address", "Started", "Error"}
	row := func(r client.Replica) []string {
		return []string{r.ID, strconv.FormatBool(r.Ready), strconv.FormatUint(r.Revision, 10), strconv.FormatInt(r.InFlight, 10), r.Version, r.Address, timeText(r.Started), r.Error}
	}
	return view[client.Replica]{
		noun:    "replica",
		list:    (*client.Client).Replicas,
		named:   func(r client.Replica, name string) bool { return r.ID == name },
		columns: strings.Split(strings.ToUpper(strings.Join(labels, ",")), ","),
		row:     row,
		describe: func(t table, r client.Replica) {
			for i, value := range row(r) {
				t.field(labels[i], value)
			}
		},
	}
}
