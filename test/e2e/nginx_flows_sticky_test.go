//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/login"
)

// visitor is a browser, and the pod that answered it last.
type visitor struct {
	*login.Browser
	pod string
}

// moves sends a request, which must succeed, and reports whether another pod has answered.
func (v *visitor) moves(t *testing.T) bool {
	t.Helper()
	page, last := v.Step("http://sticky.test/cart"), v.pod
	require.Equal(t, http.StatusOK, page.Status)
	v.pod = page.Body
	assert.Equal(t, v.pod != last, page.Header.Get("Set-Cookie") != "", "a cookie comes with a new pod alone")
	return v.pod != last
}

func nginxSticky(t *testing.T, f nginxFlow) {
	const url = "sticky.test/"
	pod := func(name string) *testbed.Pod { return f.cluster.StartPod(harness.Named(name)) }
	list := func(pods ...*testbed.Pod) { f.cluster.Apply(testbed.EndpointSlice("default", "carts", pods...)) }
	old1, old2, new1, new2 := pod("old1"), pod("old2"), pod("new1"), pod("new2")
	f.cluster.Apply(serviceOf("carts", old1, old2), serviceOf("carts-next", pod("next")),
		ofNginx(site("default", "sticky", "carts"), "affinity", "cookie", "session-cookie-name", "route", "session-cookie-max-age", "3600"))
	f.awaitAnswers(url, "old1", "old2")
	assert.Regexp(t, `^route=[\w-]+; Path=/; HttpOnly; Max-Age=3600$`, f.Get(url).Fields.Get("Set-Cookie"))

	var visitors []*visitor
	on := func(pod string) func(*visitor) bool { return func(v *visitor) bool { return v.pod == pod } }
	for range 4 {
		visitors = append(visitors, &visitor{Browser: login.NewBrowser(t, f.Sluice, "")})
		visitors[len(visitors)-1].moves(t)
	}
	require.True(t, slices.ContainsFunc(visitors, on("old1")) && slices.ContainsFunc(visitors, on("old2")))
	load := f.StartLoad("sticky.test")
	allStay := func(when string) {
		t.Helper()
		for _, v := range slices.Repeat(visitors, 4) {
			assert.False(t, v.moves(t), "%s, a visitor moved to %s", when, v.pod)
		}
		load.Await(5)
	}
	leave := func(gone string) {
		t.Helper()
		for _, v := range visitors {
			harness.Await(t, "the visitors leave "+gone, func() bool { return v.pod != gone || v.moves(t) })
		}
		allStay("after " + gone + " had gone")
	}

	old1.Terminating = true
	list(old1, old2, new1)
	f.awaitAnswers(url, "new1", "old2")
	allStay("while old1 was terminating")

	old2.Terminating = true
	list(old2, new1, new2)
	f.awaitAnswers(url, "new1", "new2")
	leave("old1")
	old1.Stop()
	assert.True(t, slices.ContainsFunc(visitors, on("old2")))

	list(new1, new2)
	leave("old2")
	old2.Stop()
	allStay("after the update")

	f.cluster.Apply(ofNginx(ingress("default", "sticky-next", "sticky.test", path("Prefix", "/", "carts-next")), "canary", "true", "canary-weight", "50"))
	f.awaitAnswers(url, "new1", "new2", "next")
	allStay("beside a new canary")
}
