package translate

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

const (
	projectLabel = "com.docker.compose.project"
	serviceLabel = "com.docker.compose.service"
	// oneOffLabel marks a container of "docker compose run", which is no part of its service.
	oneOffLabel = "com.docker.compose.oneoff"
)

// IsComposeLabel reports whether [ComposeServices] reads a label.
func IsComposeLabel(key string) bool {
	return slices.Contains([]string{projectLabel, serviceLabel, oneOffLabel, networkLabel}, key)
}

// ComposeService is the containers of one service of a Compose project, running or not.
type ComposeService struct {
	Project, Service string
	HostNetwork      bool
	// Addresses has those of the containers that can take connections now.
	Addresses []netip.Addr
	// Fault says why one that runs has no address.
	Fault error
}

// ComposeServices returns those of an inventory, by name.
func ComposeServices(inventory Inventory) (services []ComposeService) {
	byName := map[string]ComposeService{}
	for i := range inventory.Workloads {
		w := &inventory.Workloads[i]
		project, service := w.Labels[projectLabel], w.Labels[serviceLabel]
		if project == "" || service == "" || strings.EqualFold(w.Labels[oneOffLabel], "true") {
			continue
		}
		s := byName[project+"/"+service]
		s.Project, s.Service = project, service
		for _, instance := range w.Instances {
			s.HostNetwork = s.HostNetwork || slices.ContainsFunc(instance.Networks, func(n Network) bool { return n.Driver == HostDriver })
			if at, err := address(w, instance, w.Labels[networkLabel], inventory.Self); at.IsValid() {
				s.Addresses = append(s.Addresses, at)
			} else {
				s.Fault = err
			}
		}
		byName[project+"/"+service] = s
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		services = append(services, byName[name])
	}
	return services
}
