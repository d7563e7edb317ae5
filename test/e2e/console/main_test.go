//go:build e2e

// Package console tests the web console in Chromium, against the real program.
package console

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

const (
	adminToken = "console-admin-token"
	readToken  = "console-read-token"
	// hostile would load an image and run a script, if it were ever parsed as markup.
	hostile = `<img src=x onerror=alert(1)>`
)

var screenshots = flag.String("screenshots", "", "write screenshots into this folder")

// chromium is the one browser, in which each tab has cookies and storage of its own.
var chromium context.Context

func TestMain(m *testing.M) {
	if err := testbed.Isolate(); err != nil {
		log.Fatal(err)
	}
	harness.Main(withChromium{m})
}

type withChromium struct{ tests *testing.M }

func (w withChromium) Run() int {
	// A tab is not idle, as most of what the harness runs is. The command line still wins.
	if err := flag.Set("test.parallel", "3"); err != nil {
		log.Print(err)
		return 1
	}
	stop, err := startChromium()
	if err != nil {
		log.Print(err)
		return 1
	}
	defer stop()
	return w.tests.Run()
}

func startChromium() (stop func(), err error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return nil, fmt.Errorf("%w: make e2e installs it", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("allow-insecure-localhost", true), // for a self-signed certificate
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root, it does not start with one
	)
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	browser, cancel := chromedp.NewContext(allocator)
	if err := chromedp.Do(browser); err != nil {
		cancel()
		release()
		return nil, fmt.Errorf("starting Chromium: %w", err)
	}
	chromium = browser //nolint:fatcontext // it is set once
	return func() {
		_ = chromedp.Cancel(browser) // release kills what is left
		release()
	}, nil
}

// adminBlock returns an admin block on a free port, with those tokens.
func adminBlock(token, read string) string {
	return harness.Block("admin", harness.Set("listen", "127.0.0.1:0"), harness.Set("token", token), harness.Set("read_token", read))
}

// startSluice runs Sluice with both tokens, and more blocks.
func startSluice(t *testing.T, config ...string) *harness.Sluice {
	t.Helper()
	return harness.Start(t, append(config, adminBlock(adminToken, readToken))...)
}

// apiOf returns a client with the admin token, for a test to act as another user.
func apiOf(t *testing.T, s *harness.Sluice) *client.Client {
	t.Helper()
	api, err := client.New(s.Admin, adminToken)
	require.NoError(t, err)
	return api
}
