package sources

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/snugbot/snug/e2e/internal/lab"
	"github.com/snugbot/snug/recommender"
)

const csvContainers = 225

// export writes 28 days with a row every five minutes. That is 1.8 million rows for each pod of a workload.
func export(b *testing.B, pods int) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "usage.csv"))
	if err != nil {
		b.Fatal(err)
	}
	text, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	fmt.Fprintln(text, "timestamp,namespace,workload,pod,container,cpu_cores,memory_bytes")
	for i := range csvContainers * pods {
		name := fmt.Sprintf("shop,app%03d,app%03[1]d-%d,app", i/pods, i%pods)
		for at := ago(28 * day); at.Before(end); at = at.Add(5 * time.Minute) {
			fmt.Fprintf(text, "%d,%s,%.3f,%d\n", at.Unix(), name, random.Float64(), mi+random.IntN(1000*mi))
		}
	}
	if err := errors.Join(text.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

// BenchmarkUsageFile recommends from a file, and then has awk sum it. More pods mean more rows and the same heap.
func BenchmarkUsageFile(b *testing.B) {
	awk := lab.Program(b, "awk")
	for _, pods := range []int{1, 4} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			path := export(b, pods)
			var reading, summing time.Duration
			for b.Loop() {
				started := time.Now()
				if got := len(read(b, recommender.Source{UsageFile: path}).Recommendations); got != csvContainers {
					b.Fatalf("read %d containers", got)
				}
				reading, started = reading+time.Since(started), time.Now()
				if err := exec.CommandContext(b.Context(), awk, "-F,", "{ cpu[$3] += $6; memory[$3] += $7 }", path).Run(); err != nil {
					b.Fatal(err)
				}
				summing += time.Since(started)
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(reading)/float64(summing), "times-awk")
			b.ReportMetric(float64(memory.HeapSys)/mi, "heap-Mi")
		})
	}
}
