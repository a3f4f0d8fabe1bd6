package web_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	ct "github.com/tooltrail/tooltrail/internal/testenv/collectortest"
)

// A browser is a headless Chromium with a profile of its own.
type browser struct {
	console
	ctx context.Context
}

func (c console) browse() browser {
	c.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "" {
		c.Fatal(err)
	} else if err != nil {
		c.Skip("this test needs chromium")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	c.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Getuid() == 0))...)
	c.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	c.Cleanup(cancel)
	return browser{c, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// follow takes steps that load another page.
func (b browser) follow(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if _, err := chromedp.RunResponse(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) eval(expression string) string {
	b.Helper()
	return must[string](b.T)(chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")")))
}

// shows checks the text of the elements that a selector finds.
func (b browser) shows(selector string, texts ...string) {
	b.Helper()
	got := b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText).join('\\n')", selector))
	for _, text := range texts {
		if !strings.Contains(got, text) {
			b.Errorf("%s at %s lacks %q: %.2000s", selector, b.eval("location.href"), text, got)
		}
	}
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func journey(c console, s *ct.Setup) {
	b := c.browse()
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(c.url))
	b.follow(click(`[data-figure="high"]`))
	b.follow(click(`[data-figure="rule force-push"]`))
	b.follow(click(".entries .time a"))
	b.shows("h1", "Session work")
	b.shows("#at", "git push --force origin main", "denied", "high: force-push", "overwrites")
	b.shows(".nest", "ls inner")
	b.shows(".diff del", "before")
	b.shows(".diff ins", "after")
	b.shows("mark.redacted", "[REDACTED:")

	b.follow(click(`.controls a[href^="./search"]`))
	b.shows("[data-figure=found]", "6")
	b.follow(chromedp.SendKeys(chromedp.CSS("input[name=grep]"), "GIT PUSH\r"))
	b.shows("[data-figure=found]", "1")
	b.shows(".entries", "git push --force")

	folder := c.TempDir()
	if _, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder}); err != nil {
		c.Fatal(err)
	}
	b.do(click(`.exports a[href*="format=csv"]`))
	var saved []string
	ct.Eventually(c.T, "the export", func() bool {
		saved, _ = filepath.Glob(filepath.Join(folder, "tooltrail-calls-*.csv"))
		return saved != nil
	})
	if got := must[[]byte](c.T)(os.ReadFile(saved[0])); string(got) != s.Run("export", "--session", "work", "--grep", "git push", "--format", "csv") {
		c.Errorf("the export is %s", got)
	}

	b.do(chromedp.Navigate(c.url + "search?session=busy"))
	const steps = "document.querySelector('.entries').innerText.match(/step-\\d+/g)"
	seen := strings.Split(b.eval(steps), ",")
	b.follow(click("a[rel=next]"))
	distinct := map[string]bool{}
	for _, step := range append(seen, strings.Split(b.eval(steps), ",")...) {
		if distinct[step] {
			c.Error("two pages have", step)
		}
		distinct[step] = true
	}
	if len(distinct) != 60 {
		c.Errorf("the pages have %d calls, want 60", len(distinct))
	}
}

func markupIsText(c console, s *ct.Setup) {
	b, file := c.browse(), filepath.Join(c.TempDir(), "report.html")
	s.Run("report", "-o", file)
	hostile := url.QueryEscape(markup)
	for _, address := range []string{c.url, c.url + "search", c.url + "search?grep=" + hostile, c.url + "search?since=" + hostile, c.url + "sessions",
		c.url + "session?session=" + hostile, c.url + "findings", c.url + "coverage?user=" + hostile, c.url + "report", "file://" + file} {
		b.do(chromedp.Navigate(address))
		b.shows("main", "<script>document.title='ran'</script><img src=x id=planted>")
		for what, expression := range map[string]string{
			"has planted elements":    "document.querySelector('script, img, #planted') != null || document.title == 'ran'",
			"has hidden characters":   `/[\x1b\u202e]/.test(document.documentElement.outerHTML)`,
			"loaded something":        "performance.getEntriesByType('resource').length > 0",
			"has lost its style":      "getComputedStyle(document.body).marginTop != '0px'",
			"has a link that is lost": "[...document.links].some(a => !a.getAttribute('href').match(/^(\\.\\/|#)/))",
		} {
			if b.eval(expression) != "false" {
				c.Error(address, what)
			}
		}
	}
	b.shows("mark.hidden", `\x1b`, `\u202e`)
	if links := b.eval("document.querySelectorAll('a[href]').length"); links != "0" {
		c.Errorf("the report has %s links", links)
	}
}

func narrow(c console, _ *ct.Setup) {
	b := c.browse()
	b.do(chromedp.EmulateViewport(360, 700))
	for _, path := range append(everyPage, "session?session="+url.QueryEscape(markup)) {
		b.do(chromedp.Navigate(c.url + path))
		if width := b.eval("document.documentElement.scrollWidth"); width != "360" {
			c.Errorf("%q is %s pixels wide on a screen of 360", path, width)
		}
	}
}
