package lab

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Snug returns the path of the snug binary: $SNUG_BIN, or else one built from the checkout.
func Snug(t testing.TB) string {
	t.Helper()
	path, err := buildSnug()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// buildSnug builds under a lock and to one place, so that the first test package links and the rest find it current.
var buildSnug = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SNUG_BIN"); path != "" {
		return path, nil
	}
	path := filepath.Join(Top(), "bin", "e2e", "snug")
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	unlock, err := lockedfile.MutexAt(path + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/snug")
	build.Dir = Top()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build snug: %w\n%s", err, output)
	}
	return path, nil
})

// RunSnug runs one command to its end.
func RunSnug(t testing.TB, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), Snug(t), args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// A Service is one of snug's long-running commands.
type Service struct {
	*Process
	// URL is the base of /metrics, /healthz and /readyz.
	URL string
}

// StartSnug runs a long-running command until the test ends, and waits until it is ready.
// It adds --metrics-listen. A test that fails is given the end of the log.
func StartSnug(t testing.TB, args ...string) *Service {
	t.Helper()
	address := fmt.Sprintf("127.0.0.1:%d", FreePorts(t, 1)[0])
	s := &Service{start(t, podGrace, Snug(t), append(args[:len(args):len(args)], "--metrics-listen", address)...), "http://" + address}
	s.Await(t, Answers(http.DefaultClient, s.URL+"/readyz"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of snug %s ends:\n%s", args[0], s.Tail())
		}
	})
	return s
}
