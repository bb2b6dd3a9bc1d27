package forge

import (
	"context"
	"iter"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"code.gitea.io/sdk/gitea"
)

const (
	roomyBody = 1_000_000 // the limit for a forge that states none
	giteaPage = 50        // the longest, unless an administrator has changed it
)

var giteaDraft = regexp.MustCompile(`(?i)^(WIP:|\[WIP\])\s*`)

// Gitea is a repository on a Gitea or Forgejo server.
type Gitea struct {
	site Site
	http *http.Client
}

// NewGitea returns a repository on Gitea.
func NewGitea(site Site, token Token, log *slog.Logger) *Gitea {
	site = site.withoutAPI("/api/v1")
	return &Gitea{site: site, http: newClient(site, token, log)}
}

// client returns one for a single call, since the SDK keeps the context in it.
func (g *Gitea) client(ctx context.Context) *gitea.Client {
	// It fails only in asking for the server's version, which the last option turns off.
	client, _ := gitea.NewClient(g.site.URL.String(), gitea.SetHTTPClient(g.http), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
	return client
}

// Account implements Forge.
func (g *Gitea) Account(ctx context.Context) (string, error) {
	user, _, err := g.client(ctx).GetMyUserInfo()
	return giteaName(user), err
}

// BodyLimit implements Forge.
func (*Gitea) BodyLimit() int { return roomyBody }

// OpenPulls implements Forge.
func (g *Gitea) OpenPulls(ctx context.Context) ([]Pull, error) {
	return g.list(ctx, gitea.ListPullRequestsOptions{State: gitea.StateOpen, Sort: "oldest"}, time.Time{})
}

// ClosedPulls implements Forge.
func (g *Gitea) ClosedPulls(ctx context.Context, since time.Time) ([]Pull, error) {
	return g.list(ctx, gitea.ListPullRequestsOptions{State: gitea.StateClosed, Sort: "recentupdate"}, since)
}

func (g *Gitea) list(ctx context.Context, options gitea.ListPullRequestsOptions, since time.Time) ([]Pull, error) {
	return pullsSince(since, giteaPages(g.pull, func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		options.ListOptions = page
		return g.client(ctx).ListRepoPullRequests(g.site.Owner, g.site.Name, options)
	}))
}

// Create implements Forge. Gitea lets duplicates through if they arrive together.
func (g *Gitea) Create(ctx context.Context, p Pull) (Pull, error) {
	if p.Draft {
		p.Title = "WIP: " + p.Title
	}
	made, _, err := g.client(ctx).CreatePullRequest(g.site.Owner, g.site.Name,
		gitea.CreatePullRequestOption{Head: p.Branch, Base: p.Base, Title: p.Title, Body: p.Body})
	if status(err) == http.StatusConflict {
		return Pull{}, ErrAlreadyOpen
	}
	return g.pull(made), err
}

// Update implements Forge.
func (g *Gitea) Update(ctx context.Context, number int, title, body string) (Pull, error) {
	now, _, err := g.client(ctx).GetPullRequest(g.site.Owner, g.site.Name, int64(number))
	if err != nil {
		return Pull{}, err
	}
	return g.edit(ctx, number, gitea.EditPullRequestOption{Title: giteaDraft.FindString(now.Title) + title, Body: &body})
}

// Close implements Forge.
func (g *Gitea) Close(ctx context.Context, number int) (Pull, error) {
	return g.edit(ctx, number, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
}

func (g *Gitea) edit(ctx context.Context, number int, change gitea.EditPullRequestOption) (Pull, error) {
	edited, _, err := g.client(ctx).EditPullRequest(g.site.Owner, g.site.Name, int64(number), change)
	return g.pull(edited), err
}

// Issues implements Forge.
func (g *Gitea) Issues(ctx context.Context, author string, state State) iter.Seq2[Issue, error] {
	return giteaPages(giteaIssue, func(page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		return g.client(ctx).ListRepoIssues(g.site.Owner, g.site.Name,
			gitea.ListIssueOption{ListOptions: page, State: gitea.StateType(state), Type: gitea.IssueTypeIssue, CreatedBy: author})
	})
}

// CreateIssue implements Forge.
func (g *Gitea) CreateIssue(ctx context.Context, title, body string) (Issue, error) {
	made, _, err := g.client(ctx).CreateIssue(g.site.Owner, g.site.Name, gitea.CreateIssueOption{Title: title, Body: body})
	return giteaIssue(made), err
}

// UpdateIssue implements Forge.
func (g *Gitea) UpdateIssue(ctx context.Context, number int, title, body string) (Issue, error) {
	edited, _, err := g.client(ctx).EditIssue(g.site.Owner, g.site.Name, int64(number), gitea.EditIssueOption{Title: title, Body: &body})
	return giteaIssue(edited), err
}

func giteaPages[From, To any](convert func(From) To, read func(gitea.ListOptions) ([]From, *gitea.Response, error)) iter.Seq2[To, error] {
	return pages(convert, func(page int) ([]From, int, error) {
		items, reply, err := read(gitea.ListOptions{Page: page, PageSize: giteaPage})
		if err != nil {
			return nil, 0, err
		}
		// Labels and reviews come with a count and no link. A short last page costs one more request.
		if total, _ := strconv.Atoi(reply.Header.Get("X-Total-Count")); reply.Header.Get("Link") == "" && len(items) > 0 && page*len(items) < total {
			return items, page + 1, nil
		}
		return items, reply.NextPage, nil
	})
}

func giteaName(user *gitea.User) string {
	if user == nil {
		return ""
	}
	return user.UserName
}

func giteaIssue(i *gitea.Issue) Issue {
	if i == nil {
		return Issue{}
	}
	return Issue{Number: int(i.Index), URL: i.HTMLURL, Title: i.Title, Body: i.Body, State: State(i.State), Author: giteaName(i.Poster)}
}

func (g *Gitea) pull(p *gitea.PullRequest) Pull {
	if p == nil || p.Head == nil || p.Base == nil {
		return Pull{}
	}
	teams := names(p.RequestedReviewersTeams, func(t *gitea.Team) string { return g.site.Owner + "/" + t.Name })
	pull := Pull{
		Number: int(p.Index),
		URL:    p.HTMLURL,
		Branch: ownBranch(p.Head.Name, p.Head.RepoID, p.Base.RepoID), // Ref becomes refs/pull/N/head when the branch is deleted
		Base:   p.Base.Name,
		Commit: p.Head.Sha,
		Title:  giteaDraft.ReplaceAllString(p.Title, ""),
		Body:   p.Body,
		State:  State(p.State),
		Draft:  p.Draft || giteaDraft.MatchString(p.Title),
		Author: giteaName(p.Poster),
		Routing: Routing{
			Labels:    names(p.Labels, func(l *gitea.Label) string { return l.Name }),
			Reviewers: append(names(p.RequestedReviewers, giteaName), teams...),
			Assignees: names(p.Assignees, giteaName),
		},
		Created: moment(p.Created),
		Updated: moment(p.Updated),
		Closed:  moment(p.Closed),
		Merged:  moment(p.Merged),
	}
	if p.HasMerged {
		pull.State = Merged
	}
	return pull
}
