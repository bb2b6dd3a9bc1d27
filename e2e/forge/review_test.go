package forge

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/snugbot/snug/e2e/internal/fakegithub"
	"github.com/snugbot/snug/e2e/internal/lab"
	"github.com/snugbot/snug/gitops"
)

func TestDraftsRoutingAndComments(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		ctx, r := t.Context(), s.open(t)
		push(t, r, branch, "300m")
		pull := must(r.OpenDraft(ctx, branch, "First", "Why."))(t)
		equal(t, "title", pull.Title, "First")
		want := gitops.Routing{Labels: []string{"cost", "right size"}, Reviewers: []string{lab.Person}, Assignees: []string{lab.Person}}
		ok(t, r.Route(ctx, pull, want))
		must(r.UpdatePull(ctx, pull.Number, "Second", "Because."))(t)

		pull = only(t, s.open(t))
		equal(t, "draft", pull.Draft, true)
		equal(t, "title", pull.Title, "Second")
		equal(t, "routing", pull.Routing, want)
		writesNothing(t, s, func() {
			ok(t, r.Route(ctx, pull, gitops.Routing{Labels: []string{"Cost"}, Reviewers: []string{"@Person", s.account}, Assignees: []string{"@Person"}}))
		})
		ok(t, r.Route(ctx, pull, gitops.Routing{Assignees: []string{lab.Bot}}))
		equal(t, "assignees", len(only(t, r).Assignees), 2)

		ok(t, r.Comment(ctx, pull.Number, "One.\n"))
		must(r.ClosePull(ctx, pull.Number))(t)
		ok(t, r.Comment(ctx, pull.Number, "Two."))
		equal(t, "comments", must(r.Comments(ctx, pull.Number))(t), []string{"One.", "Two."})
	})
}

func TestRoutingConvergesAndApprovalsShow(t *testing.T) {
	onServers(t, func(t *testing.T, s *site) {
		ctx, r := t.Context(), s.open(t)
		pull := propose(t, r, branch)
		want := gitops.Routing{Labels: []string{"cost"}, Reviewers: []string{lab.Person}, Assignees: []string{lab.Person}}
		s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
		says(t, r.Route(ctx, pull, want), `label "cost"`, "502")
		s.Intercept(nil)

		misspelt := gitops.Routing{Labels: want.Labels, Reviewers: []string{"nobody", lab.Person}, Assignees: []string{"nobody", lab.Person}}
		says(t, r.Route(ctx, only(t, r), misspelt), `reviewer "nobody"`, `assignee "nobody"`)
		equal(t, "routing", only(t, r).Routing, want)

		equal(t, "approved at first", must(r.Approved(ctx, pull.Number))(t), false)
		for _, approve := range []bool{true, false, true} {
			s.person.Review(t, pull.Number, approve)
			equal(t, "approved", must(r.Approved(ctx, pull.Number))(t), approve)
			writesNothing(t, s, func() { ok(t, r.Route(ctx, only(t, r), want)) })
		}
	})
}

func TestATeamCanReview(t *testing.T) {
	on(t, func(t *testing.T, s *site) {
		r := s.open(t)
		want := gitops.Routing{Reviewers: []string{"shop/Owners"}}
		pull := propose(t, r, branch)
		_, writes := s.Calls(func() { ok(t, r.Route(t.Context(), pull, want)) })
		equal(t, "writes", len(writes), 1)
		writesNothing(t, s, func() { ok(t, r.Route(t.Context(), only(t, r), want)) })
	}, "gitea", "github")
}

func TestAutoMergeWaitsForARequiredCheck(t *testing.T) {
	onServers(t, func(t *testing.T, s *site) {
		s.person.RequireCheck(t)
		ctx, r := t.Context(), s.open(t)
		pull := propose(t, r, branch)
		ok(t, r.Route(ctx, pull, gitops.Routing{Labels: []string{"cost"}}))
		writesNothing(t, s, func() { ok(t, r.SetAutoMerge(ctx, pull, false)) })

		stale := pull
		stale.Commit = r.Base().Commit
		says(t, r.SetAutoMerge(ctx, stale, true), "auto-merge")
		for _, on := range []bool{true, false} {
			_, writes := s.Calls(func() { eventually(t, "the setting", func() bool { return r.SetAutoMerge(ctx, pull, on) == nil }) })
			equal(t, "wrote", len(writes) > 0, true)
			writesNothing(t, s, func() { ok(t, r.SetAutoMerge(ctx, pull, on)) })
		}
		equal(t, "main", s.Tip(t, "main"), r.Base().Commit)
	})
}

func TestAutoMergeWithNothingToWaitFor(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		r := s.open(t)
		pull := propose(t, r, branch)
		if s.person == nil {
			equal(t, "error", r.SetAutoMerge(t.Context(), pull, true), errors.ErrUnsupported)
			return
		}
		ok(t, r.SetAutoMerge(t.Context(), pull, true))
		eventually(t, "the merge", func() bool { return len(must(r.ClosedPulls(t.Context(), time.Time{}))(t)) == 1 })
		equal(t, "main", s.Read(t, "main", file), "cpu: 300m\n")
	})
}

func TestAGitHubPlanWithoutDraftsStillGetsThePullRequest(t *testing.T) {
	t.Parallel()
	g := fakegithub.Start(t, files)
	g.NoDrafts = true
	r := onGitHub(g).open(t)
	push(t, r, branch, "300m")
	must(r.OpenDraft(t.Context(), branch, "Title", "Why."))(t)
	equal(t, "draft", only(t, r).Draft, false)
}
