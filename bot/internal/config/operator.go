package config

import (
	"regexp"

	"github.com/snugbot/snug/manifests"
)

func operator(v value) (manifests.Operator, error) {
	var o manifests.Operator
	err := v.fields(keys{
		"group":     into(&o.Group, value.text),
		"kind":      into(&o.Kind, value.text),
		"each":      into(&o.Each, objectPath),
		"workload":  into(&o.Workload, kind),
		"name":      into(&o.Name, namePattern),
		"container": into(&o.Container, namePattern),
		"resources": into(&o.Resources, objectPath),
		"replicas":  into(&o.Replicas, objectPath),
		"heap":      into(&o.Heap, boolean),
		"preset":    into(&o.Preset, boolean),
	})
	if err == nil && (o.Group == "" || o.Kind == "" || o.Workload == "" || o.Name == "" || o.Container == "" || o.Resources == "") {
		err = v.errorf("an operator needs group, kind, workload, name, container and resources")
	}
	return o, err
}

var (
	validObjectPath  = regexp.MustCompile(`^([\w-]+(\[[\w-]+\])?\.)*[\w-]+$`)
	validNamePattern = regexp.MustCompile(`^([a-z0-9.-]|\{(name|item|label [^{}\s]+)\})+$`)
)

func objectPath(v value) (string, error) {
	text, err := v.text()
	if err == nil && !validObjectPath.MatchString(text) {
		err = v.errorf("%q is no path; write keys with dots between them, such as podTemplate.spec.containers[app].resources", text)
	}
	return text, err
}

func namePattern(v value) (string, error) {
	text, err := v.text()
	if err != nil || !validNamePattern.MatchString(text) {
		return "", v.errorf(`write a name in quotes, which may hold {name}, {item} and {label KEY}, such as "{name}-server"`)
	}
	return text, nil
}
