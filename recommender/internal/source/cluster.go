package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// ErrNoCRD means that a cluster doesn't know VPA objects.
var ErrNoCRD = errors.New("the CRD verticalpodautoscalers.autoscaling.k8s.io is not installed")

const (
	pageSize    = 500
	pageTimeout = 30 * time.Second
)

// ListVPAs returns the VPAs of a namespace, or of all when it is empty.
func ListVPAs(ctx context.Context, config *rest.Config, namespace string) ([]VPA, error) {
	vpas, err := listVPAs(ctx, config, namespace)
	if err != nil {
		address := config.Host
		if parsed, err := url.Parse(address); err == nil && parsed.User != nil {
			address = parsed.Redacted()
		}
		return nil, fmt.Errorf("list VPAs at %s: %w", address, withRemedy(err))
	}
	return vpas, nil
}

func listVPAs(ctx context.Context, config *rest.Config, namespace string) ([]VPA, error) {
	config = rest.CopyConfig(config)
	config.Timeout = cmp.Or(config.Timeout, pageTimeout)
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	objects := client.Resource(vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalers")).Namespace(namespace)
	var vpas []VPA
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := objects.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			vpa, err := decodeVPA(item.Object)
			if err != nil {
				return nil, err
			}
			vpas = append(vpas, vpa)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return vpas, nil
		}
	}
}

func withRemedy(err error) error {
	var transport *url.Error
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w; install a VPA recommender, or read history with --prometheus or --usage", ErrNoCRD)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant the verb list on verticalpodautoscalers.autoscaling.k8s.io, or name with -n a namespace where you have it", err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w; log in again, or choose other credentials with --kubeconfig or --context", err)
	case errors.As(err, &transport) && !errors.Is(err, context.Canceled):
		return fmt.Errorf("the API server is unreachable: %w; check the network, --kubeconfig and --context", transport.Err)
	default:
		return err
	}
}
