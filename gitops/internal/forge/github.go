package forge

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"

	"github.com/google/go-github/v60/github"
)

// GitHub is a repository on github.com or GitHub Enterprise.
type GitHub struct {
	site   Site
	client *github.Client
}

// NewGitHub returns a repository on GitHub.
func NewGitHub(site Site, token Token, log *slog.Logger) *GitHub {
	site.URL = githubAPI(*site.URL)
	client := github.NewClient(newClient(token, log))
	base := *site.URL
	base.Path += "/"
	client.BaseURL = &base
	return &GitHub{site: site, client: client}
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

// BodyLimit returns the most characters that GitHub takes.
func (*GitHub) BodyLimit() int { return 65536 }

// List returns the open pull requests, except those from forks.
func (g *GitHub) List(ctx context.Context) ([]Pull, error) {
	var pulls []Pull
	options := &github.PullRequestListOptions{State: "open", Direction: "asc", ListOptions: github.ListOptions{PerPage: 100}}
	for {
		page, reply, err := g.client.PullRequests.List(ctx, g.site.Owner, g.site.Name, options)
		if err != nil {
			return nil, g.explain(err, reply)
		}
		for _, p := range page {
			if head := p.GetHead().GetRepo(); head != nil && head.GetID() == p.GetBase().GetRepo().GetID() {
				pulls = append(pulls, fromGitHub(p))
			}
		}
		if options.Page = reply.NextPage; options.Page == 0 {
			return pulls, nil
		}
	}
}

// Create opens a pull request.
func (g *GitHub) Create(ctx context.Context, p Pull) (Pull, error) {
	made, reply, err := g.client.PullRequests.Create(ctx, g.site.Owner, g.site.Name,
		&github.NewPullRequest{Head: &p.Branch, Base: &p.Base, Title: &p.Title, Body: &p.Body})
	if err == nil {
		return fromGitHub(made), nil
	}
	if strings.Contains(githubMessage(err), "A pull request already exists") { // other faults share its status
		return Pull{}, ErrAlreadyOpen
	}
	return Pull{}, g.explain(err, reply)
}

// Update replaces a pull request's title and body.
func (g *GitHub) Update(ctx context.Context, number int, title, body string) (Pull, error) {
	return g.edit(ctx, number, &github.PullRequest{Title: &title, Body: &body})
}

// Close closes a pull request.
func (g *GitHub) Close(ctx context.Context, number int) (Pull, error) {
	return g.edit(ctx, number, &github.PullRequest{State: new(string(Closed))})
}

func (g *GitHub) edit(ctx context.Context, number int, change *github.PullRequest) (Pull, error) {
	edited, reply, err := g.client.PullRequests.Edit(ctx, g.site.Owner, g.site.Name, number, change)
	if err != nil {
		return Pull{}, g.explain(err, reply)
	}
	return fromGitHub(edited), nil
}

func (g *GitHub) explain(err error, reply *github.Response) error {
	return g.site.explain(err, githubStatus(reply), githubMessage(err))
}

func githubStatus(reply *github.Response) int {
	if reply == nil || reply.Response == nil {
		return 0
	}
	return reply.StatusCode
}

func githubMessage(err error) string {
	refusal, ok := errors.AsType[*github.ErrorResponse](err)
	if !ok {
		return ""
	}
	parts := []string{refusal.Message}
	for _, detail := range refusal.Errors {
		if detail.Message == "" {
			detail.Message = detail.Field + " is " + detail.Code
		}
		parts = append(parts, detail.Message)
	}
	return strings.Join(parts, ": ")
}

func fromGitHub(p *github.PullRequest) Pull {
	return Pull{
		Number: p.GetNumber(),
		URL:    p.GetHTMLURL(),
		Branch: p.GetHead().GetRef(),
		Base:   p.GetBase().GetRef(),
		Title:  p.GetTitle(),
		Body:   p.GetBody(),
		State:  State(p.GetState()),
	}
}
