package soak

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/snugbot/snug/e2e/internal/lab"
)

const mebibyte = 1 << 20

// A part is one of the services, and what its present process has reported.
type part struct {
	*lab.Service
	args     []string
	readings []reading
}

// A reading has a process's metrics, by their name and labels.
type reading map[string]float64

const (
	heap       = "go_gc_heap_live_bytes"
	goroutines = "go_goroutines"
	resident   = "process_resident_memory_bytes"
	cpu        = "process_cpu_seconds_total"
)

func (c *cluster) start(t testing.TB, args ...string) *part {
	t.Helper()
	p := &part{args: append(args, "--kubeconfig", c.Kubeconfig, "--home", "snug")}
	p.Service = lab.StartSnug(t, p.args...)
	return p
}

func (c *cluster) startWebhook(t testing.TB) *part {
	t.Helper()
	address := fmt.Sprint("127.0.0.1:", lab.FreePorts(t, 1)[0])
	return c.start(t, "webhook", "--listen", address, "--url", "https://"+address)
}

// read starts a leader again that has ended for the loss of its Lease, as a kubelet would: on a busy machine the API
// server can be away for that long. Any other end fails the test.
func (p *part) read(t testing.TB) reading {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.URL+"/metrics", nil)
	must(t, err)
	var text []byte
	reply, err := http.DefaultClient.Do(request)
	if err == nil {
		defer reply.Body.Close()
		text, err = io.ReadAll(reply.Body)
	}
	if err != nil {
		if p.Stop(); !strings.Contains(p.Tail(), "leader election lost") {
			t.Fatalf("the %s has stopped answering: %v", p.args[0], err)
		}
		t.Logf("the %s lost its Lease, and is started again", p.args[0])
		p.Service, p.readings = lab.StartSnug(t, p.args...), nil
		return p.read(t)
	}
	found := reading{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			found[name] = number
		}
	}
	return found
}

// A gauge may end higher than it began by a share of itself and a little more.
type gauge struct {
	name         string
	share, slack float64
}

var gauges = []gauge{{heap, 0.05, mebibyte / 2}, {goroutines, 0, 3}}

// growth compares the second fifth of the readings with the last. It takes the lowest of each, since work that is
// under way adds to a reading and a leak adds to all.
func (g gauge) growth(readings []reading) (early, late float64, grown bool) {
	values := make([]float64, len(readings))
	for i, each := range readings {
		values[i] = each[g.name]
	}
	fifth := len(values) / 5
	early, late = slices.Min(values[fifth:2*fifth]), slices.Min(values[len(values)-fifth:])
	return early, late, late > early*(1+g.share)+g.slack
}

func TestALeakIsGrowthAndWorkIsNot(t *testing.T) {
	var leaking, working []reading
	for i := range 100 {
		leaking = append(leaking, reading{heap: float64(10*mebibyte + i*20_000), goroutines: float64(50 + i/10)})
		working = append(working, reading{heap: float64(min(i, 10)*mebibyte + i%7*mebibyte), goroutines: float64(50 + i%7*i)})
	}
	for _, g := range gauges {
		if _, _, grown := g.growth(leaking); !grown {
			t.Errorf("a leak passes for %s", g.name)
		}
		if _, _, grown := g.growth(working); grown {
			t.Errorf("work passes for a leak of %s", g.name)
		}
	}
}
