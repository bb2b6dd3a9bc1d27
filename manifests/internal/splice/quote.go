package splice

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

var (
	// quantity matches amounts with a unit, which need no parser to tell that they are strings.
	quantity = regexp.MustCompile(`^[0-9.]+(m|[kKMGTP]i?)$`)
	// syntax matches text that would not be read as one plain scalar.
	syntax = regexp.MustCompile("^$|^[ ?:,\\[\\]{}#&*!|>'\"%@`]|^(-$|- |---|\\.\\.\\.)|: | #|[ :]$|\t")
	// oldScalar matches what YAML 1.1 reads as no string although Go's parsers do, such as the number 1:30.
	oldScalar = regexp.MustCompile(`^([-+]?[0-9][0-9_]*(:[0-5]?[0-9])*(\.[0-9_]*)?|=|<<)$`)
	// jsonString matches a string in valid JSON.
	jsonString = regexp.MustCompile(`"([^"\\]|\\.)*"`)
	// surrogate matches the start of a JSON escape for half a character.
	surrogate = regexp.MustCompile(`\\u[dD][89abAB]`)
)

// canBePlain reports whether text reads back as the same string without quotes.
func canBePlain(text string, inFlow bool) bool {
	if quantity.MatchString(text) {
		return true
	}
	n := yaml.Node{Kind: yaml.ScalarNode, Value: text}
	return fitsPlain(text, inFlow) && !oldScalar.MatchString(text) &&
		n.ShortTag() == yaml.NodeTagString && !yaml.IsValueNonString(text)
}

// fitsPlain reports whether text without quotes is one scalar, of whatever type.
func fitsPlain(text string, inFlow bool) bool {
	return isPrintable(text) && !syntax.MatchString(text) && (!inFlow || !strings.ContainsAny(text, ",[]{}?"))
}

// isPrintable reports whether text can stand on one line without escapes.
func isPrintable(text string) bool { return !strings.ContainsFunc(text, needsEscape) }

func needsEscape(r rune) bool {
	return r < ' ' && r != '\t' || r >= 0x7f && r < 0xa0 || isBreak(r) || r == 0xfeff || r == 0xfffe || r == 0xffff
}

// quoted puts text in the given quotes, or in double quotes if it needs escapes.
func quoted(text string, quote yaml.Style) string {
	if quote == yaml.SingleQuotedStyle && isPrintable(text) {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return `"` + escaped(text) + `"`
}

// escaped prepares text for double quotes, with only the escapes that YAML and JSON share.
func escaped(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch i := strings.IndexRune("\"\\\n\r\t", r); {
		case i >= 0:
			out.WriteString(`\` + `"\nrt`[i:i+1])
		case needsEscape(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// withoutSurrogates makes JSON that escapes a character such as an emoji in two halves readable as YAML. Every value
// keeps its line and column.
func withoutSurrogates(text string) string {
	if !surrogate.MatchString(text) || !json.Valid([]byte(strings.TrimPrefix(text, byteOrderMark))) {
		return text
	}
	return jsonString.ReplaceAllStringFunc(text, func(old string) string {
		var value string
		if !surrogate.MatchString(old) || json.Unmarshal([]byte(old), &value) != nil {
			return old
		}
		short := quoted(value, yaml.DoubleQuotedStyle)
		if room := utf8.RuneCountInString(old) - utf8.RuneCountInString(short); room >= 0 {
			return short + spaces(room)
		}
		return old
	})
}
