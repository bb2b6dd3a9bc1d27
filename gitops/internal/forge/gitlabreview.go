package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

// Label implements Forge. GitLab makes a label that it doesn't have.
func (g *GitLab) Label(ctx context.Context, number int, name string) error {
	_, err := g.edit(ctx, number, gitlab.UpdateMergeRequestOptions{AddLabels: &gitlab.LabelOptions{name}})
	return err
}

// Assign implements Forge.
func (g *GitLab) Assign(ctx context.Context, number int, name string) error {
	ids, err := g.with(ctx, number, name, func(m *gitlab.MergeRequest) []*gitlab.BasicUser { return m.Assignees })
	if err != nil {
		return err
	}
	edited, err := g.edit(ctx, number, gitlab.UpdateMergeRequestOptions{AssigneeIDs: &ids})
	if err == nil && !Has(edited.Assignees, name) {
		return errNotTaken
	}
	return err
}

// AskReview implements Forge.
func (g *GitLab) AskReview(ctx context.Context, number int, name string) error {
	ids, err := g.with(ctx, number, name, func(m *gitlab.MergeRequest) []*gitlab.BasicUser { return m.Reviewers })
	if err != nil {
		return err
	}
	edited, err := g.edit(ctx, number, gitlab.UpdateMergeRequestOptions{ReviewerIDs: &ids})
	if err == nil && !Has(edited.Reviewers, name) {
		return errNotTaken
	}
	return err
}

// with returns the IDs of some people of a merge request and of one more, since GitLab only replaces such a list.
func (g *GitLab) with(ctx context.Context, number int, name string, people func(*gitlab.MergeRequest) []*gitlab.BasicUser) ([]int64, error) {
	found, _, err := g.client.Users.ListUsers(&gitlab.ListUsersOptions{Username: &name}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	if len(found) != 1 {
		return nil, errNotTaken
	}
	now, err := g.get(ctx, number)
	if err != nil {
		return nil, err
	}
	var ids []int64
	for _, user := range people(now) {
		ids = append(ids, user.ID)
	}
	return append(ids, found[0].ID), nil
}

// Reviews implements Forge. Only approvals count as reviews; those who gave another stay among the reviewers.
func (g *GitLab) Reviews(ctx context.Context, number int) (map[string]bool, error) {
	approvals, _, err := g.client.MergeRequestApprovals.GetConfiguration(g.project, int64(number), gitlab.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	approves := map[string]bool{}
	for _, approver := range approvals.ApprovedBy { // Approved is true also where no approval is required
		approves[gitlabName(approver.User)] = true
	}
	return approves, nil
}

// Comments implements Forge. GitLab lists its own notes of what an account did under that account's name.
func (g *GitLab) Comments(ctx context.Context, number int) ([]Comment, error) {
	notes, err := all(gitlabPages(same, func(page gitlab.ListOptions) ([]*gitlab.Note, *gitlab.Response, error) {
		options := &gitlab.ListMergeRequestNotesOptions{ListOptions: page, Sort: new("asc")}
		return g.client.Notes.ListMergeRequestNotes(g.project, int64(number), options, gitlab.WithContext(ctx))
	}))
	var comments []Comment
	for _, note := range notes {
		if !note.System {
			comments = append(comments, Comment{Author: note.Author.Username, Body: note.Body})
		}
	}
	return comments, err
}

// Comment implements Forge.
func (g *GitLab) Comment(ctx context.Context, number int, body string) error {
	_, _, err := g.client.Notes.CreateMergeRequestNote(g.project, int64(number), &gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	return err
}

// SetAutoMerge implements Forge.
func (g *GitLab) SetAutoMerge(ctx context.Context, p Pull, on bool) error {
	now, err := g.get(ctx, p.Number)
	if err != nil || now.MergeWhenPipelineSucceeds == on {
		return err
	}
	if !on {
		//nolint:staticcheck // its successor needs GitLab 19.5
		_, _, err := g.client.MergeRequests.CancelMergeWhenPipelineSucceeds(g.project, int64(p.Number), gitlab.WithContext(ctx))
		return err
	}
	if now.SHA != p.Commit {
		return errHeadMoved
	}
	if slices.Contains([]string{"preparing", "unchecked", "checking", "approvals_syncing"}, now.DetailedMergeStatus) {
		return errUnchecked
	}
	_, _, err = g.client.MergeRequests.AcceptMergeRequest(g.project, int64(p.Number), &gitlab.AcceptMergeRequestOptions{
		SHA: &p.Commit, AutoMerge: &on,
		Squash:                    &now.SquashOnMerge, // a project that requires it refuses a merge that doesn't ask for it
		MergeWhenPipelineSucceeds: &on,                // before 17.11 GitLab knows only this, and would merge at once
	}, gitlab.WithContext(ctx))
	switch status(err) {
	case http.StatusUnauthorized:
		return errors.New("the token's role may not merge into " + p.Base)
	case http.StatusMethodNotAllowed, http.StatusUnprocessableEntity:
		return fmt.Errorf("GitLab can't merge it yet, and gives its status as %q", now.DetailedMergeStatus)
	}
	return err
}
