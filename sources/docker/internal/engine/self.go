package engine

import (
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/sluice/sluice/sources/docker/internal/translate"
)

// Identity is what a process can tell of the container that it runs in. The zero value is that of none.
type Identity struct {
	// Contained is set inside a container of Docker or Podman.
	Contained bool
	// ids may each be that of the container, or its start. The most reliable is first.
	ids    []string
	mounts []mount
}

type mount struct{ root, point, filesystem string }

// Identify reads the root file system of this process. What cannot be read gives no clue.
func Identify(root fs.FS) (identity Identity) {
	read := func(name string) string {
		data, _ := fs.ReadFile(root, name)
		return string(data)
	}
	for _, marker := range []string{".dockerenv", "run/.containerenv"} {
		if _, err := fs.Stat(root, marker); err == nil {
			identity.Contained = true
		}
	}
	id := regexp.MustCompile(`\b[0-9a-f]{64}\b`)
	addLast := func(text string) {
		if found := id.FindAllString(text, -1); found != nil {
			identity.ids = append(identity.ids, found[len(found)-1])
		}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(read("proc/self/mountinfo")) { // see proc_pid_mountinfo(5)
		before, after, _ := strings.Cut(line, " - ")
		if fields := strings.Fields(before); len(fields) >= 5 {
			filesystem, _, _ := strings.Cut(after, " ")
			m := mount{root: fields[3], point: unescape.Replace(fields[4]), filesystem: filesystem}
			identity.mounts = append(identity.mounts, m)
			// An engine keeps these files in a folder named after the container.
			if slices.Contains([]string{"/etc/hostname", "/etc/hosts", "/etc/resolv.conf"}, m.point) {
				addLast(m.root)
			}
		}
	}
	addLast(read("proc/self/cgroup"))
	if name := strings.TrimSpace(read("proc/sys/kernel/hostname")); identity.Contained && len(name) == 12 {
		identity.ids = append(identity.ids, name)
	}
	return identity
}

// Outlives reports whether a folder, given by its absolute path, is on a volume that stays when the container is removed.
func (i Identity) Outlives(dir string) bool {
	holder := mount{point: "/"}
	for _, m := range i.mounts {
		if strings.HasPrefix(dir+"/", m.point+"/") && len(m.point) >= len(holder.point) {
			holder = m
		}
	}
	anonymous, _ := path.Match(strings.Repeat("[0-9a-f]", 64), path.Base(strings.TrimSuffix(holder.root, "/_data")))
	return holder.point != "/" && holder.filesystem != "tmpfs" && holder.filesystem != "ramfs" && !anonymous
}

// self returns nil where Sluice has the host's view of the networks.
func (r *reader) self(ctx context.Context, listed []container.Summary) (*translate.Self, error) {
	for _, id := range r.identity.ids {
		i := slices.IndexFunc(listed, func(c container.Summary) bool { return strings.HasPrefix(c.ID, id) })
		if i < 0 {
			continue
		}
		c, err := r.inspect(ctx, listed[i].ID)
		if c == nil {
			return nil, err
		}
		networks, err := r.networks(ctx, c)
		if err != nil || len(networks) == 1 && networks[0].Driver == translate.HostDriver {
			return nil, err
		}
		return &translate.Self{Name: c.Name, Service: c.Config.Labels["com.docker.swarm.service.name"], Networks: networks}, nil
	}
	return nil, nil
}
