package pulls

import (
	"regexp"
	"strings"
	"unicode"
)

// oneLine replaces what would end a line or hide in it.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
}

// code returns a code span, in which no forge sees a mention, a link or HTML. It is safe in a table.
func code(text string) string {
	return "`" + strings.NewReplacer("`", "'", "|", "¦").Replace(oneLine(text)) + "`"
}

var (
	plainWord  = regexp.MustCompile(`^["(]*[\pL\pN][\pL\pN'%×-]*(\.\pN+[\pL%×]*)?[")]*$`)
	wordAndEnd = regexp.MustCompile(`^(.+?)([.,;:]*)$`)
)

// prose returns a sentence that may hold names from manifests. Each word that isn't plain becomes a code span.
func prose(text string) string {
	words := strings.Fields(oneLine(text))
	for i, word := range words {
		if parts := wordAndEnd.FindStringSubmatch(word); !plainWord.MatchString(parts[1]) && word != "→" {
			words[i] = code(parts[1]) + parts[2]
		}
	}
	return strings.Join(words, " ")
}

// list joins items as a sentence does.
func list(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

func each[T any](items []T, word func(T) string) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return words
}
