package lab

import (
	"crypto/rand"
	"fmt"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
)

// A GiteaRepository is a private repository that the Bot may write to. Its methods act as the Person.
type GiteaRepository struct {
	Repository
	Name   string
	SSHURL string

	api *gitea.Client
}

// Repository makes one whose main holds the files.
func (g *GiteaServer) Repository(t testing.TB, files map[string]string) *GiteaRepository {
	t.Helper()
	r := &GiteaRepository{Name: strings.ToLower(rand.Text()), api: g.Client(t)}
	_, _, err := r.api.CreateOrgRepo(GiteaOwner, gitea.CreateRepoOption{Name: r.Name, Private: true, DefaultBranch: "main"})
	check(t, err)
	_, err = r.api.AddCollaborator(GiteaOwner, r.Name, Bot, gitea.AddCollaboratorOption{Permission: new(gitea.AccessModeWrite)})
	check(t, err)

	server, err := url.Parse(g.URL)
	check(t, err)
	path := "/" + GiteaOwner + "/" + r.Name + ".git"
	r.Front = NewFront(t, httputil.NewSingleHostReverseProxy(server))
	r.URL, r.SSHURL, r.Token = r.Address+path, "ssh://git@"+g.ssh+path, g.botToken
	r.Home = fmt.Sprintf("http://%s:%s@%s%s", Person, g.PersonToken, server.Host, path)
	Git(t, Checkout(t, files), "push", r.Home, "main")
	await(t, "see the first push", func() bool {
		repo, _, err := r.api.GetRepo(GiteaOwner, r.Name)
		return err == nil && !repo.Empty
	})
	return r
}

// OpenPull proposes to merge a branch into main, and returns the number.
func (r *GiteaRepository) OpenPull(t testing.TB, branch, body string) int {
	t.Helper()
	pull, _, err := r.api.CreatePullRequest(GiteaOwner, r.Name, gitea.CreatePullRequestOption{Head: branch, Base: "main", Title: "By hand", Body: body})
	check(t, err)
	return int(pull.Index)
}

// OpenIssue opens an issue, and returns its number.
func (r *GiteaRepository) OpenIssue(t testing.TB, body string) int {
	t.Helper()
	issue, _, err := r.api.CreateIssue(GiteaOwner, r.Name, gitea.CreateIssueOption{Title: "By hand", Body: body})
	check(t, err)
	return int(issue.Index)
}

// Merge squashes a pull request into its base, whatever checks are required, and leaves its branch.
func (r *GiteaRepository) Merge(t testing.TB, number int) {
	t.Helper()
	await(t, "merge", func() bool { // it refuses until it has looked for conflicts
		merged, _, err := r.api.MergePullRequest(GiteaOwner, r.Name, int64(number), gitea.MergePullRequestOption{Style: gitea.MergeStyleSquash, ForceMerge: true})
		check(t, err)
		return merged
	})
}

// Close closes a pull request or an issue.
func (r *GiteaRepository) Close(t testing.TB, number int) {
	t.Helper()
	_, _, err := r.api.EditIssue(GiteaOwner, r.Name, int64(number), gitea.EditIssueOption{State: new(gitea.StateClosed)})
	check(t, err)
}

// Comment adds a comment.
func (r *GiteaRepository) Comment(t testing.TB, number int, body string) {
	t.Helper()
	_, _, err := r.api.CreateIssueComment(GiteaOwner, r.Name, int64(number), gitea.CreateIssueCommentOption{Body: body})
	check(t, err)
}

// Review approves a pull request, or asks for changes.
func (r *GiteaRepository) Review(t testing.TB, number int, approve bool) {
	t.Helper()
	review := gitea.CreatePullReviewOptions{State: gitea.ReviewStateRequestChanges, Body: "Looked at it."}
	if approve {
		review.State = gitea.ReviewStateApproved
	}
	_, _, err := r.api.CreatePullReview(GiteaOwner, r.Name, int64(number), review)
	check(t, err)
}

// RequireCheck makes merges into main wait for a check that never runs.
func (r *GiteaRepository) RequireCheck(t testing.TB) {
	t.Helper()
	_, _, err := r.api.CreateBranchProtection(GiteaOwner, r.Name, gitea.CreateBranchProtectionOption{
		RuleName: "main", EnablePush: true, EnableStatusCheck: true, StatusCheckContexts: []string{"tests"},
	})
	check(t, err)
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(startTimeout); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("Gitea did not %s within %s", what, startTimeout)
		}
	}
}
