package lab

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

const metricsPath = "/apis/metrics.k8s.io/v1beta1"

// Metrics stands in for metrics-server, behind the API server's aggregation and RBAC.
type Metrics struct {
	mu     sync.Mutex
	spaces map[string]*metricsSpace
}

type metricsSpace struct {
	// queues has the samples that wait, by pod. The first of each is on show.
	queues map[string][]Sample
	lists  int
	down   bool
}

// A Sample is what a pod's containers used at one time.
type Sample struct {
	Pod  string
	Time time.Time
	// Usage is keyed by container.
	Usage map[string]Usage
}

// Usage holds two quantities, such as 250m and 300Mi.
type Usage struct{ CPU, Memory string }

// StartMetrics registers the metrics API with a cluster, and waits until it answers there.
func StartMetrics(t testing.TB, kube *Kube) *Metrics {
	t.Helper()
	m := &Metrics{spaces: map[string]*metricsSpace{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+metricsPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: metricsv1.SchemeGroupVersion.String(),
			APIResources: []metav1.APIResource{{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: []string{"list"}}},
		})
	})
	mux.HandleFunc("GET "+metricsPath+"/namespaces/{namespace}/pods", m.list)
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)

	kube.Kubectl(t, fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {namespace: kube-system, name: metrics}, spec: {type: ExternalName, externalName: localhost}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: kube-system, name: metrics, port: %d}
`, server.Listener.Addr().(*net.TCPAddr).Port), "apply", "-f", "-")
	Eventually(t, func() error { return kube.answers(metricsPath + "/namespaces/kube-system/pods")(t.Context()) })
	return m
}

// in runs a function on a namespace, under the lock.
func (m *Metrics) in(namespace string, do func(*metricsSpace)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spaces[namespace] == nil {
		m.spaces[namespace] = &metricsSpace{queues: map[string][]Sample{}}
	}
	do(m.spaces[namespace])
}

// Feed replaces the samples of the pods that it names. Each request for the namespace shows the next of each pod, and
// the last stays on show. So a day of hourly samples, dated in the past, passes in 24 requests.
func (m *Metrics) Feed(namespace string, samples ...Sample) {
	m.in(namespace, func(s *metricsSpace) {
		for _, sample := range samples {
			delete(s.queues, sample.Pod)
		}
		for _, sample := range samples {
			s.queues[sample.Pod] = append(s.queues[sample.Pod], sample)
		}
	})
}

// Clear takes all of a namespace's pods off show.
func (m *Metrics) Clear(namespace string) {
	m.in(namespace, func(s *metricsSpace) { clear(s.queues) })
}

// Hourly returns a pod's samples for each of so many hours up to now, the oldest first.
func Hourly(pod string, hours int, usage map[string]Usage) []Sample {
	samples := make([]Sample, hours+1)
	for i := range samples {
		samples[i] = Sample{Pod: pod, Time: time.Now().Add(time.Duration(i-hours) * time.Hour), Usage: usage}
	}
	return samples
}

// SetDown makes requests for a namespace fail, or work again.
func (m *Metrics) SetDown(namespace string, down bool) {
	m.in(namespace, func(s *metricsSpace) { s.down = down })
}

// Await waits until all that was fed to a namespace has been shown, and so many more requests have come.
func (m *Metrics) Await(t testing.TB, namespace string, more int) {
	t.Helper()
	var want int
	m.in(namespace, func(s *metricsSpace) {
		want = s.lists + more
		for _, queue := range s.queues {
			want = max(want, s.lists+len(queue)+more)
		}
	})
	Eventually(t, func() (err error) {
		m.in(namespace, func(s *metricsSpace) {
			if s.lists < want {
				err = fmt.Errorf("the metrics of %s were listed %d times, want %d", namespace, s.lists, want)
			}
		})
		return err
	})
}

func (m *Metrics) list(w http.ResponseWriter, request *http.Request) {
	namespace := request.PathValue("namespace")
	list := metricsv1.PodMetricsList{TypeMeta: metav1.TypeMeta{APIVersion: metricsv1.SchemeGroupVersion.String(), Kind: "PodMetricsList"}}
	m.in(namespace, func(s *metricsSpace) {
		if s.lists++; s.down {
			http.Error(w, "the stand-in is down", http.StatusServiceUnavailable)
			return
		}
		for pod, queue := range s.queues {
			list.Items = append(list.Items, queue[0].metrics(namespace))
			s.queues[pod] = slices.Delete(queue, 0, min(1, len(queue)-1))
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(list)
	})
}

func (s Sample) metrics(namespace string) metricsv1.PodMetrics {
	pod := metricsv1.PodMetrics{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.Pod},
		Timestamp:  metav1.NewTime(s.Time), Window: metav1.Duration{Duration: 15 * time.Second},
	}
	for name, usage := range s.Usage {
		pod.Containers = append(pod.Containers, metricsv1.ContainerMetrics{Name: name, Usage: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(usage.CPU), corev1.ResourceMemory: resource.MustParse(usage.Memory),
		}})
	}
	return pod
}
