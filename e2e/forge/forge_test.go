// Package forge holds every forge to one contract: real Gitea, the local forge, and the fakes of GitHub and GitLab.
package forge

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/snugbot/snug/e2e/internal/fakeforge"
	"github.com/snugbot/snug/e2e/internal/fakegithub"
	"github.com/snugbot/snug/e2e/internal/fakegitlab"
	"github.com/snugbot/snug/e2e/internal/lab"
	"github.com/snugbot/snug/gitops"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	file   = "apps/api.yaml"
	branch = "snug/shop/api"
)

var files = map[string]string{file: "cpu: 2\n", "README.md": "A fleet.\n"}

// A person does what people do on a forge's pages.
type person interface {
	OpenPull(t testing.TB, branch, body string) int
	OpenIssue(t testing.TB, body string) int
	Merge(t testing.TB, number int)
	Close(t testing.TB, number int)
	Comment(t testing.TB, number int, body string)
	Review(t testing.TB, number int, approve bool)
	RequireCheck(t testing.TB)
}

// A site is a new repository on one of the forges.
type site struct {
	lab.Repository
	options gitops.Options
	account string
	person  person           // nil for the local forge
	fake    *fakeforge.Forge // nil for a real one
}

func remote(r lab.Repository, kind gitops.Forge, p person, fake *fakeforge.Forge) *site {
	options := gitops.Options{Repo: r.URL, Forge: kind, Credentials: gitops.Credentials{Token: r.Token}}
	return &site{Repository: r, options: options, account: lab.Bot, person: p, fake: fake}
}

func onGitHub(g *fakegithub.GitHub) *site { return remote(g.Repository, gitops.GitHub, g, &g.Forge) }

func onGitea(r *lab.GiteaRepository) *site { return remote(r.Repository, gitops.Gitea, r, nil) }

func inFolder(dir string) *site {
	return &site{Repository: lab.Repository{Home: dir}, options: gitops.Options{Repo: dir, Forge: gitops.Local}, account: "snug"}
}

var forges = map[string]func(*testing.T) *site{
	"gitea":  func(t *testing.T) *site { return onGitea(lab.Gitea(t).Repository(t, files)) },
	"github": func(t *testing.T) *site { return onGitHub(fakegithub.Start(t, files)) },
	"gitlab": func(t *testing.T) *site {
		g := fakegitlab.Start(t, files)
		return remote(g.Repository, gitops.GitLab, g, &g.Forge)
	},
	"local": func(t *testing.T) *site { return inFolder(lab.Bare(t, files)) },
}

func everywhere(t *testing.T, test func(*testing.T, *site)) {
	on(t, test, "gitea", "github", "gitlab", "local")
}

func onServers(t *testing.T, test func(*testing.T, *site)) { on(t, test, "gitea", "github", "gitlab") }

func on(t *testing.T, test func(*testing.T, *site), names ...string) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, forges[name](t))
		})
	}
}

// open begins a run.
func (s *site) open(t *testing.T) *gitops.Repository {
	t.Helper()
	r := must(gitops.Open(t.Context(), s.options))(t)
	t.Cleanup(func() { ok(t, r.Close()) })
	return r
}

func sizing(t *testing.T, r *gitops.Repository, branch, cpu string) gitops.Commit {
	t.Helper()
	return gitops.Commit{
		Branch: branch, Message: "Right-size shop/api", Trailers: map[string]string{"Snug-Amounts": "cpu=" + cpu}, Time: time.Now(),
		Files: []gitops.File{{Path: file, Before: must(fs.ReadFile(r.Base().FS, file))(t), After: []byte("cpu: " + cpu + "\n")}},
	}
}

func push(t *testing.T, r *gitops.Repository, branch, cpu string) gitops.Branch {
	t.Helper()
	return must(r.Push(t.Context(), sizing(t, r, branch, cpu)))(t)
}

func propose(t *testing.T, r *gitops.Repository, branch string) gitops.Pull {
	t.Helper()
	commit := sizing(t, r, branch, "300m")
	commit.Message += " on " + branch
	must(r.Push(t.Context(), commit))(t)
	return must(r.OpenPull(t.Context(), branch, "Right-size", "Why."))(t)
}

func only(t *testing.T, r *gitops.Repository) gitops.Pull {
	t.Helper()
	pulls := must(r.Pulls(t.Context()))(t)
	if len(pulls) != 1 {
		t.Fatalf("open pull requests: %+v, want one", pulls)
	}
	return pulls[0]
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	times := cmpopts.IgnoreFields(gitops.Pull{}, "Created", "Updated", "Closed", "Merged")
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), times, cmpopts.EquateErrors()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func failure[T any](_ T, err error) error { return err }

func says(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("error = %v, want one that says %q", err, phrase)
		}
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(90 * time.Second); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func writesNothing(t *testing.T, s *site, run func()) {
	t.Helper()
	if s.Front == nil {
		run()
		return
	}
	_, writes := s.Calls(run)
	equal(t, "writes", writes, nil)
}
