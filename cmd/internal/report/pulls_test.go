package report_test

import (
	"strings"
	"testing"

	"github.com/snugbot/snug/bot"
	"github.com/snugbot/snug/cmd/internal/report"
)

func TestABranchNamesItsRepositoryAmongSeveral(t *testing.T) {
	var result bot.Result
	for i, repository := range []string{"https://example.com/shop", "https://example.com/bank"} {
		pull := bot.PullRequest{Repository: repository}
		pull.Action, pull.Branch = bot.Waiting, "snug/api"
		result.PullRequests = append(result.PullRequests, pull)
		var table strings.Builder
		if err := report.PullRequests(&table, "table", result, true); err != nil {
			t.Fatal(err)
		}
		if named := strings.Contains(table.String(), repository+" snug/api"); named != (i > 0) {
			t.Errorf("with %d repositories:\n%s", i+1, &table)
		}
	}
}
