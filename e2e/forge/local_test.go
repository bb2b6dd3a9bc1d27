package forge

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/snugbot/snug/e2e/internal/lab"
	"github.com/snugbot/snug/gitops"
)

func states(t *testing.T, r *gitops.Repository) (found []gitops.PullState) {
	t.Helper()
	for _, p := range append(must(r.ClosedPulls(t.Context(), time.Time{}))(t), must(r.Pulls(t.Context()))(t)...) {
		found = append(found, p.State)
	}
	return found
}

func TestTheLocalForgeLeavesTheWorkTreeAlone(t *testing.T) {
	t.Parallel()
	dir := lab.Checkout(t, files)
	ok(t, os.WriteFile(filepath.Join(dir, file), []byte("cpu: 3\n"), 0o666))
	s := inFolder(filepath.Join(dir, "apps"))
	propose(t, s.open(t), branch)
	lab.Git(t, dir, "gc")
	push(t, s.open(t), branch, "600m")
	equal(t, "status", lab.Git(t, dir, "status", "--short", "--branch"), "## main\n M "+file+"\n")

	lab.Git(t, dir, "worktree", "add", filepath.Join(t.TempDir(), "review"), branch)
	r := s.open(t)
	says(t, failure(r.Push(t.Context(), sizing(t, r, branch, "1"))), "checked out")
	says(t, r.DeleteBranch(t.Context(), branch), "checked out")

	ok(t, os.WriteFile(filepath.Join(dir, ".git/refs/heads/busy.lock"), nil, 0o666)) // as while git makes a branch
	push(t, s.open(t), "snug/packed", "1")
	ok(t, os.Remove(filepath.Join(dir, ".git/refs/heads/busy.lock")))
	lab.Git(t, dir, "gc")
	ok(t, s.open(t).DeleteBranch(t.Context(), "snug/packed"))
	equal(t, "branches", lab.Git(t, dir, "branch", "--format=%(refname:short)"), "main\n"+branch+"\n")
	lab.Git(t, dir, "fsck", "--strict")
}

func TestTheLocalForgeSeesEveryKindOfMerge(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][][]string{
		"merge":       {{"merge", "--no-edit", branch}},
		"squash":      {{"merge", "--squash", branch}, {"commit", "--no-edit"}},
		"cherry-pick": {{"cherry-pick", branch}},
	} {
		dir := lab.Checkout(t, files)
		s := inFolder(dir)
		propose(t, s.open(t), branch)
		lab.Git(t, dir, "commit", "--allow-empty", "--message=Move on")
		equal(t, "before the "+name, states(t, s.open(t)), []gitops.PullState{gitops.PullOpen})
		for _, command := range append(commands, []string{"branch", "-D", branch}) {
			lab.Git(t, dir, command...)
		}
		equal(t, "after the "+name, states(t, s.open(t)), []gitops.PullState{gitops.PullMerged})
	}
}

func TestANewBranchRevivesNoLocalPullRequest(t *testing.T) {
	on(t, func(t *testing.T, s *site) {
		propose(t, s.open(t), branch)
		s.DeleteBranch(t, branch)
		propose(t, s.open(t), branch)
		equal(t, "states", states(t, s.open(t)), []gitops.PullState{gitops.PullClosed, gitops.PullOpen})
	}, "local")
}

func TestALocalFileOfVersionOneOpens(t *testing.T) {
	on(t, func(t *testing.T, s *site) {
		text := must(os.ReadFile("testdata/pull-v1.md"))(t)
		name := filepath.Join(must(filepath.EvalSymlinks(s.Home))(t), "snug", "pulls", "1.md")
		ok(t, os.MkdirAll(filepath.Dir(name), 0o777))
		for _, saved := range [][]byte{text, append([]byte("\uFEFF"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)} {
			ok(t, os.WriteFile(name, saved, 0o666))
			pulls := must(s.open(t).ClosedPulls(t.Context(), time.Time{}))(t)
			equal(t, "pull requests", pulls, []gitops.Pull{{
				Number: 1, URL: name, Branch: branch, Base: "main", Commit: "1111111111111111111111111111111111111111", Title: "Right-size shop/api",
				Body: "Why.\n\nAnd how.", State: gitops.PullMerged, Author: "snug", Ours: true, Routing: gitops.Routing{Labels: []string{"cost"}},
			}})
			equal(t, "merged", pulls[0].Merged, time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC))
		}
		for _, broken := range [][]byte{nil, text[10:], bytes.Replace(text, []byte(`"version":1`), []byte(`"version":2`), 1)} {
			ok(t, os.WriteFile(name, broken, 0o666))
			says(t, failure(gitops.Open(t.Context(), s.options)), name+":1")
		}
	}, "local")
}

func TestTheFilesOfABranch(t *testing.T) {
	t.Parallel()
	dir := lab.Checkout(t, map[string]string{file: "cpu: 2\n", "apps.yaml": "", "apps-old/run.sh": "true\n"})
	ok(t, os.Chmod(filepath.Join(dir, "apps-old/run.sh"), 0o755))
	ok(t, os.Symlink(file, filepath.Join(dir, "link")))
	lab.Git(t, dir, "add", ".")
	lab.Git(t, dir, "commit", "--message=Link")
	r := inFolder(dir).open(t)
	ok(t, fstest.TestFS(r.Base().FS, file, "apps.yaml", "link"))

	commit := sizing(t, r, branch, "300m")
	commit.Files[0].Path = "link"
	commit.Files = append(commit.Files,
		gitops.File{Path: "apps-old/run.sh", Before: []byte("true\n"), After: []byte("false\n")}, gitops.File{Path: "apps/new/size.yaml", After: []byte("a: b\n")})
	must(r.Push(t.Context(), commit))(t)
	equal(t, "changes", lab.Git(t, dir, "diff", "--name-status", "main", branch), "M\tapps-old/run.sh\nM\t"+file+"\nA\tapps/new/size.yaml\n")
	equal(t, "new modes", lab.Git(t, dir, "diff", "--summary", "main", branch), " create mode 100644 apps/new/size.yaml\n")
	lab.Git(t, dir, "fsck", "--strict")
}
