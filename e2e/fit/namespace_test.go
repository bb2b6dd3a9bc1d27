package fit_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/snugbot/snug/e2e/internal/lab"
)

var kube = lab.Shared(lab.StartBareKube)

// A namespace is one on the real server.
type namespace string

func core(t *testing.T) *typedcorev1.CoreV1Client {
	return typedcorev1.NewForConfigOrDie(kube(t).Config)
}

// newNamespace returns one whose rules are in force.
func newNamespace(t *testing.T, rules string) namespace {
	t.Helper()
	n := namespace(strings.ToLower(rand.Text()))
	kube(t).Kubectl(t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: \""+string(n)+"\"}\n"+rules, "create", "--validate=false", "-n", string(n), "-f", "-")
	lab.Eventually(t, func() error {
		_, err := core(t).ServiceAccounts(string(n)).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	n.awaitQuotas(t)
	return n
}

// deploy applies Deployments, and waits until they have their pods.
func (n namespace) deploy(t *testing.T, manifests ...string) {
	t.Helper()
	kube(t).Kubectl(t, strings.Join(manifests, ""), "create", "--validate=false", "-n", string(n), "-f", "-")
	lab.Eventually(t, func() error {
		const counts = `jsonpath={range .items[*]}{.spec.replicas}/{.status.replicas} {end}`
		for pair := range strings.FieldsSeq(kube(t).Kubectl(t, "", "get", "deployments", "-n", string(n), "-o", counts)) {
			if want, got, _ := strings.Cut(pair, "/"); got != want {
				return fmt.Errorf("a Deployment has %q of %s pods", got, want)
			}
		}
		return nil
	})
}

// awaitQuotas waits for the status without which a quota admits nothing.
func (n namespace) awaitQuotas(t *testing.T) {
	t.Helper()
	lab.Eventually(t, func() error {
		quotas, err := core(t).ResourceQuotas(string(n)).List(t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, quota := range quotas.Items {
			if len(quota.Status.Used) < len(quota.Spec.Hard) {
				return fmt.Errorf("quota %s has no status", quota.Name)
			}
		}
		return nil
	})
}

// createPods creates pods from a Deployment's template, and returns the first refusal.
func (n namespace) createPods(t *testing.T, manifest string, count int) (refusal error) {
	t.Helper()
	var deployment appsv1.Deployment
	if err := yaml.UnmarshalStrict([]byte(manifest), &deployment); err != nil {
		t.Fatal(err)
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: deployment.Name + "-"}, Spec: deployment.Spec.Template.Spec}
	for i := 0; i < count && refusal == nil; i++ {
		lab.Eventually(t, func() error {
			// Admission reads quotas from a cache, which may lag.
			if _, refusal = core(t).Pods(string(n)).Create(t.Context(), pod, metav1.CreateOptions{}); refusal != nil && strings.Contains(refusal.Error(), "status unknown for quota") {
				return refusal
			}
			return nil
		})
	}
	return refusal
}
