package forge

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"net/http"
	"path"
	"regexp"
	"slices"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

var (
	gitlabDraft  = regexp.MustCompile(`(?i)^(Draft:|\[Draft\]|\(Draft\))\s*`)
	gitlabStates = map[string]State{"opened": Open, "locked": Open, "closed": Closed, "merged": Merged}
)

// GitLab is a project on gitlab.com or a self-managed GitLab.
type GitLab struct {
	project string
	client  *gitlab.Client
}

// NewGitLab returns a project on GitLab, given by its path with every group.
func NewGitLab(site Site, project string, token Token, log *slog.Logger) (*GitLab, error) {
	site = site.withoutAPI("/api/v4")
	site.Owner = path.Dir(project)
	// The HTTP client signs in and waits. The SDK would repeat writes that may have taken effect.
	client, err := gitlab.NewAuthSourceClient(gitlab.Unauthenticated{}, gitlab.WithURLWarningLogger(log),
		gitlab.WithBaseURL(site.URL.String()), gitlab.WithHTTPClient(newClient(site, token, log)), gitlab.WithoutRetries())
	return &GitLab{project: project, client: client}, err
}

// Account implements Forge.
func (g *GitLab) Account(ctx context.Context) (string, error) {
	user, _, err := g.client.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return user.Username, nil
}

// BodyLimit implements Forge.
func (*GitLab) BodyLimit() int { return roomyBody }

// OpenPulls implements Forge. One that is being merged is locked.
func (g *GitLab) OpenPulls(ctx context.Context) ([]Pull, error) {
	open, err := g.list(ctx, gitlab.ListProjectMergeRequestsOptions{State: new("opened"), Sort: new("asc")}, time.Time{})
	if err != nil {
		return nil, err
	}
	locked, err := g.list(ctx, gitlab.ListProjectMergeRequestsOptions{State: new("locked")}, time.Time{})
	return append(open, locked...), err
}

// ClosedPulls implements Forge.
func (g *GitLab) ClosedPulls(ctx context.Context, since time.Time) ([]Pull, error) {
	pulls, err := g.list(ctx, gitlab.ListProjectMergeRequestsOptions{State: new("all"), OrderBy: new("updated_at"), Sort: new("desc")}, since)
	return slices.DeleteFunc(pulls, func(p Pull) bool { return p.State == Open }), err
}

func (g *GitLab) list(ctx context.Context, options gitlab.ListProjectMergeRequestsOptions, since time.Time) ([]Pull, error) {
	return pullsSince(since, gitlabPages(gitlabPull, func(page gitlab.ListOptions) ([]*gitlab.BasicMergeRequest, *gitlab.Response, error) {
		options.ListOptions = page
		return g.client.MergeRequests.ListProjectMergeRequests(g.project, &options, gitlab.WithContext(ctx))
	}))
}

// Create implements Forge.
func (g *GitLab) Create(ctx context.Context, p Pull) (Pull, error) {
	if p.Draft {
		p.Title = "Draft: " + p.Title
	}
	made, _, err := g.client.MergeRequests.CreateMergeRequest(g.project, &gitlab.CreateMergeRequestOptions{
		SourceBranch: &p.Branch, TargetBranch: &p.Base, Title: &p.Title, Description: &p.Body,
	}, gitlab.WithContext(ctx))
	switch {
	case status(err) == http.StatusConflict && says(err, "already exists"):
		return Pull{}, ErrAlreadyOpen
	case err != nil:
		return Pull{}, err
	}
	return gitlabPull(&made.BasicMergeRequest), nil
}

// Update implements Forge.
func (g *GitLab) Update(ctx context.Context, number int, title, body string) (Pull, error) {
	now, err := g.get(ctx, number)
	if err != nil {
		return Pull{}, err
	}
	return g.edit(ctx, number, gitlab.UpdateMergeRequestOptions{Title: new(gitlabDraft.FindString(now.Title) + title), Description: &body})
}

// Close implements Forge.
func (g *GitLab) Close(ctx context.Context, number int) (Pull, error) {
	return g.edit(ctx, number, gitlab.UpdateMergeRequestOptions{StateEvent: new("close")})
}

