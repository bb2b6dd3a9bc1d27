package bot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/snugbot/snug/bot/internal/cluster"
)

// Once does a job. While the snug in a namespace is paused that is a dry run, and a pause that begins during the
// run stops it. With no namespace, no pause is read.
func Once(ctx context.Context, config *rest.Config, namespace string, job Job) (Outcome, error) {
	if namespace == "" {
		return unlessPaused(ctx, nil, job), nil
	}
	home, err := cluster.NewHome(config, namespace)
	if err != nil {
		return Outcome{}, err
	}
	return unlessPaused(ctx, &home, job), nil
}

// unlessPaused takes a nil home for a bot without a cluster. A pause that can't be read stops the run.
func unlessPaused(ctx context.Context, home *cluster.Home, job Job) Outcome {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var outcome Outcome
	if home != nil {
		switch state, err := home.Paused(ctx); {
		case err != nil:
			return Outcome{Failure: err.Error()}
		case state.Holds(time.Now()):
			outcome.Paused = state.String()
		default:
			go func() {
				if state, err := home.AwaitPause(ctx); err == nil {
					stop(fmt.Errorf("the run was stopped: snug is %s", state))
				}
			}()
		}
	}
	var err error
	if outcome.Result, err = job(ctx, outcome.Paused != ""); err != nil {
		outcome.Failure = cmp.Or(context.Cause(ctx), err).Error()
	}
	return outcome
}
