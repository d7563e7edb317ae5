package engine

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fake does what a real engine cannot be made to do. It has the containers "good" and "stuck".
type fake struct {
	version  atomic.Pointer[string]
	paused   atomic.Bool
	exited   atomic.Bool // "good" is listed so
	broken   atomic.Bool // "good" cannot be inspected
	lists    atomic.Int64
	events   chan string // "" ends the stream
	readings chan Reading
}

func watchFake(t *testing.T, version string) *fake {
	f := &fake{events: make(chan string), readings: make(chan Reading)}
	f.version.Store(&version)
	server := httptest.NewServer(f)
	e, err := New("tcp://"+server.Listener.Addr().String(), false, Identity{})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() { e.Watch(ctx, f.readings) })
	t.Cleanup(func() { cancel(); group.Wait(); server.Close() })
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Api-Version", *f.version.Load())
	w.Header().Set("Content-Type", "application/json")
	switch strings.TrimPrefix(r.URL.Path, "/v"+*f.version.Load()) {
	case "/_ping":
	case "/networks":
		fmt.Fprint(w, `[{"Name": "web", "Driver": "bridge"}]`)
	case "/containers/json":
		f.lists.Add(1)
		state := map[bool]string{false: "running", true: "exited"}[f.exited.Load()]
		fmt.Fprintf(w, `[{"Id": "good", "State": %q, "Labels": {"sluice.enable": "true", "token": "secret"}},
			{"Id": "stuck", "State": "running", "Labels": {"sluice.enable": "true"}}, {"Id": "unlabelled"}]`, state)
	case "/containers/good/json":
		if f.broken.Load() {
			http.Error(w, `{"message": "it is broken"}`, http.StatusInternalServerError)
			return
		}
		fmt.Fprintf(w, `{"Id": "good", "State": {"Running": true, "Paused": %t}, "HostConfig": {},
			"Config": {"ExposedPorts": {"80/tcp": {}, "53/udp": {}}}, "NetworkSettings": {"Networks": {"web": {"IPAddress": "10.0.0.2"}}}}`, f.paused.Load())
	case "/events":
		for http.NewResponseController(w).Flush() == nil {
			select {
			case id := <-f.events:
				if id == "" {
					return
				}
				fmt.Fprintf(w, `{"Type": "container", "Actor": {"ID": %q}}`+"\n", id)
			case <-r.Context().Done():
				return
			}
		}
	default:
		http.Error(w, `{"message": "it is broken"}`, http.StatusInternalServerError)
	}
}

func (f *fake) next(t *testing.T) Reading {
	select {
	case reading := <-f.readings:
		return reading
	case <-time.After(15 * time.Second):
		require.FailNow(t, "no reading came")
		return Reading{}
	}
}

func TestTheVersionIsNegotiatedOnEachConnection(t *testing.T) {
	f := watchFake(t, "1.52")
	require.NoError(t, f.next(t).Err)
	f.version.Store(new("1.41"))
	f.events <- ""
	assert.ErrorContains(t, f.next(t).Err, "stream of events ended")
	assert.NoError(t, f.next(t).Err)

	assert.ErrorContains(t, watchFake(t, "1.24").next(t).Err, "1.24")
}

func TestAContainerThatCannotBeInspectedHoldsUpNoOther(t *testing.T) {
	reading := watchFake(t, "1.41").next(t)
	require.NoError(t, reading.Err)
	require.Len(t, reading.Inventory.Workloads, 2)
	good, stuck := reading.Inventory.Workloads[0], reading.Inventory.Workloads[1]
	assert.Len(t, good.Instances, 1)
	assert.Equal(t, []uint16{80}, good.Ports)
	assert.Equal(t, map[string]string{"sluice.enable": "true"}, good.Labels, "others' labels stay out of the local copy")
	assert.Contains(t, stuck.Fault, "it is broken")
}

func TestTheListOverrulesOnlyAnOldDescription(t *testing.T) {
	f := watchFake(t, "1.41")
	require.NotEmpty(t, f.next(t).Inventory.Workloads[0].Instances)
	f.exited.Store(true)
	f.events <- "good"
	assert.NotEmpty(t, f.next(t).Inventory.Workloads[0].Instances)
	f.broken.Store(true)
	f.events <- "good"
	assert.Empty(t, f.next(t).Inventory.Workloads[0].Instances)
}

func TestABurstOfEventsTakesFewReadings(t *testing.T) {
	const burst = 200
	f := watchFake(t, "1.41")
	f.next(t)
	for range burst {
		f.events <- "unlabelled"
	}
	f.paused.Store(true)
	f.events <- "good"
	for paused := false; !paused; {
		paused = f.next(t).Inventory.Workloads[0].Instances == nil
	}
	assert.Less(t, f.lists.Load(), int64(burst/2))
}

func process(files ...string) Identity {
	root := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		root[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	return Identify(root)
}

func mountinfo(root, point, filesystem string) string {
	return fmt.Sprintf("30 20 8:1 %s %s rw,relatime shared:1 - %s /dev/sda1 rw\n", root, point, filesystem)
}

func TestSluiceFindsItsOwnContainer(t *testing.T) {
	const mounts, hostname = "proc/self/mountinfo", "proc/sys/kernel/hostname"
	own, other := strings.Repeat("a1", 32), strings.Repeat("b2", 32)
	for name, identity := range map[string]Identity{
		"Docker":           process(mounts, mountinfo("/var/lib/docker/containers/"+own+"/hostname", "/etc/hostname", "ext4")),
		"Docker in Docker": process(mounts, mountinfo("/volumes/"+other+"/_data/containers/"+own+"/hosts", "/etc/hosts", "ext4")),
		"Podman":           process(mounts, mountinfo("/overlay-containers/"+own+"/userdata/resolv.conf", "/etc/resolv.conf", "tmpfs")),
		"cgroups":          process("proc/self/cgroup", "4:memory:/system.slice/docker-"+own+".scope\n"),
	} {
		assert.Equal(t, []string{own}, identity.ids, name)
	}
	assert.Equal(t, []string{own[:12]}, process(".dockerenv", "", hostname, own[:12]+"\n").ids)

	host := process(mounts, mountinfo("/", "/var/lib/docker/containers/"+other+"/mounts/shm", "tmpfs"), hostname, other[:12])
	assert.Empty(t, host.ids)
	assert.False(t, host.Contained)
}

func TestOnlyNamedVolumesAndBindMountsOutliveAContainer(t *testing.T) {
	identity := process("proc/self/mountinfo", mountinfo("/", "/", "overlay")+
		mountinfo("/var/lib/docker/volumes/sluice/_data", "/named", "ext4")+
		mountinfo("/", "/named/memory", "tmpfs")+
		mountinfo("/srv/state", `/my\040state`, "xfs")+
		mountinfo("/var/lib/docker/volumes/"+strings.Repeat("c3", 32)+"/_data", "/anonymous", "ext4"))
	for dir, want := range map[string]bool{
		"/named": true, "/named/sluice": true, "/my state": true,
		"/root/.local/state": false, "/named2": false, "/named/memory/sluice": false, "/anonymous": false,
	} {
		assert.Equal(t, want, identity.Outlives(dir), dir)
	}
}