func (g *GitLab) get(ctx context.Context, number int) (*gitlab.MergeRequest, error) {
	found, _, err := g.client.MergeRequests.GetMergeRequest(g.project, int64(number), nil, gitlab.WithContext(ctx))
	return found, err
}

func (g *GitLab) edit(ctx context.Context, number int, change gitlab.UpdateMergeRequestOptions) (Pull, error) {
	edited, _, err := g.client.MergeRequests.UpdateMergeRequest(g.project, int64(number), &change, gitlab.WithContext(ctx))
	if err != nil {
		return Pull{}, err
	}
	return gitlabPull(&edited.BasicMergeRequest), nil
}

// Issues implements Forge.
func (g *GitLab) Issues(ctx context.Context, author string, state State) iter.Seq2[Issue, error] {
	options := gitlab.ListProjectIssuesOptions{AuthorUsername: &author, State: new("closed")}
	if state == Open {
		options.State = new("opened")
	}
	return gitlabPages(gitlabIssue, func(page gitlab.ListOptions) ([]*gitlab.Issue, *gitlab.Response, error) {
		options.ListOptions = page
		return g.client.Issues.ListProjectIssues(g.project, &options, gitlab.WithContext(ctx))
	})
}

// CreateIssue implements Forge.
func (g *GitLab) CreateIssue(ctx context.Context, title, body string) (Issue, error) {
	made, _, err := g.client.Issues.CreateIssue(g.project, &gitlab.CreateIssueOptions{Title: &title, Description: &body}, gitlab.WithContext(ctx))
	return gitlabIssue(made), err
}

// UpdateIssue implements Forge.
func (g *GitLab) UpdateIssue(ctx context.Context, number int, title, body string) (Issue, error) {
	edited, _, err := g.client.Issues.UpdateIssue(g.project, int64(number), &gitlab.UpdateIssueOptions{Title: &title, Description: &body}, gitlab.WithContext(ctx))
	return gitlabIssue(edited), err
}

func gitlabPages[From, To any](convert func(From) To, read func(gitlab.ListOptions) ([]From, *gitlab.Response, error)) iter.Seq2[To, error] {
	return pages(convert, func(page int) ([]From, int, error) {
		items, reply, err := read(gitlab.ListOptions{Page: int64(page), PerPage: maxPage})
		if err != nil {
			return nil, 0, err
		}
		return items, int(reply.NextPage), nil
	})
}

func gitlabName(user *gitlab.BasicUser) string {
	if user == nil {
		return ""
	}
	return user.Username
}

func gitlabIssue(i *gitlab.Issue) Issue {
	if i == nil || i.Author == nil {
		return Issue{}
	}
	return Issue{Number: int(i.IID), URL: i.WebURL, Title: i.Title, Body: i.Description, State: gitlabStates[i.State], Author: i.Author.Username}
}

func gitlabPull(m *gitlab.BasicMergeRequest) Pull {
	pull := Pull{
		Number:  int(m.IID),
		URL:     m.WebURL,
		Branch:  ownBranch(m.SourceBranch, m.SourceProjectID, m.TargetProjectID),
		Base:    m.TargetBranch,
		Commit:  m.SHA,
		Title:   gitlabDraft.ReplaceAllString(m.Title, ""),
		Body:    m.Description,
		State:   gitlabStates[m.State],
		Draft:   m.Draft,
		Author:  gitlabName(m.Author),
		Routing: Routing{Labels: names(m.Labels, same), Reviewers: names(m.Reviewers, gitlabName), Assignees: names(m.Assignees, gitlabName)},
		Created: moment(m.CreatedAt),
		Updated: moment(m.UpdatedAt),
	}
	switch pull.State { // GitLab sets only one of the two times, and an import can lack both
	case Merged:
		pull.Merged = cmp.Or(moment(m.MergedAt), pull.Updated)
		pull.Closed = pull.Merged
	case Closed:
		pull.Closed = cmp.Or(moment(m.ClosedAt), pull.Updated)
	}
	return pull
}
