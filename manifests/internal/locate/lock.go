package locate

import (
	"bytes"
	"fmt"
	"path"
	"regexp"

	"github.com/snugbot/snug/manifests/workload"
)

// A lock is why a file must not be edited.
type lock struct {
	reason  workload.Reason
	message string
}

// lock returns nil for a file that may be edited.
func (l *Locator) lock(name string) *lock {
	found, ok := l.locks[name]
	if !ok {
		found = l.findLock(name)
		l.locks[name] = found
	}
	return found
}

func (l *Locator) findLock(name string) *lock {
	repo := l.Baseline.Repo()
	// Every name here was read by the render, and is remembered.
	data, _ := repo.Read(name)
	switch {
	case l.Excluded(name):
		return &lock{workload.Policy, fmt.Sprintf("%s is excluded in .snug.yaml", name)}
	case generatedHeader.Match(header(data)):
		return &lock{workload.Generated, fmt.Sprintf("%s says that it is generated; change what generates it", name)}
	case sopsSignature.Match(data):
		return &lock{workload.Generated, fmt.Sprintf("%s is encrypted with SOPS; change it with sops", name)}
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if repo.Nested(dir) {
			return &lock{workload.NoSource, fmt.Sprintf("%s belongs to the repository in %s; change it there", name, dir)}
		}
	}
	if other := l.Sharing.With(name); other != "" {
		return &lock{workload.SharedSetting, fmt.Sprintf("%s also deploys %s, and %s has no layer of its own for an override; "+
			"name the overlay that the cluster deploys with --root, or list %[1]s under undeployed in .snug.yaml", other, name, l.Baseline.Path)}
	}
	return nil
}

var (
	generatedHeader = regexp.MustCompile(`(?im)@generated|\bauto-?generated\b|\bautomatically generated\b|(do not|don't) (\w+ )?(edit|modify)\b|` +
		`^#\W*(code |(this )?(file|manifest) (is |was )?)?generated (by|from|with)\b`)
	sopsSignature = regexp.MustCompile(`\bmac"?: "?ENC\[`)
)

// header returns the comments above a file's first content.
func header(data []byte) []byte {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	end := 0
	for line := range bytes.Lines(data) {
		if text := bytes.TrimSpace(line); len(text) > 0 && text[0] != '#' && !bytes.HasPrefix(text, []byte("---")) {
			break
		}
		end += len(line)
	}
	return data[:end]
}
