package deployer

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

var (
	apiVersionLine = regexp.MustCompile(`(?m)^apiVersion:`)
	kindLine       = regexp.MustCompile(`(?m)^kind:`)
)

// HoldsObjects reports whether a file is a manifest. One that looks like it and is broken counts, so that its render
// says what is wrong.
func HoldsObjects(data []byte) bool {
	if apiVersionLine.Match(data) && kindLine.Match(data) {
		return true
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			return !errors.Is(err, io.EOF) && bytes.Contains(data, []byte("apiVersion"))
		}
		if node := yaml.NewRNode(&document); node.Field("apiVersion") != nil && node.Field("kind") != nil {
			return true
		}
	}
}
