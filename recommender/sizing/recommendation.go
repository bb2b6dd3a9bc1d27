// Package sizing holds the rules that turn a recommendation into amounts for one container: VPA policy, caps, limits
// and rounding. They are pure functions, so that everything which applies a recommendation agrees.
package sizing

import (
	"time"

	"github.com/snugbot/snug/manifests/workload"
)

// A Recommendation is what usage says about one container. It is uncapped: policies change and history doesn't.
type Recommendation struct {
	workload.ContainerRef
	// Estimates lacks a resource that the source says nothing about.
	Estimates map[workload.Resource]Estimate
	// History is nil when the source is a VPA's status.
	History *History
	// Listed is the number of containers in a status that another recommender wrote, and otherwise zero. The
	// upstream recommender divides its pod minimum by it.
	Listed int
	// Doubt says why the data can justify a rise but no fall, as a phrase such as "the VPA reports LowConfidence".
	// It is empty for sound data.
	Doubt string
}

// An Estimate is the need for one resource. A request between the bounds is good enough to leave alone.
type Estimate struct {
	Lower, Target, Upper workload.Amount
}

// History is the evidence behind a Recommendation.
type History struct {
	// First and Last are the times of the oldest and the newest sample.
	First, Last time.Time
	Samples     int
	// Pods is the number of pods that were running at the end of the window.
	Pods int
	// Typical is the median usage, and Peak the highest.
	Typical, Peak workload.Amounts
	// OOMKills counts the kills in the window, and OOMMemory is the most that a killed container was seen to use.
	OOMKills  int
	OOMMemory workload.Amount
}
