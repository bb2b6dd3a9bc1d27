// Package soak runs the recommender, the webhook and the bot for long and at size, and weighs their processes.
package soak

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/snugbot/snug/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A cluster has a metrics API, and the namespace snug as the services' home.
type cluster struct {
	*lab.Kube
	client.Client
	metrics *lab.Metrics
}

func newCluster(t testing.TB) *cluster {
	t.Helper()
	c, kinds := &cluster{Kube: lab.StartKube(t)}, runtime.NewScheme()
	must(t, scheme.AddToScheme(kinds))
	must(t, vpav1.AddToScheme(kinds))
	var err error
	c.Client, err = client.New(c.Config, client.Options{Scheme: kinds})
	must(t, err)
	c.metrics = lab.StartMetrics(t, c.Kube)
	must(t, c.apply(t.Context(), namespace("snug", false)))
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *cluster) apply(ctx context.Context, texts ...string) error {
	for _, text := range texts {
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object(text)), client.FieldOwner("test"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

func object(text string) *unstructured.Unstructured {
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &parsed.Object); err != nil {
		panic(err)
	}
	return parsed
}

// feed shows a present sample of each of a namespace's pods, and returns those.
func (c *cluster) feed(ctx context.Context, namespace string, usage lab.Usage) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.List(ctx, &pods, client.InNamespace(namespace))
	c.metrics.Clear(namespace)
	for _, pod := range pods.Items {
		sample := lab.Sample{Pod: pod.Name, Time: time.Now(), Usage: map[string]lab.Usage{}}
		for _, container := range pod.Spec.Containers {
			sample.Usage[container.Name] = usage
		}
		c.metrics.Feed(namespace, sample)
	}
	return pods.Items, err
}

func namespace(name string, labelled bool) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {snugbot.io/recommend: "%t"}}}`, name, labelled)
}

func container(name string) string {
	return fmt.Sprintf(`{name: %s, image: example.com/app:1, resources: {requests: {cpu: "2", memory: 2Gi}}}`, name)
}

func deployment(namespace, name string, replicas int, containers string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {
  replicas: %d, revisionHistoryLimit: 1, strategy: {type: Recreate}, selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [%[4]s]}}}}`, namespace, name, replicas, containers)
}

// vpa returns one that has the webhook size a Deployment of the same name.
func vpa(namespace, name string) string {
	return fmt.Sprintf(`{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {namespace: %s, name: %s},
  spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[2]s}, updatePolicy: {updateMode: Initial}}}`, namespace, name)
}
