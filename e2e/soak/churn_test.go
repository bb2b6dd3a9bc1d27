package soak

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/snugbot/snug/e2e/internal/lab"
)

// lifetime is the number of rounds for which a namespace or a workload stays.
const lifetime = 3

// churn is one round. No name comes twice, so whatever a service keeps by name piles up. Some objects go with their
// namespace, and some from the namespace busy, which stays.
func (c *cluster) churn(ctx context.Context, round int) error {
	name := func(age int) string { return fmt.Sprint("n", round-age) }
	usage := lab.Usage{CPU: fmt.Sprint(100+round%10*100, "m"), Memory: fmt.Sprint(200+round%7*50, "Mi")}
	fresh, app := name(0), container("app")
	err := c.apply(ctx,
		namespace(fresh, true), deployment(fresh, "kept", 2, app), deployment(fresh, "own", 2, app), vpa(fresh, "own"),
		deployment("busy", fresh, 2, app), vpa("busy", fresh),
		deployment("busy", "renamed", 3, app+","+container(fresh)))
	if err != nil || round < lifetime {
		return err
	}
	for _, text := range []string{namespace(name(lifetime), true), deployment("busy", name(lifetime), 0, app), vpa("busy", name(lifetime))} {
		err = errors.Join(err, c.Delete(ctx, object(text)))
	}
	for _, namespace := range []string{name(1), "busy"} {
		pods, failure := c.feed(ctx, namespace, usage)
		if err = errors.Join(err, failure); len(pods) == 0 {
			continue
		}
		kill := fmt.Appendf(nil, `{"status": {"containerStatuses": [{"name": "app", "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": %q}}}]}}`,
			time.Now().Format(time.RFC3339))
		err = errors.Join(err, client.IgnoreNotFound(c.Status().Patch(ctx, &pods[0], client.RawPatch(types.MergePatchType, kill))))
	}
	return err
}
