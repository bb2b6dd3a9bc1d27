package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v60/github"
)

// Label implements Forge. GitHub makes a label that it doesn't have. go-github would send a bare list, which GitHub's
// description no longer allows.
func (g *GitHub) Label(ctx context.Context, number int, name string) error {
	return g.rest(ctx, http.MethodPost, fmt.Sprintf("/issues/%d/labels", number), map[string][]string{"labels": {name}}, nil)
}

// rest makes a request about the repository without go-github's types.
func (g *GitHub) rest(ctx context.Context, method, path string, in, out any) error {
	request, err := g.client.NewRequest(method, "repos/"+g.site.Owner+"/"+g.site.Name+path, in)
	if err == nil {
		_, err = g.client.Do(ctx, request, out)
	}
	return err
}

// Assign implements Forge.
func (g *GitHub) Assign(ctx context.Context, number int, name string) error {
	issue, _, err := g.client.Issues.AddAssignees(ctx, g.site.Owner, g.site.Name, number, []string{name})
	if err == nil && !Has(names(issue.Assignees, (*github.User).GetLogin), name) {
		return errNotTaken
	}
	return err
}

// AskReview implements Forge.
func (g *GitHub) AskReview(ctx context.Context, number int, name string) error {
	who := github.ReviewersRequest{Reviewers: []string{name}}
	if _, team, ok := strings.Cut(name, "/"); ok {
		who = github.ReviewersRequest{TeamReviewers: []string{team}}
	}
	_, _, err := g.client.PullRequests.RequestReviewers(ctx, g.site.Owner, g.site.Name, number, who)
	return err
}

// Reviews implements Forge.
func (g *GitHub) Reviews(ctx context.Context, number int) (map[string]bool, error) {
	reviews, err := all(pages(same, func(page int) ([]*github.PullRequestReview, int, error) {
		return githubPage(g.client.PullRequests.ListReviews(ctx, g.site.Owner, g.site.Name, number, &github.ListOptions{Page: page, PerPage: maxPage}))
	}))
	approves := map[string]bool{}
	for _, review := range reviews {
		who, state := review.GetUser().GetLogin(), review.GetState()
		approves[who] = state == "APPROVED" || approves[who] && (state == "COMMENTED" || state == "PENDING")
	}
	return approves, err
}

// Comments implements Forge.
func (g *GitHub) Comments(ctx context.Context, number int) ([]Comment, error) {
	convert := func(c *github.IssueComment) Comment {
		return Comment{Author: c.GetUser().GetLogin(), Body: c.GetBody()}
	}
	return all(pages(convert, func(page int) ([]*github.IssueComment, int, error) {
		options := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: page, PerPage: maxPage}}
		return githubPage(g.client.Issues.ListComments(ctx, g.site.Owner, g.site.Name, number, options))
	}))
}

// Comment implements Forge.
func (g *GitHub) Comment(ctx context.Context, number int, body string) error {
	_, _, err := g.client.Issues.CreateComment(ctx, g.site.Owner, g.site.Name, number, &github.IssueComment{Body: &body})
	return err
}

const (
	enableAutoMerge = `mutation($id: ID!, $head: GitObjectID!, $method: PullRequestMergeMethod!) {
		enablePullRequestAutoMerge(input: {pullRequestId: $id, expectedHeadOid: $head, mergeMethod: $method}) { clientMutationId } }`
	disableAutoMerge = `mutation($id: ID!) { disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId } }`
)

// SetAutoMerge implements Forge.
func (g *GitHub) SetAutoMerge(ctx context.Context, p Pull, on bool) error {
	now, _, err := g.client.PullRequests.Get(ctx, g.site.Owner, g.site.Name, p.Number)
	if err != nil || on == (now.AutoMerge != nil) {
		return err
	}
	if !on {
		_, err := g.graphQL(ctx, disableAutoMerge, map[string]string{"id": now.GetNodeID()})
		return err
	}
	if now.GetHead().GetSHA() != p.Commit {
		return errHeadMoved
	}
	if now.Mergeable == nil {
		return errUnchecked
	}
	method, err := g.mergeMethod(ctx)
	if err != nil {
		return err
	}
	_, err = g.graphQL(ctx, enableAutoMerge, map[string]string{"id": now.GetNodeID(), "head": p.Commit, "method": strings.ToUpper(method)})
	// GitHub has no auto-merge for what may be merged now. The other forges would merge that.
	unprotected, state := says(err, "Protected branch rules not configured"), now.GetMergeableState()
	switch {
	case says(err, "clean status") || unprotected && (state == "clean" || state == "has_hooks"):
		_, _, err = g.client.PullRequests.Merge(ctx, g.site.Owner, g.site.Name, p.Number, "", &github.PullRequestOptions{SHA: p.Commit, MergeMethod: method})
	case says(err, "unstable status") || unprotected && state == "unstable":
		return errors.New("a check that " + p.Base + " doesn't require is running or has failed, and GitHub waits for no such check: a later run tries again")
	}
	return err
}

// mergeMethod doesn't use go-github's Repository, which fails on a custom property that holds a list.
func (g *GitHub) mergeMethod(ctx context.Context) (string, error) {
	var allows struct {
		Squash bool `json:"allow_squash_merge"`
		Rebase bool `json:"allow_rebase_merge"`
	}
	err := g.rest(ctx, http.MethodGet, "", nil, &allows)
	switch {
	case allows.Squash:
		return "squash", err
	case allows.Rebase:
		return "rebase", err
	}
	return "merge", err
}

// graphData is all that snug reads from GraphQL.
type graphData struct{ Viewer struct{ Login string } }

func (g *GitHub) graphQL(ctx context.Context, query string, variables map[string]string) (graphData, error) {
	in, err := json.Marshal(struct {
		Query     string            `json:"query"`
		Variables map[string]string `json:"variables,omitempty"`
	}{query, variables})
	if err != nil {
		return graphData{}, err
	}
	var out struct {
		Data   graphData
		Errors []struct{ Message string }
	}
	address := g.site.withoutAPI("/v3").URL.JoinPath("graphql")
	if err := call(ctx, g.client.Client(), http.MethodPost, address.String(), in, &out); err != nil {
		return graphData{}, err
	}
	if len(out.Errors) > 0 { // they come with status 200
		return graphData{}, &refusal{site: g.site, status: http.StatusUnprocessableEntity, message: out.Errors[0].Message}
	}
	return out.Data, nil
}
