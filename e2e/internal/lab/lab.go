// Package lab starts real servers on loopback for the end-to-end tests.
package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Top returns the top of the project's checkout.
func Top() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Program returns the path of a program from .tools or PATH. Without it the test is skipped, or fails in CI.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Top(), ".tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing(t, name)
	return ""
}

// SharedFile is Program for a data file in .tools/share.
func SharedFile(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Top(), ".tools", "share", name)
	if _, err := os.Stat(path); err != nil {
		missing(t, name)
	}
	return path
}

func missing(t testing.TB, name string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing: make tools installs it", name)
	}
	t.Skipf("needs %s, which make tools installs", name)
}
