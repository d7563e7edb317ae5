package kubernetes_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
)

const namedOrigin = "Secrets and ConfigMaps"

// guarded is an Ingress for NAME.test with the users of a Secret.
func guarded(namespace, name, secret string) object {
	o := ingress(namespace, name, "/")
	o.Metadata.Annotations = map[string]string{"nginx.ingress.kubernetes.io/auth-type": "basic", "nginx.ingress.kubernetes.io/auth-secret": secret}
	return o
}

func htpasswd(namespace, name, user string) object {
	line := base64.StdEncoding.EncodeToString([]byte(user + ":{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=\n"))
	return object{TypeMeta: kinds()["secrets"], Metadata: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: fmt.Appendf(nil, `{"auth": %q}`, line)}
}

func settings() object {
	return object{TypeMeta: kinds()["configmaps"], Metadata: metav1.ObjectMeta{Namespace: "z", Name: "settings"}}
}

// guardedCluster has web.test, with the user alice from the Secret "first", and bob in "second".
func guardedCluster(t *testing.T) (*apiServer, config.Kubernetes) {
	server := newAPIServer(t)
	server.send(watch.Added, service("shop", "web"), guarded("shop", "web", "first"), htpasswd("shop", "first", "alice"), htpasswd("shop", "second", "bob"))
	return server, config.Kubernetes{Kubeconfig: server.kubeconfig(t), Compatibility: config.IngressNginx}
}

func admits(t *testing.T, state route.State, user string) bool {
	text, err := json.Marshal(state.Hosts)
	require.NoError(t, err)
	return strings.Contains(string(text), user)
}

func problemsAt(state route.State, origin string) (text string) {
	for _, problem := range state.Problems {
		if problem.Origin == origin {
			text += problem.Message + "\n"
		}
	}
	return text
}

func (r *run) until(condition func(route.State) bool) route.State {
	r.t.Helper()
	for {
		if state := r.next(); condition(state) {
			return state
		}
	}
}

func (s *apiServer) awaitWatches(t *testing.T, name string, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return s.countWatches(name, 0) == n }, patience, time.Millisecond, name)
}

func TestANamedSecretIsFollowedForAsLongAsItIsNamed(t *testing.T) {
	server, cfg := guardedCluster(t)
	r := start(t, cfg)
	assert.True(t, admits(t, r.next(), "alice"), "the first state has the Secret")
	server.send(watch.Modified, htpasswd("shop", "first", "carol"))
	assert.True(t, admits(t, r.next(), "carol"))

	server.refuse("secrets/second", stall)
	server.send(watch.Modified, guarded("shop", "web", "second"))
	server.awaitWatches(t, "secrets/second", 1)
	server.awaitWatches(t, "secrets/first", 0)
	server.refuse("secrets/second", 0)
	state := r.next()
	assert.True(t, admits(t, state, "bob"), "no closed route comes between")
	assert.Empty(t, state.Problems)

	server.send(watch.Deleted, htpasswd("shop", "second", "bob"))
	state = r.next()
	assert.False(t, admits(t, state, "bob"))
	assert.Contains(t, problemsAt(state, "Ingress shop/web"), "shop/second")
}

func TestAnObjectThatIsSlowToComeHoldsUpOnlyTheStart(t *testing.T) {
	t.Run("the start", func(t *testing.T) {
		server, cfg := guardedCluster(t)
		server.refuse("secrets/first", stall)
		r := start(t, cfg)
		r.awaitLog("has not shown every Secret")
		server.refuse("secrets/first", 0)
		assert.True(t, admits(t, r.next(), "alice"))
	})
	t.Run("the start, for the settings even if they are refused", func(t *testing.T) {
		server, cfg := guardedCluster(t)
		cfg.NginxConfigMap = "z/settings"
		server.send(watch.Added, settings())
		server.refuse("configmaps/settings", http.StatusForbidden)
		r := start(t, cfg)
		r.awaitLog("refuses to show configmaps named settings")
		server.refuse("configmaps/settings", 0)
		assert.True(t, admits(t, r.next(), "alice"))
	})
	t.Run("an edit", func(t *testing.T) {
		server, cfg := guardedCluster(t)
		r := start(t, cfg)
		r.next()
		server.refuse("secrets/second", stall)
		server.send(watch.Modified, guarded("shop", "web", "second"), ingress("shop", "api", "/"))
		state := r.until(func(s route.State) bool { return slices.Contains(hostNames(s), "api.test") })
		assert.False(t, admits(t, state, "alice"))
		assert.Contains(t, problemsAt(state, "Ingress shop/web"), "shop/second")
		server.refuse("secrets/second", 0)
		assert.True(t, admits(t, r.next(), "bob"))
	})
}

