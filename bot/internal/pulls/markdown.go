package pulls

import (
	"regexp"
	"strconv"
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
	plainWord = regexp.MustCompile(`^["(]*[\pL\pN][\pL\pN'%×-]*(\.\pN+[\pL%×]*)?[")]*$`)
	// ticket is what forges link to an issue, such as GH-12.
	ticket     = regexp.MustCompile(`\pL-\pN`)
	wordAndEnd = regexp.MustCompile(`^(.+?)([.,;:]*)$`)
)

// prose returns a sentence that may hold names from manifests. Each word that isn't plain becomes a code span.
func prose(text string) string {
	words := strings.Fields(oneLine(text))
	for i, word := range words {
		if parts := wordAndEnd.FindStringSubmatch(word); !plainWord.MatchString(parts[1]) && word != "→" || ticket.MatchString(word) {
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

// few is list for items that may be many.
func few(items []string) string {
	const most = 5
	if len(items) <= most+1 {
		return list(items)
	}
	return strings.Join(items[:most], ", ") + " and " + strconv.Itoa(len(items)-most) + " more"
}

func each[T any](items []T, word func(T) string) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return words
}

func head[T any](items []T, n int) []T { return items[:min(n, len(items))] }
func tail[T any](items []T, n int) []T { return items[min(n, len(items)):] }

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// table is empty without rows, as bullets is without items and fold without content.
func table(header string, rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	return header + strings.Join(rows, "")
}

func bullets(items []string) string {
	return strings.Join(each(items, func(item string) string { return "- " + item + "\n" }), "")
}

const foldStart, foldEnd = "<details><summary>", "\n</details>\n"

func fold(summary, content string) string {
	if content == "" {
		return ""
	}
	return foldStart + summary + "</summary>\n\n" + content + foldEnd
}
