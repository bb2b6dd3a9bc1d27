package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The accounts on every forge.
const (
	Bot    = "sizer"  // whose token snug gets
	Person = "person" // who does all that a test does
)

// Git runs the git program in a folder as the Person, with none of this machine's settings, and returns its output.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	out, err := TryGit(t, dir, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// TryGit is Git for a command that may fail.
func TryGit(t testing.TB, dir string, args ...string) (string, error) {
	t.Helper()
	identity := []string{"-c", "user.name=" + Person, "-c", "user.email=" + Person + "@example.com"}
	cmd := exec.CommandContext(t.Context(), Program(t, "git"), append(identity, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w\n%s", strings.Join(args, " "), err, &complaint)
	}
	return string(out), nil
}

// Checkout returns a new work tree on the branch main, whose one commit holds the files.
func Checkout(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	Git(t, dir, "init", "--initial-branch=main")
	commit(t, dir, files)
	return dir
}

func commit(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	Git(t, dir, "add", "--all")
	Git(t, dir, "commit", "--allow-empty", "--message=Change by hand")
}

// A Repository is one on any forge, as the Person sees it through Git. Its default branch is main.
type Repository struct {
	URL   string // for snug, without credentials
	Token string // the Bot's
	Home  string // for the Person: a bare repository's folder, or a URL with credentials
	*Front
}

// Bare returns the folder of a new bare repository whose main holds the files.
func Bare(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	Git(t, dir, "clone", "--bare", Checkout(t, files), ".")
	Git(t, dir, "remote", "remove", "origin")
	return dir
}

// Clone returns a new work tree on a branch. One that doesn't exist starts from main.
func (r Repository) Clone(t testing.TB, branch string) string {
	t.Helper()
	dir := t.TempDir()
	Git(t, dir, "clone", r.Home, ".")
	if _, err := TryGit(t, dir, "switch", branch); err != nil {
		Git(t, dir, "switch", "--create", branch)
	}
	return dir
}

// Commit pushes a commit that writes the files on top of a branch, and returns its hash.
func (r Repository) Commit(t testing.TB, branch string, files map[string]string) string {
	t.Helper()
	dir := r.Clone(t, branch)
	commit(t, dir, files)
	Git(t, dir, "push", "origin", "HEAD")
	return strings.TrimSpace(Git(t, dir, "rev-parse", "HEAD"))
}

// DeleteBranch deletes a branch.
func (r Repository) DeleteBranch(t testing.TB, branch string) {
	t.Helper()
	Git(t, r.Clone(t, "main"), "push", "origin", ":"+branch)
}

// Tip returns the hash that a branch is at, or nothing.
func (r Repository) Tip(t testing.TB, branch string) string {
	t.Helper()
	hash, _, _ := strings.Cut(Git(t, os.TempDir(), "ls-remote", r.Home, "refs/heads/"+branch), "\t")
	return hash
}

// Read returns a file of a branch.
func (r Repository) Read(t testing.TB, branch, file string) string {
	t.Helper()
	return Git(t, r.Clone(t, "main"), "show", "origin/"+branch+":"+file)
}
