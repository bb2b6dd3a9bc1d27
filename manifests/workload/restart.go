package workload

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// A Restart says what becomes of running pods when their template changes.
type Restart struct {
	Strategy Strategy
	// surge and unavailable are a count or a percentage, for the Rolling strategy.
	surge, unavailable string
}

// A Strategy is a way of replacing pods.
type Strategy int

// The strategies.
const (
	Rolling  Strategy = iota // a few at a time
	Recreate                 // all stop before the first new one starts
	OnDelete                 // none is replaced until somebody deletes it
	NextRun                  // the pods of a Job are left to finish
)

// Downtime reports whether there is a moment when none of so many replicas runs.
func (r Restart) Downtime(replicas int) bool {
	if r.Strategy != Rolling {
		return r.Strategy == Recreate && replicas > 0
	}
	unavailable := scaled(r.unavailable, replicas, false)
	if unavailable == 0 && scaled(r.surge, replicas, true) == 0 {
		unavailable = 1
	}
	return replicas > 0 && unavailable >= replicas
}

// Surge returns how many pods a rollout runs beyond so many replicas.
func (r Restart) Surge(replicas int) int {
	return max(scaled(r.surge, replicas, true), 0)
}

func scaled(countOrPercent string, total int, roundUp bool) int {
	value := intstr.Parse(countOrPercent)
	// Text that is neither, such as a ${VARIABLE}, counts as none.
	count, _ := intstr.GetScaledValueFromIntOrPercent(&value, total, roundUp)
	return count
}

func restart(object Object) Restart {
	rolling := func(options Object, surge, unavailable string) Restart {
		return Restart{surge: cmp.Or(options.Text("maxSurge"), surge), unavailable: cmp.Or(options.Text("maxUnavailable"), unavailable)}
	}
	spec := object.Map("spec")
	switch kind := object.Text("kind"); {
	case kind == "CronJob" || kind == "Job":
		return Restart{Strategy: NextRun}
	case kind == "ReplicaSet" || spec.Text("updateStrategy", "type") == "OnDelete":
		return Restart{Strategy: OnDelete}
	case kind == "StatefulSet" || kind == "DaemonSet":
		return rolling(spec.Map("updateStrategy", "rollingUpdate"), "0", "1")
	case spec.Text("strategy", "type") == "Recreate":
		return Restart{Strategy: Recreate}
	case spec.Map("strategy", "blueGreen") != nil:
		return rolling(nil, "100%", "0")
	case kind == "Rollout":
		return rolling(spec.Map("strategy", "canary"), "25%", "25%")
	default:
		return rolling(spec.Map("strategy", "rollingUpdate"), "25%", "25%")
	}
}
