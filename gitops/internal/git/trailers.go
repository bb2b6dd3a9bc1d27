package git

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/object"
)

const sealKey = "Snug-Seal"

var trailerLine = regexp.MustCompile(`^([A-Za-z0-9-]+): ([^\r\n\x00]*)$`)

// compose returns a commit's message up to its seal, which ends the paragraph of trailers.
func compose(text string, trailers map[string]string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", errors.New("the commit has no message")
	}
	lines := []string{text, ""}
	for _, key := range slices.Sorted(maps.Keys(trailers)) {
		line := key + ": " + trailers[key]
		if match := trailerLine.FindStringSubmatch(line); match == nil || match[1] != key || key == sealKey {
			return "", fmt.Errorf("%q can't be a trailer of a commit", line)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n") + "\n", nil
}

// trailers returns those in the last paragraph of a message, without the seal.
func trailers(message string) map[string]string {
	found := map[string]string{}
	paragraphs := strings.Split(strings.TrimSpace(message), "\n\n")
	if len(paragraphs) < 2 {
		return found
	}
	for line := range strings.SplitSeq(paragraphs[len(paragraphs)-1], "\n") {
		if match := trailerLine.FindStringSubmatch(line); match != nil && match[1] != sealKey {
			found[match[1]] = match[2]
		}
	}
	return found
}

// seal returns the last line of a commit's message: a digest of its parents, its files and the rest of the message.
// A commit on top, an amendment and a rebase each change one of those, so they show without any history. It guards
// people's work against snug; it is no signature.
func seal(commit *object.Commit, message string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", commit.ParentHashes, commit.TreeHash, message))
	return fmt.Sprintf("%s: v1 %x\n", sealKey, sum[:12])
}

func isSealed(commit *object.Commit) bool {
	last := lastLine(commit.Message)
	return last == seal(commit, strings.TrimSuffix(commit.Message, last))
}

func lastLine(message string) string {
	return message[strings.LastIndex(strings.TrimSuffix(message, "\n"), "\n")+1:]
}
