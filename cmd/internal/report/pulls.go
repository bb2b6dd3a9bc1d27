package report

import (
	"cmp"
	"io"

	"github.com/snugbot/snug/bot"
	"github.com/snugbot/snug/manifests/workload"
)

type pullRequests struct {
	Version      int               `json:"version"`
	DryRun       bool              `json:"dryRun"`
	PullRequests []bot.PullRequest `json:"pullRequests"`
	Skips        []workload.Skip   `json:"skips"`
}

// PullRequests prints what a run did as a table or json.
func PullRequests(out io.Writer, format string, result bot.Result, dryRun bool) error {
	if format == "json" {
		return writeJSON(out, pullRequests{formatVersion, dryRun, listed(result.PullRequests), listed(result.Skips)})
	}
	p := newPage(out)
	if dryRun {
		p.line("A dry run: nothing was pushed.\n")
	}
	rows := [][]string{{"ACTION", "PULL REQUEST", "TITLE"}}
	for _, pull := range result.PullRequests {
		title := pull.Title
		if pull.Detail != "" {
			title += " (" + pull.Detail + ")"
		}
		rows = append(rows, []string{string(pull.Action), cmp.Or(pull.URL, pull.Branch), title})
	}
	if len(rows) > 1 {
		p.table(rows)
	} else {
		p.line("Nothing to propose.")
	}
	p.skips("", result.Skips)
	return p.flush()
}
