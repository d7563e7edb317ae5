//go:build e2e

package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/test/internal/harness"
)

// answering returns the text of a host that answers with that body.
func answering(body string) string { return harness.Location("/", harness.Respond(body)) }

func routeManifest(name, namespace, text string) string {
	return fmt.Sprintf(`{"apiVersion": "sluice/v1", "kind": "Route", "metadata": {"name": %q, "namespace": %q}, "spec": {"hcl": %q}}`+"\n", name, namespace, text)
}

func storeHost(t *testing.T, s *harness.Sluice, name, body string) {
	t.Helper()
	_, err := apiOf(t, s).PutRoute(t.Context(), name, answering(body), client.WriteOptions{})
	require.NoError(t, err)
}

func awaitBody(t *testing.T, s *harness.Sluice, url, body string, fields ...string) {
	t.Helper()
	harness.Await(t, url+" answers "+body, func() bool { return s.Get(url, fields...).Body == body })
}

func TestAHostIsCreatedChangedAndDeleted(t *testing.T) {
	t.Parallel()
	s := startSluice(t)
	b := open(t, s, "/hosts")
	b.see("No hosts yet")
	b.click("New host")
	b.fill("Name", "App.test")
	b.fill("Configuration", harness.Location("/", "respnd {}"))
	b.click("Save")
	b.within(".field", "Configuration").see(`Did you mean "respond"`)
	b.checkLayout("editor")
	list, err := apiOf(t, s).List(t.Context(), "Route")
	require.NoError(t, err)
	assert.Empty(t, list.Items)

	b.fill("Configuration", answering("one"))
	b.see("The configuration is valid.")
	assert.Equal(t, http.StatusNotFound, s.Get("app.test/").Status, "a check stores nothing")
	b.click("Save")
	b.see("Saved app.test", "Routing")
	awaitBody(t, s, "app.test/", "one")

	b.click("Edit")
	assert.Equal(t, answering("one"), b.value("Configuration"))
	b.fill("Configuration", answering("two"))
	b.click("Overview")
	b.see("Needs attention")
	b.visit("/hosts/app.test/edit")
	b.see("This is your unsaved draft.")
	b.click("Save")
	awaitBody(t, s, "app.test/", "two")

	b.click("Edit")
	b.click("Delete")
	b.see("Delete app.test?")
	b.press(kb.Escape)
	b.awaitFocus("Delete")
	assert.Equal(t, "two", s.Get("app.test/").Body)
	b.click("Delete")
	b.within("form", "cannot be undone").click("Delete")
	b.see("No hosts yet")
}

func TestTheEditorOverwritesNobodysChange(t *testing.T) {
	t.Parallel()
	s := startSluice(t)
	storeHost(t, s, "a.test", "first")
	b := open(t, s, "/hosts/a.test/edit")
	b.fill("Configuration", answering("mine"))
	b.see("The configuration is valid.")
	storeHost(t, s, "a.test", "theirs")

	b.click("Save")
	b.see("Somebody has changed this host", `body = "theirs"`)
	b.checkLayout("editor-conflict")
	b.click("Delete")
	b.within("form", "cannot be undone").click("Delete")
	b.within("[role=alert]", "").see("a.test")
	b.click("Cancel")
	assert.Contains(t, string(storedObject(t, s, "Route", "a.test").Spec), "theirs")
	assert.Equal(t, answering("mine"), b.value("Configuration"))

	b.click("I have merged it")
	b.click("Save")
	awaitBody(t, s, "a.test/", "mine")

	b.click("Edit")
	b.see("Stored host")
	_, err := apiOf(t, s).Delete(t.Context(), "Route", "a.test", client.WriteOptions{})
	require.NoError(t, err)
	b.click("Save")
	b.click("Keep mine as a new host")
	b.click("Save")
	b.see("Routing")

	b.visit("/hosts?new")
	b.fill("Name", "a.test")
	b.click("Save")
	b.see("The store already has a host of this name.")
	assert.Contains(t, string(storedObject(t, s, "Route", "a.test").Spec), "mine")
}

func TestTheEditorKeepsWhatItDoesNotShow(t *testing.T) {
	t.Parallel()
	s := startSluice(t)
	guarded := harness.Location("/", harness.Block("match", `headers = { X-Key = "sesame" }`), harness.Respond("one"))
	applyManifests(t, s, routeManifest("a.test", "team", guarded))

	b := open(t, s, "/hosts/a.test/edit")
	text := b.value("Configuration")
	assert.NotContains(t, text, "sesame")
	b.fill("Configuration", strings.Replace(text, "one", "two", 1))
	b.click("Save")
	awaitBody(t, s, "a.test/", "two", "X-Key: sesame")
	assert.Equal(t, "team", storedObject(t, s, "Route", "a.test").Metadata.Namespace)
}

func TestAWarningIsConfirmedBeforeTheSave(t *testing.T) {
	t.Parallel()
	s := startSluice(t, harness.Host("a.test", "locked = true", answering("file")))
	b := open(t, s, "/hosts?new")
	b.fill("Name", "a.test")
	b.fill("Configuration", answering("store"))
	b.click("Save")
	b.see("Save despite the warnings?", "served from the locked host")
	_, err := apiOf(t, s).Get(t.Context(), "Route", "a.test")
	require.ErrorContains(t, err, "NOT_FOUND")
	b.click("Save anyway")

	b.see("a.test is also claimed by stored host a.test")
	b.click("Edit") // the stored one, though the file's is served
	assert.Equal(t, answering("store"), b.value("Configuration"))
}

func TestTheEditorNeedsNoETag(t *testing.T) {
	t.Parallel()
	s := startSluice(t)
	storeHost(t, s, "a.test", "first")
	front := harness.Start(t, harness.Site("*", harness.Block("headers", harness.Block("response", `remove = ["ETag"]`)), harness.Block(fmt.Sprintf("upstream %q", s.Admin))))
	b := newTab(t, "http://"+front.HTTP, "/hosts/a.test/edit")
	b.logIn(adminToken)
	b.fill("Configuration", answering("mine"))
	storeHost(t, s, "a.test", "theirs")
	b.click("Save")
	b.see("Somebody has changed this host")
	assert.Contains(t, string(storedObject(t, s, "Route", "a.test").Spec), "theirs")
}
