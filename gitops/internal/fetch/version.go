package fetch

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

var (
	digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	commitPattern = regexp.MustCompile(`^[0-9a-f]{7,40}$`)
)

// isFixed reports whether a version is taken never to change its meaning: a whole version number, a digest or a commit.
func isFixed(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(strings.TrimPrefix(version, tagPrefix), "v"))
	return err == nil || digestPattern.MatchString(version) || len(version) == 40 && commitPattern.MatchString(version)
}

// newest returns the name that is written as the version is, or else the highest in its range. As with Helm, only a
// range that has a pre-release takes one, and an empty version is any release.
func newest(names []string, version string) (string, bool) {
	if version != "" && slices.Contains(names, version) {
		return version, true
	}
	within, err := semver.NewConstraint(cmp.Or(version, "*"))
	if err != nil {
		return "", false
	}
	_, build, _ := strings.Cut(version, "+") // a range ignores it
	var matches []*semver.Version
	for _, name := range names {
		v, err := semver.NewVersion(name)
		if err == nil && strings.Contains(name, ".") && within.Check(v) && (!isFixed(version) || build == "" || build == v.Metadata()) {
			matches = append(matches, v)
		}
	}
	if len(matches) == 0 {
		return "", false
	}
	return slices.MaxFunc(matches, func(a, b *semver.Version) int {
		return cmp.Or(a.Compare(b), strings.Compare(a.Original(), b.Original()))
	}).Original(), true
}

func noVersion(names []string) error {
	if last, ok := newest(names, ">=0.0.0-0"); ok {
		return fmt.Errorf("no version matches (the newest is %s)", last)
	}
	return fmt.Errorf("none of its %d versions matches", len(names))
}
