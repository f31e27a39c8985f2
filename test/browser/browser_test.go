// Package browser opens the HTML reports in headless Chromium.
package browser

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tandem/tandem/test/harness"
)

// markup would add an element, run a script and fetch a file, if it were taken for HTML.
const markup = `"><img id=planted src=planted.png onerror=console.error(1)><script>console.error(2)</script>`

// plantedGroup is the cheapest group and has room, so that every report shows its name.
func plantedGroup(t *testing.T) string {
	return save(t, "group.yaml", fmt.Sprintf(`
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: %q}
spec:
  maxSize: 5000
  hourlyPrice: 0.001
  template:
    labels: {topology.kubernetes.io/zone: a}
    allocatable: {cpu: 4, memory: 16Gi, pods: 58}
`, markup))
}

func TestReportsAreSelfContainedAndShowMarkupAsText(t *testing.T) {
	browser := startBrowser(t)
	group, capacity := plantedGroup(t), harness.Path(t, "examples/capacity")
	// A file's name holds no slash.
	traceName := strings.ReplaceAll(markup, "/", "") + ".csv"
	trace := save(t, traceName, "time,value\n0,1\n60,8\n600,8\n")
	change := save(t, "change.yaml", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: more}, spec: {replicas: 30,
  template: {metadata: {labels: {app: more}}, spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}}}`)
	for name, c := range map[string]struct {
		args           []string
		text, pictures string
	}{
		"plan":        {[]string{"plan", "-f", harness.Path(t, "examples/spike"), "-f", group}, markup, ".card i"},
		"large plan":  {[]string{"plan", "-f", capacity, "-f", group, "--hpa-mode=off", "--set-replicas=api=1000"}, markup, ".skylines path"},
		"capacity":    {[]string{"capacity", "-f", capacity, "-f", group}, markup, ".costs i"},
		"savings":     {[]string{"savings", "-f", capacity, "-f", group}, markup, ".costs i"},
		"diff":        {[]string{"diff", "--base", capacity, "--base", group, "-f", change}, markup, ".costs i"},
		"workload":    {[]string{"plan", "-f", capacity, "-f", group, "--explain", "deployment/api"}, markup, ".badge"},
		"real nodes":  {[]string{"plan", "-f", harness.Path(t, "cmd/tandem/testdata/eks-like/dump.yaml"), "-f", harness.Path(t, "cmd/tandem/testdata/eks-like/groups.yaml")}, ", $0.856/h, zone ", ".card i"},
		"replay":      {[]string{"replay", "-f", harness.Path(t, "examples/replay"), "--trace", trace, "--load-per-replica=1"}, traceName, ".chart path.running"},
		"explanation": {[]string{"plan", "-f", capacity, "-f", group, "--explain", "pod/shop/api-future-1"}, markup, ".badge"},
	} {
		t.Run(name, func(t *testing.T) {
			html := harness.Output(t, nil, slices.Concat([]string{harness.TandemBinary(t)}, c.args, []string{"-o", "html"})...)
			p := open(t, browser, save(t, "report.html", html))
			if text := evaluate[string](p, "document.body.innerText"); !strings.Contains(text, c.text) {
				t.Errorf("the name does not show as text:\n%s", text)
			}
			if n := evaluate[int](p, "document.querySelectorAll('#planted, img, script').length"); n != 0 {
				t.Errorf("the name became %d elements", n)
			}
			if !evaluate[bool](p, fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.getBoundingClientRect().width > 0)", c.pictures)) {
				t.Errorf("no %s is drawn", c.pictures)
			}
			checkDesktop(p)
			checkPhoneAndDarkMode(p)
			if complaints := p.complaints(); len(complaints) > 0 {
				t.Errorf("the browser reports %q", complaints)
			}
		})
	}
}

func TestTheBrowserNoticesRequestsAndErrors(t *testing.T) {
	got := strings.Join(open(t, startBrowser(t), save(t, "page.html", markup)).complaints(), "\n")
	if !strings.Contains(got, "request for") || !strings.Contains(got, "console") {
		t.Errorf("unescaped markup gave only %q", got)
	}
}

func checkDesktop(p *page) {
	harness.Must(p.t, chromedp.Do(p.ctx, chromedp.EmulateViewport(1280, 800)))
	const cutOff = "[...document.querySelectorAll('html, .card i + span, .number')].filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText.slice(0, 40))"
	if amounts := evaluate[[]string](p, cutOff); len(amounts) > 0 {
		p.t.Errorf("on a desktop, these are cut off: %q", amounts)
	}
}

func checkPhoneAndDarkMode(p *page) {
	harness.Must(p.t, chromedp.Do(p.ctx, chromedp.EmulateViewport(375, 700)))
	if extra := evaluate[int](p, "document.documentElement.scrollWidth - innerWidth"); extra > 0 {
		p.t.Errorf("on a phone, the page is %d pixels too wide", extra)
	}
	background := func(scheme string) string {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		harness.Must(p.t, err)
		return evaluate[string](p, "getComputedStyle(document.body).backgroundColor")
	}
	if light := background("light"); light == background("dark") {
		p.t.Errorf("the background is %s in dark mode too", light)
	}
}

func save(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	harness.Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Tool(t, "chromium")), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	harness.Must(t, chromedp.Do(browser))
	return browser
}

// page is an open tab, and what went wrong in it.
type page struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	events []string
}

func open(t *testing.T, browser context.Context, path string) *page {
	return openAddress(t, browser, (&url.URL{Scheme: "file", Path: path}).String())
}

func openAddress(t *testing.T, browser context.Context, address string) *page {
	ctx, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	p := &page{t: t, ctx: ctx}
	harness.Must(t, chromedp.Listen(ctx, func(event any) {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL != address && !strings.HasPrefix(e.Request.URL, "data:") {
				p.events = append(p.events, "request for "+e.Request.URL)
			}
		case *runtime.EventConsoleAPICalled:
			p.events = append(p.events, fmt.Sprint("console.", e.Type))
		case *runtime.EventExceptionThrown:
			p.events = append(p.events, "exception: "+e.ExceptionDetails.Text)
		case *log.EventEntryAdded:
			p.events = append(p.events, "log: "+e.Entry.Text)
		}
	}))
	harness.Must(t, chromedp.Do(ctx, chromedp.Navigate(address)))
	return p
}

func (p *page) complaints() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.events)
}

func evaluate[T any](p *page, expression string) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	harness.Must(p.t, err)
	return result
}
