package recommender

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/snugbot/snug/recommender/internal/webhook"
)

// WebhookOptions say which Recommender's VPAs size pods, the Home namespace, the Host and Port to listen on, and
// the URL to register in place of the chart's Service.
type WebhookOptions = webhook.Options

// RunWebhook serves admission requests on a manager of its own until the context ends.
func RunWebhook(ctx context.Context, newManager func(manager.Options) (manager.Manager, error), o WebhookOptions) error {
	mgr, err := newManager(manager.Options{})
	if err != nil {
		return err
	}
	if err := webhook.Add(ctx, mgr, o); ctx.Err() != nil {
		return nil //nolint:nilerr // it was told to stop while it started
	} else if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
