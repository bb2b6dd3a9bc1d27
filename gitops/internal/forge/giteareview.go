package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// Label implements Forge.
func (g *Gitea) Label(ctx context.Context, number int, name string) error {
	label, err := g.label(ctx, name)
	if err == nil {
		_, _, err = g.client(ctx).AddIssueLabels(g.site.Owner, g.site.Name, int64(number), gitea.IssueLabelsOption{Labels: []int64{label.ID}})
	}
	return err
}

// label finds one of the repository or its organisation, or makes it, as the other forges do.
func (g *Gitea) label(ctx context.Context, name string) (*gitea.Label, error) {
	client := g.client(ctx)
	own, err := all(giteaPages(same, func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return client.ListRepoLabels(g.site.Owner, g.site.Name, gitea.ListLabelsOptions{ListOptions: page})
	}))
	if err != nil {
		return nil, err
	}
	shared, err := all(giteaPages(same, func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return client.ListOrgLabels(g.site.Owner, gitea.ListOrgLabelsOptions{ListOptions: page})
	}))
	if err != nil && status(err) != http.StatusNotFound && status(err) != http.StatusForbidden { // a person's, or not the token's to read
		return nil, err
	}
	for _, label := range slices.Concat(own, shared) {
		if strings.EqualFold(label.Name, name) {
			return label, nil
		}
	}
	made, _, err := client.CreateLabel(g.site.Owner, g.site.Name, gitea.CreateLabelOption{Name: name, Color: "#ededed"})
	return made, err
}

// Assign implements Forge.
func (g *Gitea) Assign(ctx context.Context, number int, name string) error {
	now, _, err := g.client(ctx).GetPullRequest(g.site.Owner, g.site.Name, int64(number))
	if err != nil {
		return err
	}
	edited, err := g.edit(ctx, number, gitea.EditPullRequestOption{Assignees: append(names(now.Assignees, giteaName), name)})
	if err == nil && !Has(edited.Assignees, name) {
		return errNotTaken
	}
	return err
}

// AskReview implements Forge.
func (g *Gitea) AskReview(ctx context.Context, number int, name string) error {
	who := gitea.PullReviewRequestOptions{Reviewers: []string{name}}
	if _, team, ok := strings.Cut(name, "/"); ok {
		who = gitea.PullReviewRequestOptions{TeamReviewers: []string{team}}
	}
	_, err := g.client(ctx).CreateReviewRequests(g.site.Owner, g.site.Name, int64(number), who)
	if status(err) == http.StatusNotFound {
		return errNotTaken
	}
	return err
}

// Reviews implements Forge.
func (g *Gitea) Reviews(ctx context.Context, number int) (map[string]bool, error) {
	reviews, err := all(giteaPages(same, func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return g.client(ctx).ListPullReviews(g.site.Owner, g.site.Name, int64(number), gitea.ListPullReviewsOptions{ListOptions: page})
	}))
	slices.SortFunc(reviews, func(a, b *gitea.PullReview) int { return cmp.Compare(a.ID, b.ID) })
	approves := map[string]bool{}
	for _, review := range reviews {
		who := giteaName(review.Reviewer)
		if team := review.ReviewerTeam; team != nil { // a request, which the list of pull requests leaves out
			who = g.site.Owner + "/" + team.Name
		}
		approves[who] = review.State == gitea.ReviewStateApproved && !review.Dismissed || approves[who] && review.State != gitea.ReviewStateRequestChanges
	}
	return approves, err
}

// Comments implements Forge. Gitea gives them all at once.
func (g *Gitea) Comments(ctx context.Context, number int) ([]Comment, error) {
	found, _, err := g.client(ctx).ListIssueComments(g.site.Owner, g.site.Name, int64(number), gitea.ListIssueCommentOptions{})
	comments := make([]Comment, len(found))
	for i, c := range found {
		comments[i] = Comment{Author: giteaName(c.Poster), Body: c.Body}
	}
	return comments, err
}

// Comment implements Forge.
func (g *Gitea) Comment(ctx context.Context, number int, body string) error {
	_, _, err := g.client(ctx).CreateIssueComment(g.site.Owner, g.site.Name, int64(number), gitea.CreateIssueCommentOption{Body: body})
	return err
}

// SetAutoMerge implements Forge.
func (g *Gitea) SetAutoMerge(ctx context.Context, p Pull, on bool) error {
	scheduled, err := g.isScheduled(ctx, p.Number)
	if err != nil || scheduled == on {
		return err
	}
	client := g.client(ctx)
	if !on {
		_, err := client.CancelScheduledAutoMerge(g.site.Owner, g.site.Name, int64(p.Number))
		return err
	}
	now, _, err := client.GetPullRequest(g.site.Owner, g.site.Name, int64(p.Number))
	if err != nil {
		return err
	}
	if g.pull(now).Commit != p.Commit { // Gitea checks the head only for a merge that doesn't wait
		return errHeadMoved
	}
	repo, _, err := client.GetRepo(g.site.Owner, g.site.Name)
	if err != nil {
		return err
	}
	_, _, err = client.MergePullRequest(g.site.Owner, g.site.Name, int64(p.Number),
		gitea.MergePullRequestOption{Style: repo.DefaultMergeStyle, HeadCommitId: p.Commit, MergeWhenChecksSucceed: true})
	return err
}

// isScheduled reads the timeline, the only place that shows an auto-merge. The SDK can't decode one that has a label.
func (g *Gitea) isScheduled(ctx context.Context, number int) (bool, error) {
	type event struct{ Type string }
	address := g.site.URL.JoinPath("api/v1/repos", g.site.Owner, g.site.Name, "issues", strconv.Itoa(number), "timeline")
	events, err := all(pages(same, func(page int) (events []event, next int, err error) {
		err = call(ctx, g.http, http.MethodGet, fmt.Sprintf("%s?page=%d&limit=%d", address, page, giteaPage), nil, &events)
		if len(events) > 0 { // it comes with no link, and counts only the page
			next = page + 1
		}
		return events, next, err
	}))
	scheduled := false
	for _, event := range events {
		scheduled = event.Type == "pull_scheduled_merge" || scheduled && event.Type != "pull_cancel_scheduled_merge"
	}
	return scheduled, err
}
