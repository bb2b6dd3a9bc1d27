package render

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// readManifests passes over files that hold no Kubernetes object, even broken ones.
func readManifests(view *files.View, names []string) ([]workload.Object, error) {
	var objects []workload.Object
	for _, name := range names {
		data, err := view.Read(name)
		if err != nil {
			return nil, err
		}
		documents, err := splice.Parse(data)
		if err != nil && bytes.Contains(data, []byte("apiVersion")) {
			return nil, inFile(name, err)
		}
		for _, document := range documents {
			if object, ok := decode(document).(map[string]any); ok {
				objects = appendObjects(objects, object)
			}
		}
	}
	return objects, nil
}

func appendObjects(objects []workload.Object, object workload.Object) []workload.Object {
	switch kind := object.Text("kind"); {
	case strings.HasSuffix(kind, "List") && object["items"] != nil:
		for _, item := range object.List("items") {
			objects = appendObjects(objects, item)
		}
	case kind != "" && object.Text("apiVersion") != "":
		objects = append(objects, object)
	}
	return objects
}

// decode converts a node as kubectl would: keys and dates are text, and the last of two equal keys wins.
func decode(node *yaml.Node) any {
	switch node.Kind {
	case yaml.AliasNode:
		return decode(node.Alias)
	case yaml.MappingNode:
		object := make(map[string]any, len(node.Content)/2)
		for i := 0; i+1 < len(node.Content); i += 2 {
			object[node.Content[i].Value] = decode(node.Content[i+1])
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = decode(item)
		}
		return list
	}
	switch node.ShortTag() {
	case yaml.NodeTagNull:
		return nil
	case yaml.NodeTagBool, yaml.NodeTagInt, yaml.NodeTagFloat:
		var value any
		if node.Decode(&value) == nil {
			return value
		}
	}
	return node.Value
}

var linePrefix = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)

// inFile words a parser's error as FILE:LINE: PROBLEM.
func inFile(name string, err error) error {
	match := linePrefix.FindStringSubmatch(err.Error())
	if match[1] != "" {
		name += ":" + match[1]
	}
	return &Error{Summary: name + " is not valid YAML", Cause: fmt.Errorf("%s: %s", name, err.Error()[len(match[0]):])}
}
