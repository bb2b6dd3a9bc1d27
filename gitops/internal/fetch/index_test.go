package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const helmIndex = `apiVersion: v1
entries:
  other:
  - version: 9.0.0
  empty: []
  "web":
  - description: |
      Text that looks like structure:

      entries:
      - version: 6.6.6
    dependencies:
    - name: common
      version: 2.x
    digest: abc
# a comment
    urls:
    - a.tgz
    version: 1.10
  -
    urls: [b.tgz]
    version: 1.0.0
generated: "2026-01-01T00:00:00Z"
`

func TestIndexLayouts(t *testing.T) {
	want := []listing{{Version: "1.10", Digest: "abc", URLs: []string{"a.tgz"}}, {Version: "1.0.0", URLs: []string{"b.tgz"}}}
	const flow = `[{"version": "1.10", "digest": "abc", "urls": ["a.tgz"]}, {"version": "1.0.0", "urls": ["b.tgz"]}]`
	for name, layout := range map[string]struct {
		text  string
		isCut bool
	}{
		"Helm's":   {helmIndex, true},
		"Windows":  {"\uFEFF---\r\n" + strings.ReplaceAll(helmIndex, "\n", "\r\n"), true},
		"indented": {"entries:\n    web:\n        - version: 1.10\n          digest: abc\n          urls:\n            - a.tgz\n        - {version: 1.0.0, urls: [b.tgz]}", true},
		"anchors":  {"entries:\n  a:\n  - urls: &u [a.tgz]\n  web:\n  - {version: 1.10, digest: abc, urls: *u}\n  - {version: 1.0.0, urls: [b.tgz]}\n", true},
		"flow":     {"entries:\n  web: " + flow, false},
		"JSON":     {"{\n\t\"entries\": {\"web\": " + flow + "}}", false},
	} {
		x := newIndex([]byte(layout.text))
		got, err := x.versions("web")
		if diff := cmp.Diff(want, got); err != nil || diff != "" || (x.pieces != nil) != layout.isCut {
			t.Errorf("%s: error %v, cut %t, diff %s", name, err, x.pieces != nil, diff)
		}
		if got, err := x.versions("none"); err != nil || got != nil {
			t.Errorf("%s: an absent chart gave %v, %v", name, got, err)
		}
	}
}

func TestBrokenIndex(t *testing.T) {
	for _, text := range []string{"", "entries:\n  web:\n\t- version: 1.0.0\n", "entries:\n  web:\n  - version: [\n"} {
		if _, err := newIndex([]byte(text)).versions("web"); !errors.Is(err, errNotIndex) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// largeIndex has 150 charts, with listings as long as those of the largest public repositories.
func largeIndex(versions int) []byte {
	index := bytes.NewBufferString("apiVersion: v1\nentries:\n")
	filler := strings.Repeat("    - name: dependency\n      repository: https://charts.example/stable\n      version: 2.x.x\n", 12)
	for chart := range 150 {
		fmt.Fprintf(index, "  chart%d:\n", chart)
		for version := range versions {
			fmt.Fprintf(index, "  - dependencies:\n%s    digest: %s\n    urls:\n    - a.tgz\n    version: 1.%d.0\n", filler, hash(nil), version)
		}
	}
	return index.Bytes()
}

func TestLargeIndexIsNeverParsedWhole(t *testing.T) {
	data := largeIndex(60)
	if got, err := newIndex(data).versions("chart149"); err != nil || len(got) != 60 {
		t.Errorf("got %d versions, %v; want 60", len(got), err)
	}
	if _, err := parseWhole(data); err == nil || !strings.Contains(err.Error(), "larger than 8 MiB") {
		t.Errorf("parsing it whole gave %v", err)
	}
}

func BenchmarkIndex(b *testing.B) {
	data := largeIndex(160)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := newIndex(data).versions("chart75"); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(len(data))/1e6, "MB-of-index")
}
