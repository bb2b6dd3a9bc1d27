// Package install tests the chart, and snug as the chart runs it, on a real control plane and a real Gitea.
package install

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/snugbot/snug/bot"
	"github.com/snugbot/snug/e2e/internal/lab"
)

var kube = lab.Shared(lab.StartKube)

func TestMain(m *testing.M) { lab.Main(m) }

var chart = filepath.Join(lab.Top(), "charts", "snug")

const api = `apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - name: app
          image: example.com/api:1
          resources:
            requests:
              cpu: "2"  # a guess
              memory: 2Gi
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func helm(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), lab.Program(t, "helm"), args...)
	var stderr strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + t.TempDir()}, strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("helm %s: %w: %s", args[0], err, &stderr)
	}
	return string(output), err
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	file := filepath.Join(dir, name)
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// snug runs a command that must end with a status, and returns all that it printed.
func snug(t *testing.T, want int, args ...string) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, status := lab.RunSnug(t, args...)
	if status != want {
		t.Fatalf("snug %s: exit %d, want %d\n%s%s", args[0], status, want, stdout, stderr)
	}
	return stdout, stderr
}

// result runs snug trigger or snug pr.
func result(t *testing.T, args ...string) (r bot.Result) {
	t.Helper()
	stdout, _ := snug(t, 0, append(args[:len(args):len(args)], "-o", "json")...)
	check(t, json.Unmarshal([]byte(stdout), &r))
	return r
}

func awaitMetrics(t *testing.T, service *lab.Service, wanted ...string) {
	t.Helper()
	lab.Eventually(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, service.URL+"/metrics", nil)
		check(t, err)
		reply, err := http.DefaultClient.Do(request)
		check(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		for _, want := range wanted {
			if !strings.Contains(string(text), "\n"+want) {
				return fmt.Errorf("the metrics lack %s", want)
			}
		}
		return err
	})
}
