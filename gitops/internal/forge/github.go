package forge

import (
	"context"
	"iter"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"
)

// GitHub is a repository on github.com or GitHub Enterprise.
type GitHub struct {
	site   Site
	client *github.Client
	log    *slog.Logger
}

// NewGitHub returns a repository on GitHub.
func NewGitHub(site Site, token Token, log *slog.Logger) *GitHub {
	site.URL = githubAPI(*site.URL)
	client := github.NewClient(newClient(site, token, log))
	base := *site.URL
	base.Path += "/"
	client.BaseURL = &base
	return &GitHub{site: site, client: client, log: log}
}

// githubAPI returns the root of the API, from that or from the site's own address.
func githubAPI(site url.URL) *url.URL {
	switch host := site.Hostname(); {
	case strings.HasPrefix(host, "api.") || strings.HasSuffix(site.Path, "/api/v3"):
	case host == "github.com" || strings.HasSuffix(host, ".github.com"):
		return &url.URL{Scheme: "https", Host: "api.github.com"}
	case strings.HasSuffix(host, ".ghe.com"):
		return &url.URL{Scheme: "https", Host: "api." + host}
	default:
		site.Path += "/api/v3"
	}
	return &site
}

// Account implements Forge. The token of an App or of Actions may not read /user, but GraphQL names its bot.
func (g *GitHub) Account(ctx context.Context) (string, error) {
	user, _, err := g.client.Users.Get(ctx, "")
	if status(err) != http.StatusForbidden {
		return user.GetLogin(), err
	}
	data, err := g.graphQL(ctx, `query { viewer { login } }`, nil)
	return data.Viewer.Login, err
}

// BodyLimit implements Forge.
func (*GitHub) BodyLimit() int { return 65536 }

// OpenPulls implements Forge.
func (g *GitHub) OpenPulls(ctx context.Context) ([]Pull, error) {
	return g.list(ctx, github.PullRequestListOptions{State: "open", Direction: "asc"}, time.Time{})
}

// ClosedPulls implements Forge.
func (g *GitHub) ClosedPulls(ctx context.Context, since time.Time) ([]Pull, error) {
	return g.list(ctx, github.PullRequestListOptions{State: "closed", Sort: "updated", Direction: "desc"}, since)
}

func (g *GitHub) list(ctx context.Context, options github.PullRequestListOptions, since time.Time) ([]Pull, error) {
	return pullsSince(since, pages(g.pull, func(page int) ([]*github.PullRequest, int, error) {
		options.ListOptions = github.ListOptions{Page: page, PerPage: maxPage}
		return githubPage(g.client.PullRequests.List(ctx, g.site.Owner, g.site.Name, &options))
	}))
}

// Create implements Forge.
func (g *GitHub) Create(ctx context.Context, p Pull) (Pull, error) {
	made, _, err := g.client.PullRequests.Create(ctx, g.site.Owner, g.site.Name,
		&github.NewPullRequest{Head: &p.Branch, Base: &p.Base, Title: &p.Title, Body: &p.Body, Draft: &p.Draft})
	switch { // these share their status with other faults
	case says(err, "A pull request already exists"):
		return Pull{}, ErrAlreadyOpen
	case p.Draft && says(err, "Draft pull requests are not supported"):
		g.log.Warn("the repository has no drafts, so the pull request is opened as ready", "branch", p.Branch)
		p.Draft = false
		return g.Create(ctx, p)
	}
	return g.pull(made), err
}

// Update implements Forge.
func (g *GitHub) Update(ctx context.Context, number int, title, body string) (Pull, error) {
	return g.edit(ctx, number, &github.PullRequest{Title: &title, Body: &body})
}

// Close implements Forge.
func (g *GitHub) Close(ctx context.Context, number int) (Pull, error) {
	return g.edit(ctx, number, &github.PullRequest{State: new(string(Closed))})
}

func (g *GitHub) edit(ctx context.Context, number int, change *github.PullRequest) (Pull, error) {
	edited, _, err := g.client.PullRequests.Edit(ctx, g.site.Owner, g.site.Name, number, change)
	return g.pull(edited), err
}

// Issues implements Forge. GitHub lists pull requests among them.
func (g *GitHub) Issues(ctx context.Context, author string, state State) iter.Seq2[Issue, error] {
	return pages(githubIssue, func(page int) ([]*github.Issue, int, error) {
		issues, next, err := githubPage(g.client.Issues.ListByRepo(ctx, g.site.Owner, g.site.Name, &github.IssueListByRepoOptions{
			Creator: author, State: string(state), Sort: "updated", ListOptions: github.ListOptions{Page: page, PerPage: maxPage},
		}))
		return slices.DeleteFunc(issues, (*github.Issue).IsPullRequest), next, err
	})
}

// CreateIssue implements Forge.
func (g *GitHub) CreateIssue(ctx context.Context, title, body string) (Issue, error) {
	made, _, err := g.client.Issues.Create(ctx, g.site.Owner, g.site.Name, &github.IssueRequest{Title: &title, Body: &body})
	return githubIssue(made), err
}

// UpdateIssue implements Forge.
func (g *GitHub) UpdateIssue(ctx context.Context, number int, title, body string) (Issue, error) {
	edited, _, err := g.client.Issues.Edit(ctx, g.site.Owner, g.site.Name, number, &github.IssueRequest{Title: &title, Body: &body})
	return githubIssue(edited), err
}

func githubPage[T any](items []T, reply *github.Response, err error) ([]T, int, error) {
	if err != nil {
		return nil, 0, err
	}
	return items, reply.NextPage, nil
}

func githubIssue(i *github.Issue) Issue {
	return Issue{
		Number: i.GetNumber(), URL: i.GetHTMLURL(), Title: i.GetTitle(), Body: i.GetBody(), State: State(i.GetState()),
		Author: i.GetUser().GetLogin(),
	}
}

func (g *GitHub) pull(p *github.PullRequest) Pull {
	if p == nil {
		return Pull{}
	}
	teams := names(p.RequestedTeams, func(t *github.Team) string { return g.site.Owner + "/" + t.GetSlug() })
	pull := Pull{
		Number: p.GetNumber(),
		URL:    p.GetHTMLURL(),
		Branch: ownBranch(p.GetHead().GetRef(), p.GetHead().GetRepo().GetID(), p.GetBase().GetRepo().GetID()),
		Base:   p.GetBase().GetRef(),
		Commit: p.GetHead().GetSHA(),
		Title:  p.GetTitle(),
		Body:   p.GetBody(),
		State:  State(p.GetState()),
		Draft:  p.GetDraft(),
		Author: p.GetUser().GetLogin(),
		Routing: Routing{
			Labels:    names(p.Labels, (*github.Label).GetName),
			Reviewers: append(names(p.RequestedReviewers, (*github.User).GetLogin), teams...),
			Assignees: names(p.Assignees, (*github.User).GetLogin),
		},
		Created: moment(p.CreatedAt.GetTime()),
		Updated: moment(p.UpdatedAt.GetTime()),
		Closed:  moment(p.ClosedAt.GetTime()),
		Merged:  moment(p.MergedAt.GetTime()),
	}
	if p.MergedAt != nil {
		pull.State = Merged
	}
	return pull
}
