package forge

import (
	"context"
	"log/slog"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// roomyBody is the limit for a forge that states none.
const roomyBody = 1_000_000

// Gitea is a repository on a Gitea server.
type Gitea struct {
	site Site
	http *http.Client
}

// NewGitea returns a repository on Gitea.
func NewGitea(site Site, token Token, log *slog.Logger) *Gitea {
	root := *site.URL
	root.Path = strings.TrimSuffix(root.Path, "/api/v1")
	site.URL = &root
	return &Gitea{site: site, http: newClient(token, log)}
}

// BodyLimit returns a length that Gitea takes.
func (*Gitea) BodyLimit() int { return roomyBody }

// List returns the open pull requests, except those from forks.
func (g *Gitea) List(ctx context.Context) ([]Pull, error) {
	client, err := g.client(ctx)
	if err != nil {
		return nil, err
	}
	var pulls []Pull
	options := gitea.ListPullRequestsOptions{State: gitea.StateOpen, Sort: "oldest", ListOptions: gitea.ListOptions{Page: 1, PageSize: 50}}
	for options.Page != 0 {
		page, reply, err := client.ListRepoPullRequests(g.site.Owner, g.site.Name, options)
		if err != nil {
			return nil, g.explain(err, reply)
		}
		for _, p := range page {
			if p != nil && p.Head != nil && p.Base != nil && p.Head.RepoID == p.Base.RepoID {
				pulls = append(pulls, fromGitea(p))
			}
		}
		options.Page = reply.NextPage
	}
	return pulls, nil
}

// Create opens a pull request. Gitea lets duplicates through if they arrive together.
func (g *Gitea) Create(ctx context.Context, p Pull) (Pull, error) {
	client, err := g.client(ctx)
	if err != nil {
		return Pull{}, err
	}
	made, reply, err := client.CreatePullRequest(g.site.Owner, g.site.Name,
		gitea.CreatePullRequestOption{Head: p.Branch, Base: p.Base, Title: p.Title, Body: p.Body})
	switch {
	case err == nil:
		return fromGitea(made), nil
	case reply != nil && reply.StatusCode == http.StatusConflict:
		return Pull{}, ErrAlreadyOpen
	}
	return Pull{}, g.explain(err, reply)
}

// Update replaces a pull request's title and body.
func (g *Gitea) Update(ctx context.Context, number int, title, body string) (Pull, error) {
	return g.edit(ctx, number, gitea.EditPullRequestOption{Title: title, Body: &body})
}

// Close closes a pull request.
func (g *Gitea) Close(ctx context.Context, number int) (Pull, error) {
	return g.edit(ctx, number, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
}

func (g *Gitea) edit(ctx context.Context, number int, change gitea.EditPullRequestOption) (Pull, error) {
	client, err := g.client(ctx)
	if err != nil {
		return Pull{}, err
	}
	edited, reply, err := client.EditPullRequest(g.site.Owner, g.site.Name, int64(number), change)
	if err != nil {
		return Pull{}, g.explain(err, reply)
	}
	return fromGitea(edited), nil
}

// client returns one for a single call, since the SDK keeps the context in it. It doesn't ask for the server's version.
func (g *Gitea) client(ctx context.Context) (*gitea.Client, error) {
	return gitea.NewClient(g.site.URL.String(), gitea.SetHTTPClient(g.http), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
}

func (g *Gitea) explain(err error, reply *gitea.Response) error {
	if reply == nil {
		return g.site.explain(err, 0, "")
	}
	return g.site.explain(err, reply.StatusCode, err.Error())
}

func fromGitea(p *gitea.PullRequest) Pull {
	pull := Pull{Number: int(p.Index), URL: p.HTMLURL, Title: p.Title, Body: p.Body, State: State(p.State)}
	if p.Head != nil && p.Base != nil {
		pull.Branch, pull.Base = p.Head.Ref, p.Base.Ref
	}
	return pull
}
