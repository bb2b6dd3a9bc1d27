package report_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/google/go-cmp/cmp"

	"github.com/snugbot/snug/e2e/internal/lab"
)

// A tab shows a page in Chromium.
type tab struct {
	*testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(lab.Program(t, "chromium")), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

// openReport shows what snug recommend -o html prints, as a file.
func openReport(t *testing.T, flags ...string) tab {
	t.Helper()
	page, file := newTab(t), filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(file, []byte(snug(t, append([]string{"recommend", "-o", "html"}, flags...)...)), 0o600); err != nil {
		t.Fatal(err)
	}
	page.do(chromedp.EmulateViewport(1400, 900), chromedp.Navigate("file://"+file))
	return page
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

func evaluate[T any](p tab, script string) T {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		p.Fatal(err)
	}
	return value
}

// shows checks the text of the visible elements that a selector matches.
func (p tab) shows(selector string, want ...string) {
	p.Helper()
	got := evaluate[[]string](p, "[...document.querySelectorAll(`"+selector+"`)].filter(e => e.checkVisibility()).map(e => e.innerText)")
	if diff := cmp.Diff(append([]string{}, want...), got); diff != "" {
		p.Errorf("%s: %s", selector, diff)
	}
}

// press works a control from the keyboard.
func (p tab) press(selector, keys string) {
	p.Helper()
	p.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys))
}
