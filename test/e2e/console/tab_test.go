//go:build e2e

package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
)

const (
	patience   = 30 * time.Second
	desktop    = 1280
	phone      = 375
	pageHeight = 800

	// foremost is an expression for the dialog that is in front, or else for the page.
	foremost = `([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body)`
	// spacedText follows an element. It has one space for any run of white space.
	spacedText = `.innerText.replace(/\s+/g, " ")`
)

// tab is a user's view of one console. It finds things by the words that the user
// sees, waits until they are there, and acts with the mouse and the keyboard. While
// a dialog is open, it sees only that.
//
// The test fails on a breach of the content security policy, an exception, a
// message on the browser's console, or a request to another origin.
type tab struct {
	t      *testing.T
	ctx    context.Context
	origin string
	scope  string // an expression for the element that holds what it sees
	faults *faults
}

// faults are what the browser has reported.
type faults struct {
	mu   sync.Mutex
	list []string
}

// open shows the console at an address such as "/hosts", logged in with the admin token.
func open(t *testing.T, s *harness.Sluice, address string) *tab {
	t.Helper()
	return openAs(t, s, adminToken, address)
}

func openAs(t *testing.T, s *harness.Sluice, token, address string) *tab {
	t.Helper()
	b := newTab(t, "http://"+s.Admin, address)
	b.logIn(token)
	return b
}

// newTab loads the console without logging in.
func newTab(t *testing.T, origin, address string) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx, origin: origin, scope: foremost}
	b.faults = new(faults)
	t.Cleanup(func() {
		closeTab()
		b.faults.mu.Lock()
		defer b.faults.mu.Unlock()
		assert.Empty(t, b.faults.list, "what the browser reported")
	})
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		if fault := faultIn(event, origin); fault != "" {
			b.faults.mu.Lock()
			defer b.faults.mu.Unlock()
			b.faults.list = append(b.faults.list, fault)
		}
	}))
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.resize(desktop)
	b.do(chromedp.Navigate(origin + "/#" + address))
	return b
}

func faultIn(event any, origin string) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		return (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error()
	case *runtime.EventConsoleAPICalled:
		return fmt.Sprintf("a call of console.%s", e.Type)
	case *cdplog.EventEntryAdded:
		// The browser also notes each refusal of the API, which the console is there to show.
		refusal := e.Entry.Source == "network" && strings.HasPrefix(e.Entry.URL, origin+"/api/")
		if !refusal && e.Entry.Level != cdplog.EntryLevelVerbose {
			return e.Entry.Text + " " + e.Entry.URL
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, origin+"/") {
			return "a request for " + e.Request.URL
		}
	}
	return ""
}

// expectFault waits for a report of the browser that the test has caused, and lets it pass.
func (b *tab) expectFault(part string) {
	b.t.Helper()
	harness.Await(b.t, "the browser reports "+part, func() bool {
		b.faults.mu.Lock()
		defer b.faults.mu.Unlock()
		before := len(b.faults.list)
		b.faults.list = slices.DeleteFunc(b.faults.list, func(fault string) bool { return strings.Contains(fault, part) })
		return len(b.faults.list) < before
	})
}

func run[T any](b *tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := run(b, func(ctx context.Context, _ *chromedp.Target) (R, error) { return chromedp.Call(ctx, command, params) })
	require.NoError(b.t, err)
	return result
}

func (b *tab) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := run(b, action)
	require.NoError(b.t, err)
}

// evaluate returns the value of an expression of JavaScript, or of its promise.
func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, expression)
	return value
}

// await waits until an expression of JavaScript is true. Until then it may throw, and the page may reload.
func (b *tab) await(what, expression string) {
	b.t.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		holds, err := run(b, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Since(start) > patience {
			require.FailNowf(b.t, "waiting until "+what, "last error: %v\nthe tab says: %s", err, evaluate[string](b, foremost+spacedText))
		}
	}
}

// within narrows the view to the first element that fits a CSS selector and has that text.
func (b *tab) within(selector, text string) *tab {
	narrowed := *b
	narrowed.scope = fmt.Sprintf(`[...%s.querySelectorAll(%q)].find(e => e.innerText.includes(%q))`, b.scope, selector, text)
	return &narrowed
}

// card narrows the view to the card with that title.
func (b *tab) card(title string) *tab {
	return b.within(fmt.Sprintf("section[aria-label=%q]", title), "")
}

// row narrows the view to the first row of a table that has that text.
func (b *tab) row(text string) *tab { return b.within("tbody tr", text) }

func (b *tab) visibleText() string { return b.scope + spacedText }

// see waits until each text is shown.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf("%q is shown", text), fmt.Sprintf("%s.includes(%q)", b.visibleText(), text))
	}
}

// seeNo waits until a text is not shown. That proves little before [tab.see] has found the page to be drawn.
func (b *tab) seeNo(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q is gone", text), fmt.Sprintf("!%s.includes(%q)", b.visibleText(), text))
}

// count returns how many elements fit a CSS selector now.
func (b *tab) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, fmt.Sprintf("%s.querySelectorAll(%q).length", b.scope, selector))
}

// named is a function of JavaScript that returns the control to which a screen reader gives that name.
// It throws if several have that name, as the one that is drawn first would win. Links to one address count as one.
const named = `(scope, name) => {
	const found = [...scope.querySelectorAll("a, button, summary, input, select, textarea")]
		.filter(e => e.checkVisibility() && !e.disabled && (e.ariaLabel ?? e.labels?.[0]?.innerText ?? e.innerText).trim() === name);
	if (new Set(found.map(e => e.href ?? e)).size > 1) throw new Error(found.length + " controls have that name");
	return found[0];
}`

