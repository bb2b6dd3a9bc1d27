package bot

import (
	"context"
	"log/slog"

	"github.com/snugbot/snug/bot/internal/lint"
)

// A Problem is something to mend in a repository: its Severity, "error" or "warning", a Message, and the File and Line
// where they are known.
type Problem = lint.Problem

// A Review is what Check found.
type Review struct {
	// Problems is sorted by file and line.
	Problems []Problem
	// VPAs counts the objects that were checked.
	VPAs int
}

// Errors counts the problems that are more than warnings.
func (r Review) Errors() int {
	n := 0
	for _, problem := range r.Problems {
		if problem.Severity == lint.Error {
			n++
		}
	}
	return n
}

// Check lints a repository's configuration and VPA objects. It reads no usage and no cluster. Where the configuration
// has several clusters and none is named, it checks each.
func Check(ctx context.Context, o Options) (Review, error) {
	repo, err := o.snapshot(ctx)
	if err != nil {
		return Review{}, err
	}
	defer repo.close()
	var in inputs
	if in.config, err = o.readConfig(repo.files); err != nil {
		return Review{Problems: []Problem{lint.FromError(lint.Error, err)}}, nil
	}
	clusters := in.config.Clusters()
	if o.Cluster != "" || len(clusters) == 0 {
		clusters = []string{o.Cluster}
	}
	// What a load would log is among the problems.
	o.Log = slog.New(slog.DiscardHandler)
	var review Review
	for _, name := range clusters {
		if in.bound, err = in.config.Cluster(name); err != nil {
			return Review{}, err
		}
		tree, err := o.load(ctx, repo, in)
		if err != nil {
			review.Problems = append(review.Problems, lint.FromError(lint.Error, err))
			continue
		}
		for _, failure := range tree.Failures() {
			severity := lint.Warning
			if failure.Matters && failure.Err.Reason == "" {
				severity = lint.Error
			}
			review.Problems = append(review.Problems, lint.FromError(severity, failure.Err))
		}
		problems, count := lint.VPAs(tree)
		review.Problems, review.VPAs = append(review.Problems, problems...), review.VPAs+count
		tree.Close()
	}
	review.Problems = lint.Sort(review.Problems)
	return review, ctx.Err()
}
