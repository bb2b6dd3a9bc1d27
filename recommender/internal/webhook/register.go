package webhook

import (
	"context"
	"fmt"
	"reflect"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/snugbot/snug/recommender/internal/live"
)

// timeoutSeconds is the longest that a webhook which is down delays a pod.
const timeoutSeconds = 3

// register gives both configurations the certificate. Under the chart that is all it writes, and Git holds no
// certificate, so no sync sees a difference. With a URL it also sets that, and creates what is missing.
func (k *keeper) register(ctx context.Context) error {
	api, header := k.client.AdmissionregistrationV1(), metav1.ObjectMeta{Name: name + "-" + k.Home}
	selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: k.spared()},
	}}
	policy, effects, timeout, versions := new(admissionv1.Ignore), new(admissionv1.SideEffectClassNone), new(int32(timeoutSeconds)), []string{"v1"}

	vpas := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: header, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "vpas.snugbot.io", Rules: rules(live.VPAResource.Group, live.VPAResource.Resource, admissionv1.Create, admissionv1.Update),
		NamespaceSelector: selector, FailurePolicy: policy, SideEffects: effects, TimeoutSeconds: timeout, AdmissionReviewVersions: versions,
	}}}
	err := keep(ctx, k, api.ValidatingWebhookConfigurations(), vpas, func(c *admissionv1.ValidatingWebhookConfiguration) (changed bool) {
		for i := range c.Webhooks {
			changed = k.point(&c.Webhooks[i].ClientConfig, vpasPath) || changed
		}
		return changed
	})
	if err != nil {
		return err
	}
	pods := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: header, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "pods.snugbot.io", Rules: rules("", "pods", admissionv1.Create),
		NamespaceSelector: selector, FailurePolicy: policy, SideEffects: effects, TimeoutSeconds: timeout, AdmissionReviewVersions: versions,
	}}}
	return keep(ctx, k, api.MutatingWebhookConfigurations(), pods, func(c *admissionv1.MutatingWebhookConfiguration) (changed bool) {
		for i := range c.Webhooks {
			changed = k.point(&c.Webhooks[i].ClientConfig, podsPath) || changed
		}
		return changed
	})
}

func rules(group, resource string, operations ...admissionv1.OperationType) []admissionv1.RuleWithOperations {
	return []admissionv1.RuleWithOperations{{Operations: operations, Rule: admissionv1.Rule{
		APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}, Scope: new(admissionv1.NamespacedScope),
	}}}
}

// point leads a hook to this webhook, and reports whether that changed it.
func (k *keeper) point(config *admissionv1.WebhookClientConfig, path string) bool {
	before := *config
	config.CABundle = k.bundle
	if k.URL != nil {
		config.Service, config.URL = nil, new(k.URL.JoinPath(path).String())
	}
	return !reflect.DeepEqual(before, *config)
}

// configurations is the client of either kind.
type configurations[T metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

func keep[T metav1.Object](ctx context.Context, k *keeper, client configurations[T], fresh T, point func(T) bool) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, raced, func() error {
		stored, err := client.Get(ctx, fresh.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) && k.URL == nil:
			return fmt.Errorf("%w; install the chart in the namespace of --home, or give --url", err)
		case apierrors.IsNotFound(err):
			point(fresh)
			_, err = client.Create(ctx, fresh, metav1.CreateOptions{FieldManager: name})
		case err == nil && point(stored):
			_, err = client.Update(ctx, stored, metav1.UpdateOptions{FieldManager: name})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("register the webhook: %w", err)
	}
	return nil
}