func TestASecretThatCannotBeReadStaysAsItWas(t *testing.T) {
	server, cfg := guardedCluster(t)
	server.refuse("secrets/first", http.StatusForbidden)
	r := start(t, cfg)
	state := r.next()
	assert.False(t, admits(t, state, "alice"))
	assert.Regexp(t, "refuses to show secrets named first in namespace shop .*: let Sluice's account list and watch them", problemsAt(state, namedOrigin))
	assert.False(t, state.Degraded)

	server.refuse("secrets/first", 0)
	r.until(func(s route.State) bool { return len(s.Problems) == 0 })
	// A reflector pauses after a watch that ended at once with no event.
	server.send(watch.Modified, htpasswd("shop", "first", "carol"))
	r.next()
	server.refuse("secrets/first", http.StatusForbidden)
	state = r.next()
	assert.True(t, admits(t, state, "carol"))
	assert.Contains(t, problemsAt(state, namedOrigin), "what was read last stays in use")
}

func TestObjectsBeyondTheLimitsCountAsMissingUntilThereIsRoom(t *testing.T) {
	server := newAPIServer(t)
	server.send(watch.Added, settings())
	for _, name := range []string{"a1", "a2", "a3", "b1", "b2"} {
		server.send(watch.Added, service(name[:1], name), guarded(name[:1], name, name), htpasswd(name[:1], name, "user-"+name))
	}
	r := start(t, config.Kubernetes{Kubeconfig: server.kubeconfig(t), Compatibility: config.IngressNginx, NginxConfigMap: "z/settings"})
	state := r.next()
	assert.Regexp(t, "^the Secret a/a3 counts as missing.* at most 3 .* 2 in one namespace.*\nthe Secret b/b2 .*\n$", problemsAt(state, namedOrigin))
	assert.True(t, admits(t, state, "user-b1"))
	assert.False(t, admits(t, state, "user-a3"))
	assert.Equal(t, 1, server.countWatches("configmaps/settings", 0), "the configuration's own need no room")

	server.send(watch.Deleted, guarded("a", "a1", "a1"))
	state = r.next()
	assert.True(t, admits(t, state, "user-a3"))
	assert.NotContains(t, problemsAt(state, namedOrigin), "a/a3")
}

func TestTheLocalCopyHasWhatIsNamed(t *testing.T) {
	server, cfg := guardedCluster(t)
	copyPath := filepath.Join(t.TempDir(), "kubernetes.json")
	r := startWithCopy(t, cfg, copyPath, time.Hour)
	r.next()
	r.stop()

	server.refuse("services", hangUp)
	server.refuse("secrets/first", hangUp)
	r = startWithCopy(t, cfg, copyPath, 0)
	assert.True(t, admits(t, r.next(), "alice"))
	server.send(watch.Modified, htpasswd("shop", "first", "carol"))
	server.refuse("secrets/first", 0)
	server.refuse("services", 0)
	r.until(func(s route.State) bool {
		require.Empty(t, problemsAt(s, "Ingress shop/web"))
		return admits(t, s, "carol")
	})
}

func TestACopyMadeWithoutCompatibilityIsNotServedWithIt(t *testing.T) {
	s := runAndStop(t)
	s.cfg.Compatibility = config.IngressNginx
	s.server.refuse("services", http.StatusForbidden)
	startWithCopy(t, s.cfg, s.copyPath, 0).awaitLog("is not served, because it is of")
}
