package fetch

import (
	"fmt"
	"time"
)

// The limits that docs/charts.md states.
const (
	maxReply       = 100 << 20 // an index, an archive, a file or a list of references
	maxChart       = 100 << 20 // unpacked
	maxChartFiles  = 20_000
	maxYAML        = 8 << 20 // parsed at a time
	maxListings    = 1_000_000
	maxTags        = 100_000
	maxPack        = 512 << 20
	maxPackObjects = 1_000_000
	maxGitObject   = 128 << 20
	maxGitSize     = 2 << 30 // of a pack's objects, and of a commit's files
	maxGitFiles    = 200_000
	maxGitPath     = 4096

	maxConnect = 10 * time.Second
	maxSilence = 30 * time.Second
	maxTime    = 5 * time.Minute // for one Remote
	maxAge     = 30 * 24 * time.Hour
)

func tooLarge(what string, limit int64) error {
	return fmt.Errorf("%s is larger than %d MiB", what, limit>>20)
}
