package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/snugbot/snug/bot"
	"github.com/snugbot/snug/cmd/internal/report"
)

func newPR() *cobra.Command {
	var (
		flags  runFlags
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "pr",
		Short: "Open and tend pull requests, once",
		Long: `Open a pull request for each workload that needs one, bring those that are open
up to date, and close those that are no longer needed. What people have declined
or reverted is remembered. The token comes from SNUG_TOKEN or --token-file.`,
		Example: "  snug pr --repo https://github.com/acme/fleet --root overlays/prod\n  snug pr --usage usage.csv --forge local",
		Args:    cobra.NoArgs,
	}
	output := outputFlag(cmd, "table", "json")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done, and push nothing")
	flags.register(cmd)
	cmd.RunE = job(func(cmd *cobra.Command, _ []string) error {
		options, err := flags.resolve(cmd)
		if err != nil {
			return err
		}
		result, err := bot.Propose(cmd.Context(), options, dryRun)
		if err != nil && len(result.PullRequests) == 0 {
			return err
		}
		return errors.Join(report.PullRequests(cmd.OutOrStdout(), output.value, result, dryRun), err)
	})
	return cmd
}
