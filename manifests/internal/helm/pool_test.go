package helm_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/snugbot/snug/manifests/internal/helm"
)

func chart(template string) helm.Request {
	return helm.Request{Release: "api", Namespace: "shop", Values: []byte("{}"), Files: []*helm.File{
		{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
		{Name: "templates/all.yaml", Data: []byte(template)},
	}}
}

func render(t *testing.T, pool *helm.Pool, template string) string {
	t.Helper()
	reply, err := pool.Render(t.Context(), chart(template))
	if err != nil {
		t.Fatal(err)
	}
	return string(bytes.Join(reply.Documents, []byte("\n")))
}

func TestAChartPastALimitCostsOnlyItself(t *testing.T) {
	for _, c := range []struct {
		name, template, want string
		timeout              time.Duration
	}{
		{"time", `{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}`, "was stopped after 200ms", 200 * time.Millisecond},
		{"memory", `{{ $s := "x" }}{{ range until 40 }}{{ $s = print $s $s }}{{ end }}`, "was stopped at 1024 MiB of memory", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			pool := helm.NewPool()
			defer pool.Close()
			pool.Timeout = c.timeout
			if _, err := pool.Render(t.Context(), chart(c.template)); !errors.Is(err, helm.ErrLimit) || err.Error() != c.want {
				t.Errorf("got %v, want %q", err, c.want)
			}
			// More renders than there are workers meet the place of the one that was stopped.
			pool.Timeout = 0
			for range 5 {
				if got := render(t, pool, "name: {{ .Release.Name }}"); !strings.Contains(got, `{"name":"api"}`) {
					t.Fatalf("the next chart gave %s", got)
				}
			}
		})
	}
}

func TestWhatIsRandomRendersTheSameTwice(t *testing.T) {
	const template = `
{{- $ca := genCA "ca" 1 }}
{{- $map := dict "a" 1 "b" 2 "c" 3 "d" 4 "e" 5 "f" 6 "g" 7 "h" 8 "i" 9 }}
first: {{ randAlphaNum 8 }}
second: {{ randAlphaNum 8 }}
rest: {{ list (uuidv4) (now) (randInt 0 999) (randBytes 9) (htpasswd "a" "b") (genSignedCert "a" nil nil 1 $ca).Cert (keys $map) (values $map) | toJson }}`
	pool := helm.NewPool()
	defer pool.Close()
	first := render(t, pool, template)
	if again := render(t, pool, template); again != first {
		t.Errorf("two renders differ:\n%s\n%s", first, again)
	}
	if !strings.Contains(first, `"first":"baaaaaaa"`) || !strings.Contains(first, `"second":"caaaaaaa"`) {
		t.Errorf("two calls must differ from each other: %s", first)
	}
}

func TestASeparatorNeedsNoLineEnd(t *testing.T) {
	pool := helm.NewPool()
	defer pool.Close()
	got := render(t, pool, "a: 1\n---\n{{- if true -}}\nb: 2\n{{ end }}")
	if !strings.Contains(got, `{"a":1}`) || !strings.Contains(got, `{"b":2}`) {
		t.Errorf("got %s, want both documents", got)
	}
}
