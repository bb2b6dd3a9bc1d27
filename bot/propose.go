package bot

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/snugbot/snug/bot/internal/pulls"
	"github.com/snugbot/snug/gitops"
	"github.com/snugbot/snug/manifests/workload"
)

// An Action is what a run did about a pull request, or would do in a dry run.
type Action string

// The actions.
const (
	Opened    Action = "opened"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	Held      Action = "held"
)

// A PullRequest is one group of changes and what became of it.
type PullRequest struct {
	Action Action `json:"action"`
	// Detail says why one was held.
	Detail string `json:"detail,omitempty"`
	Title  string `json:"title"`
	Branch string `json:"branch"`
	// Number and URL are empty while there is none on the forge.
	Number int    `json:"number,omitempty"`
	URL    string `json:"url,omitempty"`
}

// A Result is what Propose did.
type Result struct {
	PullRequests []PullRequest
	Skips        []workload.Skip
}

// Propose opens and updates pull requests, once. A dry run only says what it would do.
func Propose(ctx context.Context, o Options, dryRun bool) (Result, error) {
	repo, err := o.open(ctx)
	if err != nil {
		return Result{}, err
	}
	defer repo.Close()
	open, err := repo.Pulls(ctx)
	if err != nil {
		return Result{}, err
	}
	r, err := start(ctx, o, baseOf(repo))
	if err != nil {
		return Result{}, err
	}
	defer r.close()
	var result Result
	for i := range r.groups {
		// Each is proved alone, so that they can be merged in any order.
		proposals, files, err := r.prove(ctx, r.groups[i:i+1])
		if err != nil {
			return result, err
		}
		for _, proposal := range proposals {
			pull, err := r.publish(ctx, repo, open, proposal, files, dryRun)
			if err != nil {
				return result, err
			}
			result.PullRequests = append(result.PullRequests, pull)
		}
	}
	result.Skips = r.allSkips()
	return result, nil
}

func (r *run) publish(ctx context.Context, repo *gitops.Repository, open []gitops.Pull, p pulls.Proposal, files []gitops.File, dryRun bool) (PullRequest, error) {
	text := p.Text()
	out := PullRequest{Action: Opened, Title: text.Title, Branch: p.Branch()}
	var existing gitops.Pull
	if i := slices.IndexFunc(open, func(pull gitops.Pull) bool { return pull.Branch == out.Branch }); i >= 0 {
		existing = open[i]
		out.Action, out.Number, out.URL = Updated, existing.Number, existing.URL
	}
	branch, exists := repo.Branch(out.Branch)
	current := exists && holds(branch.FS, files)
	switch {
	case exists && !branch.Ours:
		out.Action, out.Detail = Held, "someone else has committed to the branch"
		return out, nil
	case current && existing.Title == text.Title:
		out.Action = Unchanged
		return out, nil
	case dryRun:
		return out, nil
	}

	var err error
	if !current || existing.Number == 0 {
		r.log().Info("Pushing " + out.Branch)
		_, err = repo.Push(ctx, gitops.Commit{Branch: out.Branch, Message: text.Title, Files: files, AuthorName: "snug", AuthorEmail: "snug@snugbot.io", Time: r.Source.Now})
	}
	if body := text.Fit(repo.BodyLimit()); err == nil && existing.Number == 0 {
		existing, err = repo.OpenPull(ctx, out.Branch, text.Title, body)
	} else if err == nil {
		existing, err = repo.UpdatePull(ctx, existing.Number, text.Title, body)
	}
	if errors.Is(err, gitops.ErrRaced) || errors.Is(err, gitops.ErrAlreadyOpen) {
		out.Action, out.Detail = Held, "another run got there first"
		return out, nil
	}
	out.Number, out.URL = existing.Number, existing.URL
	return out, err
}

// holds reports whether a branch has the edited files already.
func holds(branch fs.FS, files []gitops.File) bool {
	return !slices.ContainsFunc(files, func(file gitops.File) bool {
		data, err := fs.ReadFile(branch, file.Path)
		return err != nil || !bytes.Equal(data, file.After)
	})
}