// control is an expression for the link, button or field that has that name.
func (b *tab) control(name string) string { return fmt.Sprintf("(%s)(%s, %q)", named, b.scope, name) }

// aim is a function of JavaScript that returns the middle of a control, once nothing covers it.
// The page may move before the mouse arrives, so a click that lands elsewhere is swallowed.
const aim = `e => {
	e.scrollIntoView({block: "center"});
	const box = e.getClientRects()[0], point = [box.x + box.width / 2, box.y + box.height / 2];
	if (e.closest("[aria-busy]") || !e.contains(document.elementFromPoint(...point))) return false;
	window.aiming?.stop.abort();
	const {stop} = window.aiming = {point, stop: new AbortController()};
	for (const type of ["mousedown", "click"]) addEventListener(type, event => {
		if (!e.contains(event.target)) event.preventDefault(), event.stopPropagation();
		else if (type === "click") stop.abort(), delete window.aiming;
	}, {capture: true, signal: stop.signal});
	return true;
}`

// pointAt returns where the mouse can press a control.
func (b *tab) pointAt(name string) [2]float64 {
	b.t.Helper()
	b.await(fmt.Sprintf("%q can be clicked", name), fmt.Sprintf("(%s)(%s)", aim, b.control(name)))
	return evaluate[[2]float64](b, "aiming.point")
}

func (b *tab) mouseDown(point [2]float64) {
	b.t.Helper()
	b.do(chromedp.MouseEvent("mousePressed", point[0], point[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

// mouseUp reports whether that has clicked what [tab.pointAt] found.
func (b *tab) mouseUp(point [2]float64) (hit bool) {
	b.t.Helper()
	b.do(chromedp.MouseEvent("mouseReleased", point[0], point[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	missed, _ := run(b, chromedp.Evaluate[bool](`"aiming" in window`)) // this fails if the click is reloading the page
	return !missed
}

// click presses a link, a button or a checkbox with the mouse.
func (b *tab) click(name string) {
	b.t.Helper()
	for range 10 {
		point := b.pointAt(name)
		b.mouseDown(point)
		if b.mouseUp(point) {
			return
		}
	}
	require.FailNowf(b.t, "the mouse misses", "%q does not stay in its place", name)
}

// clickAtOnce presses several controls before any request of the first can be answered.
func (b *tab) clickAtOnce(names ...string) {
	b.t.Helper()
	var controls []string
	for _, name := range names {
		controls = append(controls, b.control(name))
	}
	evaluate[chromedp.Void](b, "["+strings.Join(controls, ", ")+"].forEach(e => e.click())")
}

// fill types over the text of a field.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q can be filled", label), fmt.Sprintf(`(e => (e.focus(), e.select(), document.activeElement === e))(%s)`, b.control(label)))
	if text == "" {
		b.press(kb.Backspace)
		return
	}
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// choose picks an option of a select by its text.
func (b *tab) choose(label, option string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q has the option %q", label, option), fmt.Sprintf(`(e => {
		[...e.options].find(o => o.text === %q).selected = true;
		return ["input", "change"].every(type => e.dispatchEvent(new Event(type, {bubbles: true})));
	})(%s)`, option, b.control(label)))
}

// value returns the text in a field.
func (b *tab) value(label string) string {
	b.t.Helper()
	b.await(fmt.Sprintf("%q is there", label), b.control(label))
	return evaluate[string](b, b.control(label)+".value")
}

// press sends keys, such as [kb.Enter], to whatever has the focus.
func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *tab) awaitFocus(name string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q has the focus", name), "document.activeElement === "+b.control(name))
}

func (b *tab) logIn(token string) {
	b.t.Helper()
	b.fill("Token", token)
	b.click("Log in")
	b.see("Log out")
}

// visit goes to an address such as "/hosts", without loading the console anew.
func (b *tab) visit(address string) {
	b.t.Helper()
	evaluate[bool](b, fmt.Sprintf(`new Promise(resolve => {
		addEventListener("hashchange", () => resolve(true), {once: true});
		if (location.hash === %[1]q) dispatchEvent(new HashChangeEvent("hashchange"));
		else location.hash = %[1]q;
	})`, "#"+address))
}

func (b *tab) resize(width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, pageHeight))
}

// prefer sets the system's colour scheme to "light" or "dark".
func (b *tab) prefer(scheme string) {
	b.t.Helper()
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// checkLayout asserts that what is shown fits a phone, and that each control has a
// name. With -screenshots it also writes NAME.png, NAME-dark.png and NAME-phone.png.
func (b *tab) checkLayout(name string) {
	b.t.Helper()
	assert.Empty(b.t, evaluate[[]string](b, `[...document.querySelectorAll("a, button, input, select, textarea")]
		.filter(e => !(e.ariaLabel || e.labels?.length || e.matches("a, button") && e.textContent)).map(e => e.outerHTML)`), "%s: controls without a name", name)
	b.screenshot(name, "light")
	b.screenshot(name+"-dark", "dark")
	b.resize(phone)
	b.screenshot(name+"-phone", "light")
	assert.Empty(b.t, evaluate[[]string](b, `[document.documentElement, ...document.querySelectorAll(".card, dialog[open]")]
		.filter(e => e.scrollWidth > e.clientWidth).map(e => e.ariaLabel ?? e.localName)`), "%s: too wide for a phone", name)
	b.resize(desktop)
}

func (b *tab) screenshot(name, scheme string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	b.prefer(scheme)
	size := evaluate[[2]int64](b, "[innerWidth, document.documentElement.scrollHeight]")
	b.do(chromedp.EmulateViewport(size[0], size[1]))
	image, err := run(b, chromedp.CaptureScreenshot())
	require.NoError(b.t, err)
	b.resize(size[0])
	require.NoError(b.t, os.MkdirAll(*screenshots, 0o755))
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o644))
}
