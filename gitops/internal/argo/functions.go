package argo

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// costly matches the functions that Sprig counts as repeatable but that are random, read the clock or make keys.
var costly = regexp.MustCompile(`^(gen[A-Z]|rand|bcrypt|htpasswd|derivePassword|encryptAES|shuffle|ago$)`)

// functions returns those of Argo CD that depend on nothing but their arguments.
func functions() template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	maps.DeleteFunc(all, func(name string, _ any) bool { return costly.MatchString(name) })
	maps.Copy(all, template.FuncMap{
		"normalize": normalize,
		"slugify":   slugify,
		"toYaml": func(value any) (string, error) {
			data, err := yaml.Marshal(value)
			return strings.TrimSuffix(string(data), "\n"), err
		},
		"fromYaml":      fromYAML[map[string]any],
		"fromYamlArray": fromYAML[[]any],
		// The built-in functions that make text are named so that they are charged too.
		"print": fmt.Sprint, "println": fmt.Sprintln, "printf": printf,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	return all
}

func fromYAML[T any](text string) (value T, err error) {
	err = yaml.Unmarshal([]byte(text), &value)
	return value, err
}

var wide = regexp.MustCompile(`%[^a-zA-Z%]*(\d{4}|\*)`)

func printf(format string, args ...any) (string, error) {
	if wide.MatchString(format) {
		return "", errTooMuch
	}
	return fmt.Sprintf(format, args...), nil
}

var (
	notInName = regexp.MustCompile(`[^-a-z0-9.]`)
	separator = regexp.MustCompile(`[-.]+`)
)

// normalize makes a text fit for an object's name.
func normalize(text string) string {
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}

// slugify takes [LENGTH [WHOLE-WORDS]] TEXT.
func slugify(args ...any) string {
	limit, wholeWords, slug := 50, true, ""
	for _, arg := range args {
		switch arg := arg.(type) {
		case int:
			limit = arg
		case bool:
			wholeWords = arg
		case string:
			slug = separator.ReplaceAllString(normalize(arg), "-")
		}
	}
	if limit <= 0 || len(slug) <= limit {
		return slug
	}
	if end := strings.LastIndex(slug[:limit+1], "-"); wholeWords && end > 0 {
		limit = end
	}
	return slug[:limit]
}
