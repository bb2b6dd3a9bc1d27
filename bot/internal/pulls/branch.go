package pulls

import (
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/snugbot/snug/bot/internal/config"
	"github.com/snugbot/snug/gitops"
	"github.com/snugbot/snug/manifests/workload"
)

// An Owner tells apart the bots that share a repository: by the name of the cluster or, without one, by what it deploys.
type Owner struct {
	Cluster string `json:"cluster,omitempty"`
	// Roots is a digest.
	Roots string `json:"roots,omitempty"`
}

// NewOwner returns the same Owner however the paths of roots and values are ordered and spelt. Names are whatever else
// chooses what is deployed.
func NewOwner(cluster string, paths []string, names ...string) Owner {
	clean := each(paths, func(name string) string { return path.Clean(filepath.ToSlash(name)) })
	slices.Sort(clean)
	deployed := strings.TrimSpace(strings.Join(append(slices.Compact(clean), names...), "\n"))
	if cluster != "" || deployed == "" {
		return Owner{Cluster: cluster}
	}
	return Owner{Roots: digest(deployed)}
}

// A Bot is who runs, and the branch that it proposes to.
type Bot struct {
	Owner
	Base string
	// Discovered has the root of each workload, if the Owner is empty: that is then all that tells two clusters apart.
	Discovered map[workload.Ref]string
}

// wrote reports whether a marker is this bot's. Roots are those of Discovered.
func (b Bot) wrote(m Marker, roots []string) bool {
	here := func(move Move) bool { return move.Root == "" || slices.Contains(roots, move.Root) }
	there := func(move Move) bool { root, ok := b.Discovered[move.Ref]; return ok && root != move.Root }
	return m.Owner == b.Owner && slices.ContainsFunc(m.Moves, here) && !slices.ContainsFunc(m.Moves, there)
}

// The trailers of a commit say whose it is and what it holds, also when the run that pushed it got no further.
const (
	ownerTrailer   = "Snug-Owner"
	amountsTrailer = "Snug-Amounts"
)

func (b Bot) id() string {
	return fmt.Sprintf("v%d %s", markerVersion, digest(b.Cluster+"\n"+b.Roots+"\n"+b.Base))
}

// groupName returns a name that is the same in every run.
func groupName(by config.Grouping, ref workload.Ref) string {
	switch by {
	case config.AllTogether:
		return "all"
	case config.ByNamespace:
		return "namespace." + ref.Namespace
	default:
		return strings.TrimPrefix(ref.Namespace+"."+strings.ToLower(ref.Kind)+"."+ref.Name, ".")
	}
}

// branchName returns a group's branch, or for a later attempt another one. All are in one folder, so none can be the
// folder of another.
func (o Owner) branchName(group string, attempt int) string {
	name := branchPart(group)
	if o.Cluster != "" {
		name = branchPart(o.Cluster) + "_" + name
	}
	if attempt > 1 {
		name += "_" + strconv.Itoa(attempt)
	}
	return "snug/" + name
}

var unsafeInBranch = regexp.MustCompile(`[^a-z0-9.-]+|\.\.+|^\.|\.(lock)?$`)

// branchPart returns text if Git and file systems take it as a name, and otherwise a likeness that is as unique.
func branchPart(text string) string {
	const longest = 100
	safe := unsafeInBranch.ReplaceAllString(text, "-")
	if safe == text && len(text) <= longest {
		return text
	}
	return fmt.Sprintf("%.*s-%.4x", longest, safe, sha256.Sum256([]byte(text)))
}

// mine reports whether a branch has nothing but a commit of this bot.
func (w World) mine(branch gitops.Branch) bool {
	return branch.Ours && branch.Trailers[ownerTrailer] == w.Memory.id()
}

// freeBranch returns the first of a group's branches that holds nobody else's work. It stops at an open pull request that
// may be this bot's and can't be trusted, and returns that too: a second one would say the same.
func (w World) freeBranch(group string) (string, *Record) {
	for attempt := 1; ; attempt++ {
		name := w.Memory.branchName(group, attempt)
		branch, exists := w.Branch(name)
		record := w.Memory.onBranch[name]
		switch {
		case record == nil && (!exists || w.mine(branch)):
			return name, nil
		case record != nil && record.Distrust != "" && record.Base == w.Base.Name && !record.elsewhere && (!branch.Ours || w.mine(branch) || record.newer):
			return name, record
		}
	}
}
