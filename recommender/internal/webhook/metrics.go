package webhook

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// An outcome is what became of a new pod.
type outcome string

const (
	sized         outcome = "sized"
	unchanged     outcome = "unchanged"
	noVPA         outcome = "no-vpa"
	invalidPolicy outcome = "invalid-policy"
	paused        outcome = "paused"
)

var (
	outcomes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "snug_webhook_pods_total", Help: "New pods, by what the webhook did with them.",
	}, []string{"outcome"})
	failures = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "snug_webhook_failures_total", Help: "Objects that were admitted unchecked because of an error.",
	}, []string{"kind"})
)
