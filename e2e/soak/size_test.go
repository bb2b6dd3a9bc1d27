package soak

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/snugbot/snug/e2e/internal/lab"
)

// A team is a namespace of Deployments, each with a VPA and pods of two containers.
const (
	teamWorkloads = 20
	replicas      = 5
	teamPods      = teamWorkloads * replicas
)

// BenchmarkSize weighs the recommender and the webhook in a cluster that grows tenfold.
func BenchmarkSize(b *testing.B) {
	c := newCluster(b)
	var teams []string
	for _, pods := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			for len(teams) < pods/teamPods {
				teams = append(teams, fmt.Sprint("team", len(teams)))
				c.addTeam(b, teams[len(teams)-1])
			}
			for b.Loop() {
				c.weighParts(b, teams)
			}
		})
	}
}

// addTeam also queues a sample of each pod for each of the last 28 days.
func (c *cluster) addTeam(b *testing.B, name string) {
	must(b, c.apply(b.Context(), namespace(name, false)))
	for i := range teamWorkloads {
		app := fmt.Sprint("app", i)
		must(b, c.apply(b.Context(), deployment(name, app, replicas, container("app")+","+container("proxy")), vpa(name, app)))
	}
	var pods corev1.PodList
	lab.Eventually(b, func() error {
		if must(b, c.List(b.Context(), &pods, client.InNamespace(name))); len(pods.Items) < teamPods {
			return fmt.Errorf("%s has %d pods", name, len(pods.Items))
		}
		return nil
	})
	usage := lab.Usage{CPU: "250m", Memory: "300Mi"}
	for _, pod := range pods.Items {
		samples := make([]lab.Sample, 28)
		for i := range samples {
			samples[i] = lab.Sample{Pod: pod.Name, Time: time.Now().AddDate(0, 0, i-27), Usage: map[string]lab.Usage{"app": usage, "proxy": usage}}
		}
		c.metrics.Feed(name, samples...)
	}
}

// weighParts lets one recommender gather the history. It weighs a second, which starts from the checkpoints.
func (c *cluster) weighParts(b *testing.B, teams []string) {
	const interval, passes = 10 * time.Second, 5
	await := func(more int) {
		for _, team := range teams {
			c.metrics.Await(b, team, more)
		}
	}
	first := c.start(b, "recommender", "--interval", "1s")
	await(0)
	first.Stop()

	began := time.Now()
	recommender := c.start(b, "recommender", "--interval", interval.String())
	lab.Eventually(b, func() error {
		if served := recommender.read(b)[`snug_recommender_vpas{reason="MeasuredBySnug"}`]; int(served) != len(teams)*teamWorkloads {
			return fmt.Errorf("%v VPAs are served", served)
		}
		return nil
	})
	b.ReportMetric(time.Since(began).Seconds(), "start-s")
	before := recommender.read(b)
	time.Sleep(passes * interval)
	after := recommender.read(b)
	b.ReportMetric((after[cpu]-before[cpu])/passes, "cpu-s/pass")
	recommender.Stop()

	webhook := c.startWebhook(b)
	for name, last := range map[string]reading{"recommender": after, "webhook": webhook.read(b)} {
		b.ReportMetric(last[heap]/mebibyte, name+"-heap-Mi")
		b.ReportMetric(last[resident]/mebibyte, name+"-resident-Mi")
	}
	webhook.Stop()
}
