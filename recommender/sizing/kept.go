package sizing

// KeptLabel marks a VPA that the recommender keeps for a workload without one. It goes when the workload gets its own.
const KeptLabel = "snugbot.io/kept"

// Kept reports whether a VPA has the KeptLabel.
func Kept(vpa *VPA) bool {
	return vpa.Labels[KeptLabel] == "true"
}
