package gitops

import (
	"context"
	"fmt"
	"strings"

	"github.com/snugbot/snug/gitops/internal/forge"
)

// An Issue has a Number, URL, Title, Body, Author and State, which is [PullOpen] or [PullClosed].
type Issue = forge.Issue

// FindIssue returns an issue that snug's own account opened and whose body holds the marker: the open one with the lowest
// number, or else a closed one. Only the search for a closed one can take many requests.
func (r *Repository) FindIssue(ctx context.Context, marker string) (Issue, bool, error) {
	found, err := ask(r, "find the issue", func() (Issue, error) {
		me, err := r.me(ctx)
		if err != nil {
			return Issue{}, err
		}
		var best Issue
		for _, state := range []forge.State{forge.Open, forge.Closed} {
			for issue, err := range r.forge.Issues(ctx, me, state) {
				switch {
				case err != nil:
					return Issue{}, err
				case !strings.EqualFold(issue.Author, me) || !strings.Contains(issue.Body, marker):
				case state == forge.Closed:
					return tidyIssue(issue, nil)
				case best.Number == 0 || issue.Number < best.Number:
					best = issue
				}
			}
			if best.Number != 0 {
				break
			}
		}
		return tidyIssue(best, nil)
	})
	return found, found.Number != 0, err
}

// OpenIssue opens an issue.
func (r *Repository) OpenIssue(ctx context.Context, title, body string) (Issue, error) {
	return ask(r, "open an issue", func() (Issue, error) { return tidyIssue(r.forge.CreateIssue(ctx, title, body)) })
}

// UpdateIssue replaces the title and body of an issue.
func (r *Repository) UpdateIssue(ctx context.Context, number int, title, body string) (Issue, error) {
	return ask(r, fmt.Sprintf("update issue %d", number), func() (Issue, error) {
		return tidyIssue(r.forge.UpdateIssue(ctx, number, title, body))
	})
}

func tidyIssue(issue Issue, err error) (Issue, error) {
	issue.Body = tidy(issue.Body)
	return issue, err
}
